"""What MPIProfiler adds to an 8-byte Bcast on two ranks, beside the package that it stands for."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from common import Figure

PEER = "mpiprof==0.2.2"
# In the environment it would be imported instead of ours.
PEER_FOLDER = Path(__file__).resolve().parents[2] / "build" / "peers" / PEER
LAUNCH = [
    *("--allow-run-as-root", "--oversubscribe", "--host", "localhost:2", "-n", "2"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
    *("--mca", "plm", "isolated"),
]

RANKS = """
import json, runpy, sys, time
from mpi4py import MPI
from common import alternate
from mpiprof import MPIProfiler

Peer = runpy.run_path(sys.argv[1])["MPIProfiler"]
world, buffer = MPI.COMM_WORLD, bytearray(8)

def timer(comm, calls):
    def run():
        world.Barrier()
        start = time.perf_counter()
        for _ in range(calls):
            comm.Bcast(buffer, root=0)
        return world.allreduce(time.perf_counter() - start, MPI.MAX) / calls * 1e9
    return run

ours = MPIProfiler(world)
runs = {"bare": timer(world, 5000), "ours": timer(ours, 5000), "peer": timer(Peer(world), 500)}
results = alternate(101, runs)
assert [sums["count"] for sums in ours.statistics.values()] == [101 * 5000]
if world.rank == 0:
    print(json.dumps(results))
"""


def _peer() -> Path:
    module = PEER_FOLDER / "mpiprof" / "profiler.py"
    if not module.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--upgrade", "--target", PEER_FOLDER, PEER], check=True)
    return module


def measure(folder: Path) -> Iterator[Figure]:
    launcher = shutil.which("mpiexec.openmpi") or shutil.which("mpiexec")
    if not launcher:
        raise SystemExit("This benchmark needs Open MPI. Install the package openmpi-bin.")
    script = folder / "bcast.py"
    script.write_text(RANKS)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    ns = json.loads(
        subprocess.check_output([launcher, *LAUNCH, sys.executable, script, _peer()], env=env)
    )
    ours, peer = (
        statistics.median(
            with_it - bare for with_it, bare in zip(ns[name], ns["bare"], strict=True)
        )
        for name in ("ours", "peer")
    )
    yield Figure(
        "Time added by MPIProfiler",
        f"{ours:,.0f} ns ({ours / peer:.3f})",
        f"mpiprof {peer:,.0f} ns; the bare call takes {statistics.median(ns['bare']):,.0f} ns",
        "0.05 x mpiprof's",
        ours <= peer / 20,
    )
