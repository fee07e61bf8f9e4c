"""What the interposer adds to an 8-byte Bcast on two ranks."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import Figure
from mpiprof_cost import LAUNCH

from profiler import load

ROUNDS, CALLS = 201, 10_000

# The bare call comes from a second copy of mpi4py, which is bound to the MPI library itself. So the
# two take turns in one process, and the machine's changes of pace hit both.
RANKS = f"""
import importlib.util, json, os, shutil, sys, time
from mpi4py import MPI
from common import alternate

sys.setdlopenflags(os.RTLD_NOW | os.RTLD_DEEPBIND)
copy = shutil.copy(MPI.__file__, f"bare-{{os.getpid()}}.so")
spec = importlib.util.spec_from_file_location(MPI.__name__, copy)
bare = importlib.util.module_from_spec(spec)
spec.loader.exec_module(bare)
world, buffer = bare.COMM_WORLD, bytearray(8)

def timer(comm):
    def run():
        world.Barrier()
        start = time.perf_counter()
        for _ in range({CALLS}):
            comm.Bcast(buffer, root=0)
        return world.allreduce(time.perf_counter() - start, bare.MAX) / {CALLS} * 1e9
    return run

results = alternate({ROUNDS}, {{"bare": timer(world), "ours": timer(MPI.COMM_WORLD)}})
if world.rank == 0:
    print(json.dumps(results))
"""


def measure(folder: Path) -> Iterator[Figure]:
    launcher = shutil.which("mpiexec.openmpi") or shutil.which("mpiexec")
    if not launcher:
        raise SystemExit("This benchmark needs Open MPI. Install the package openmpi-bin.")
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "XDG_CACHE_HOME": str(folder)}
    record = [sys.executable, "-m", "profiler", "record", "--mpi", "-o", "bcast.loom", "--"]
    command = [launcher, *LAUNCH, *record, sys.executable, "-c", RANKS]
    result = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    recordings = {path.parent for path in (folder / "bcast.loom").rglob("probe-*.stream")}
    assert [load(path).calls["MPI_Bcast"].calls for path in recordings] == [ROUNDS * CALLS] * 2

    ns = json.loads(result.stdout)
    pairs = list(zip(ns["ours"], ns["bare"], strict=True))
    share = median(ours / bare - 1 for ours, bare in pairs)
    yield Figure(
        "Time added by the interposer, under mpi4py",
        f"{median(ours - bare for ours, bare in pairs):,.0f} ns ({share:.1%})",
        f"the bare call takes {median(ns['bare']):,.0f} ns",
        "15% of the bare call",
        share <= 0.15,
    )
