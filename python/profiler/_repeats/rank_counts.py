"""Over how many ranks a run's figures are added up."""

from __future__ import annotations

import os
import re

from profiler._recordings.recording import Recording, state_of
from profiler._repeats.series import Run

_LAUNCHERS = ("mpiexec", "mpirun", "orterun", "prterun")
#: Of Open MPI's and MPICH's launchers, without dashes. Others that end in these take values too.
_TWO_VALUES = re.compile(r".*mca|g?env")
_ONE_VALUE = re.compile(r"[HNfx]|hosts?|.*(file|host|dir|-by|-to|launcher)|ppn|nper.*|timeout|path")


def _asked_of_launcher(words: list[str]) -> int | None:
    """Its options end at the program, whose own -n is something else."""
    at = 0
    while at + 1 < len(words) and words[at].startswith("-"):
        option, value = words[at].lstrip("-"), words[at + 1]
        if option in ("n", "np", "c"):
            return int(value) or None if re.fullmatch(r"[0-9]{1,8}", value) else None
        at += 3 if _TWO_VALUES.fullmatch(option) else 2 if _ONE_VALUE.fullmatch(option) else 1
    return None


def ranks_in(run: Run) -> int | None:
    """None if a launcher was recorded, and nothing says how many it started."""
    if isinstance(run, Recording):
        state = state_of(run)
        if state.is_launch:
            return len(run.ranks)
        if in_mpi := state.folders.in_mpi:
            return len({process["mpi_rank"] for process in in_mpi})
    words = " ".join(run.command).split()
    starts = [i for i, word in enumerate(words) if os.path.basename(word).startswith(_LAUNCHERS)]
    if not starts:
        return 1
    programs = " ".join(words[starts[0] + 1 :]).split(" : ")
    counts = [_asked_of_launcher(program.split()) for program in programs]
    return sum(filter(None, counts)) if all(counts) else None
