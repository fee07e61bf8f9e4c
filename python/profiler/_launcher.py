"""What an MPI launcher, or Slurm, has told this process about its place in the job."""

from __future__ import annotations

import os

MOST_RANKS = 1 << 24

#: Each variable that holds a rank, with those in which its launchers give the number of ranks.
_VARIABLES = {
    "OMPI_COMM_WORLD_RANK": ("OMPI_COMM_WORLD_SIZE",),
    "PMIX_RANK": ("PMI_SIZE", "SLURM_STEP_NUM_TASKS"),
    "PMI_RANK": ("PMI_SIZE",),
    "MV2_COMM_WORLD_RANK": ("MV2_COMM_WORLD_SIZE",),
    "SLURM_PROCID": ("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"),
}


def _number(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    is_number = text.isascii() and text.isdecimal() and len(text) < 20
    return int(text) if is_number and int(text) <= MOST_RANKS else None


def variable() -> str | None:
    """The one from which the rank comes."""
    return next((name for name in _VARIABLES if _number(name) is not None), None)


def rank() -> int:
    return _number(variable() or "") or 0


def _slurm_step() -> str:
    step = os.environ.get("SLURM_STEP_ID")
    job = (os.environ.get(name, "") for name in ("SLURM_JOB_ID", "SLURM_RESTART_COUNT"))
    return ".".join([*job, step]) if step else ""


def size() -> int | None:
    """The number of ranks: 1 without a launcher, and None if the launcher does not say."""
    name = variable()
    if name is None:
        return 1
    # A batch script has rank 0 of all the tasks that it might start.
    if name == "SLURM_PROCID" and "SLURM_JOB_ID" in os.environ and not _slurm_step():
        return None
    return next((size for size in map(_number, _VARIABLES[name]) if size and size > rank()), None)


def label_of(number: int, count: int | None) -> str:
    """Such as "rank 2 of 4". Empty where there may be no other rank."""
    return f"rank {number} of {count}" if count and count > 1 else f"rank {number}" * bool(number)


def label() -> str:
    return label_of(rank(), size())


def expand(name: str) -> str:
    return name.replace("{rank}", str(rank()))


def own_name(name: str) -> str:
    """A file's name that no other rank has: without {rank}, the rank goes before the ending."""
    if "{rank}" in name or not label():
        return expand(name)
    stem, ending = os.path.splitext(name)
    return f"{stem}.{rank()}{ending}"


def _hydra() -> tuple[str, str]:
    """MPICH's launcher names its job in no variable. Gives the port that each of its proxies is
    told, and what tells this host's proxy from an earlier one with the same port."""
    pid = os.getppid()
    try:
        while pid:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                words = os.fsdecode(file.read()).split("\0")
            with open(f"/proc/{pid}/stat", "rb") as file:
                status = file.read().rpartition(b")")[2].split()
            options = {word: words[at + 1] for at, word in enumerate(words[:-1])}
            if words[0].endswith("hydra_pmi_proxy") and "--control-port" in options:
                port = f"{options['--control-port']} {options.get('--pgid')}"
                return port, f"{options.get('--proxy-id')} {pid} {int(status[19])}"
            pid = int(status[1])
    except OSError:
        pass
    return "", ""


def _values(*names: str) -> str:
    return " ".join(filter(None, map(os.environ.get, names)))


def identity() -> str:
    """Alike for the ranks of one launch, and different for the next. Empty if nothing says."""
    if given := _values("PERFLOOM_LAUNCH"):
        return given
    if variable() == "OMPI_COMM_WORLD_RANK":
        return _values("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports")
    if variable() == "SLURM_PROCID":
        return _slurm_step()
    if variable() != "PMIX_RANK" and (port := _hydra()[0]):
        return port
    names = ("PMI_JOBID", "PALS_APID", "FLUX_JOB_ID", "MPIRUN_ID")
    job = _values("PMIX_NAMESPACE") if variable() == "PMIX_RANK" else _values(*names)
    # A job that Slurm has queued again keeps its numbers.
    return job and f"{job} {_values('SLURM_RESTART_COUNT')}".strip()


def signature() -> tuple[str, str] | None:
    """Where two launches may have one identity: a host's number, and what differs between them."""
    port, proxy = _hydra() if variable() == "PMI_RANK" else ("", "")
    host, _, process = proxy.partition(" ")
    return (host, process) if port and port == identity() and host.isdecimal() else None
