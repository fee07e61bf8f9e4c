"""What an MPI launcher, or Slurm, has told this process about its place in the job."""

from __future__ import annotations

import os

from profiler._base import innermost_launcher

MOST_RANKS = 1 << 24

#: The variables in which the launchers that set a rank's give the number of ranks.
_SIZES = {
    "OMPI_COMM_WORLD_RANK": ("OMPI_COMM_WORLD_SIZE",),
    "PMIX_RANK": ("PMI_SIZE", "SLURM_STEP_NUM_TASKS"),
    "PMI_RANK": ("PMI_SIZE",),
    "MV2_COMM_WORLD_RANK": ("MV2_COMM_WORLD_SIZE",),
    "PMI_ID": (),
    "SLURM_PROCID": ("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"),
}
_JOBS = ("PMI_JOBID", "PALS_APID", "FLUX_JOB_ID", "MPIRUN_ID")

#: By the variables' values. The answer must not change when an ancestor ends.
_known: dict[tuple[str | None, ...], innermost_launcher.Innermost] = {}


def _number(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    is_number = text.isascii() and text.isdecimal() and len(text) < 20
    return int(text) if is_number and int(text) <= MOST_RANKS else None


def _launcher() -> innermost_launcher.Innermost:
    families = innermost_launcher.FAMILIES
    names = [name for name in families if _number(name) is not None]
    values = tuple(os.environ.get(each) for name in names for each in (name, *families[name]))
    if (key := (*names, *values)) not in _known:
        _known[key] = innermost_launcher.find(names) if names else innermost_launcher.Innermost([])
    return _known[key]


def variable() -> str | None:
    """The one from which the rank comes."""
    return next(iter(_launcher().names), None)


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
    sizes = (_number(each) for each in _SIZES[name] if each not in _launcher().inherited)
    return next((size for size in sizes if size and size > rank()), None)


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
    proxy = _launcher().proxy
    options = dict(zip(proxy.words, proxy.words[1:], strict=False)) if proxy else {}
    if not proxy or "--control-port" not in options:
        return "", ""
    port = f"{options['--control-port']} {options.get('--pgid')}"
    return port, f"{options.get('--proxy-id')} {proxy.pid} {proxy.start}"


def _values(*names: str) -> str:
    return " ".join(filter(None, map(os.environ.get, names)))


def identity() -> str:
    """Alike for the ranks of one launch, and different for the next. Empty if nothing says."""
    if given := _values("PERFLOOM_LAUNCH"):
        return given
    if variable() is None:
        return ""
    if variable() == "OMPI_COMM_WORLD_RANK":
        return _values("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports")
    if variable() == "SLURM_PROCID":
        return _slurm_step()
    if port := _hydra()[0]:
        return port
    names = [name for name in _JOBS if name not in _launcher().inherited]
    job = _values("PMIX_NAMESPACE") if variable() == "PMIX_RANK" else _values(*names)
    # A job that Slurm has queued again keeps its numbers.
    return job and f"{job} {_values('SLURM_RESTART_COUNT')}".strip()


def signature() -> tuple[str, str] | None:
    """Where two launches may have one identity: a host's number, and what differs between them."""
    port, proxy = _hydra()
    host, _, process = proxy.partition(" ")
    return (host, process) if port and port == identity() and host.isdecimal() else None
