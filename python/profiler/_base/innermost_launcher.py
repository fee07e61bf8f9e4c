"""Tells the variables of the launcher that started this process from those that it inherited."""

from __future__ import annotations

import os
import sys

from profiler._base import ancestors
from profiler._base.ancestors import Ancestor

#: Each variable that holds a rank, with the others that its launchers set.
FAMILIES = {
    "OMPI_COMM_WORLD_RANK": ("OMPI_COMM_WORLD_SIZE", "OMPI_MCA_orte_precondition_transports"),
    "PMIX_RANK": ("PMIX_NAMESPACE",),
    "PMI_RANK": ("PMI_SIZE", "PMI_JOBID", "PMI_FD"),
    "MV2_COMM_WORLD_RANK": ("MV2_COMM_WORLD_SIZE", "MPIRUN_ID"),
    "PMI_ID": ("PMI_PORT",),
    "SLURM_PROCID": ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"),
}
_SLURM, _HYDRA = "SLURM_PROCID", ("PMI_RANK", "PMI_ID")
#: Slurm gives a batch script, and the shell of salloc, step numbers from here up.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


class Innermost:
    def __init__(self, names: list[str], proxy: Ancestor | None = None) -> None:
        #: Those of FAMILIES that it has set, the best first. None are, for what is no rank.
        self.names = names
        #: The process of MPICH's launcher on this host.
        self.proxy = proxy
        #: The variables that are an outer launcher's.
        self.inherited = {
            each
            for name, others in FAMILIES.items()
            if name in os.environ and name not in names
            for each in others
        }


def _is_new(name: str, outer: dict[str, str]) -> bool:
    return any(os.environ.get(each) != outer.get(each) for each in (name, *FAMILIES[name]))


def _is_of_slurm(name: str) -> bool:
    step = ".".join(os.environ.get(each, "") for each in ("SLURM_JOB_ID", "SLURM_STEP_ID"))
    if name == "PMIX_RANK":
        return os.environ.get("PMIX_NAMESPACE", "").startswith("slurm.pmix.")
    return name == _SLURM or (name == "PMI_RANK" and os.environ.get("PMI_JOBID") == step)


def _is_outside_steps() -> bool:
    """As a batch script is, which has rank 0 of all the tasks that it might start."""
    step = os.environ.get("SLURM_STEP_ID")
    if step is None:
        return "SLURM_JOB_ID" in os.environ and os.environ.get(_SLURM) == "0"
    is_number = step.isascii() and step.isdecimal() and len(step) <= 10
    return not is_number or int(step) >= _FIRST_SPECIAL_STEP


def _is_typed(between: list[Ancestor]) -> bool:
    is_at_python_prompt = hasattr(sys, "ps1") and os.isatty(0)
    return is_at_python_prompt or any(ancestor.is_prompt() for ancestor in between)


def _under_slurm(names: list[str], daemon: Ancestor, between: list[Ancestor]) -> Innermost:
    # A script that was submitted from a step has that step's variables. The title is its own.
    is_script = daemon.name.rstrip().endswith((".batch]", ".interactive]", ".extern]"))
    if is_script or _is_outside_steps() or _is_typed(between):
        return Innermost([])
    return Innermost([name for name in names if name != "PMIX_RANK" and _is_of_slurm(name)])


def _unseen(names: list[str], between: list[Ancestor], outer: dict[str, str]) -> Innermost:
    """No known launcher is in sight. Slurm is then taken for the outermost, as it usually is."""
    others = [name for name in names if not _is_of_slurm(name)]
    if others:
        return Innermost(others)
    # The steps that are started from the shell of `srun --pty` inherit this, but no terminal.
    has_pty = os.environ.get("SLURM_PTY_PORT") not in (None, outer.get("SLURM_PTY_PORT"))
    if has_pty and not outer and ancestors.is_in_container():
        has_pty = ancestors.has_terminal()
    is_shell = (has_pty and os.environ.get(names[0]) == "0") or _is_typed(between)
    return Innermost([] if is_shell or _is_outside_steps() else names)


def find(names: list[str]) -> Innermost:
    """`names` hold a rank. The launcher is the nearest ancestor that lacks their values."""
    between: list[Ancestor] = []
    for ancestor in ancestors.ancestors():
        outer = ancestor.environment()
        new = [name for name in names if outer is not None and _is_new(name, outer)]
        # This launcher names no job, so it may give just the values that it has itself.
        if ancestor.name.endswith("pmi_proxy") and (own := [n for n in names if n in _HYDRA]):
            return Innermost([name for name in own if name in new] or own, ancestor)
        is_hidden_daemon = not ancestor.words and os.environ.get("SLURM_TASK_PID") == str(
            between[-1].pid if between else os.getpid()
        )
        if _SLURM in names and (ancestor.name.startswith("slurmstepd") or is_hidden_daemon):
            return _under_slurm(names, ancestor, between)
        if outer and new:
            return _unseen(new, between, outer)
        between.append(ancestor)
    return _unseen(names, between, {})
