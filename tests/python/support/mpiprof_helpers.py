"""Runs scripts under `python -m mpiprof`, and reads the profiles with pstats."""

import pstats
import sys
import textwrap
from pathlib import Path

from helpers import execute

MPIPROF = [sys.executable, "-m", "mpiprof"]


def write(text, name="app.py"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def calls(path="mpiprof.0.pstats"):
    """By the function's name."""
    return {name: row[1] for (_, _, name), row in pstats.Stats(str(path)).stats.items()}


def both(*command, **options):
    """The status and the output under plain Python, which must be those under the runner."""
    plain, profiled = (execute([*start, *command], **options) for start in (MPIPROF[:1], MPIPROF))
    assert profiled.stderr == plain.stderr
    assert (profiled.returncode, profiled.stdout) == (plain.returncode, plain.stdout)
    return plain
