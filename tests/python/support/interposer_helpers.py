"""Programs of known traffic, run under `perfloom record --mpi`."""

import functools
import os
import shlex
from pathlib import Path

from helpers import PERFLOOM, output_of
from mpi_helpers import CHECKOUT, compile_mpi, mpiexec
from mpi_streams import read_ranks

FIXTURES = CHECKOUT / "tests/fixtures"


def recorder(*options):
    return [*PERFLOOM, "record", "--mpi", "--region-events", "none", *options, "--"]


@functools.cache
def _region_flags():
    return shlex.split(output_of([*PERFLOOM, "config", "--libs"]))


@functools.cache
def fixture_program(name, mpi):
    """tests/fixtures/NAME.c, compiled once for the session."""
    path = Path(os.environ["XDG_CACHE_HOME"], f"{name}-{mpi}")
    return compile_mpi(FIXTURES / f"{name}.c", path, f"-I{CHECKOUT}", *_region_flags(), mpi=mpi)


def record(folder, ranks, command, mpi="openmpi", options=(), env=None):
    """Returns what each rank has recorded."""
    result = mpiexec(ranks, [*recorder(*options), *command], env, mpi, cwd=folder)
    assert result.returncode == 0, result.stdout + result.stderr
    found = read_ranks(folder)
    assert list(found) == list(range(ranks))
    return list(found.values())
