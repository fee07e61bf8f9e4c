"""What the service costs with many jobs at once, and over many jobs in turn."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from common import EVENTS, Figure, alternate

from profiler import profiler, service

JOBS, FOLLOWERS, SECONDS, ROUNDS = 100, 10, 5, 3
SHORT_JOBS = 10_000
TARGET = ["sleep", "infinity"]

FOLLOW = """
import sys
from profiler import service
rows = service.job(sys.argv[1]).follow()
print(flush=True)
for row in rows:
    pass
"""


class Cost(NamedTuple):
    cpus: float
    mebibytes: float
    delivered: float


def _cpu_seconds(pids: Iterable[int]) -> float:
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def _mebibytes(pids: Iterable[int]) -> float:
    """Proportional set size, which divides shared pages among those that share them."""
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in texts) / 1024


def _parent(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])


def _watch(pids: list[int]) -> tuple[float, float]:
    before, start = _cpu_seconds(pids), time.monotonic()
    time.sleep(SECONDS)
    return (_cpu_seconds(pids) - before) / (time.monotonic() - start), _mebibytes(pids)


@contextmanager
def _service(folder: Path) -> Iterator[int]:
    os.environ["PERFLOOM_SOCKET"] = str(folder / "socket")
    try:
        yield service.start().pid
    finally:
        service.stop()


def _ours(folder: Path) -> Cost:
    with ExitStack() as followers, _service(folder) as daemon:
        perf = profiler(TARGET, EVENTS, stdout=os.devnull, stderr=os.devnull)
        jobs = [perf.detach(f"job{i}", 0.01, output=folder / f"job{i}") for i in range(JOBS)]
        for job in jobs[:FOLLOWERS]:
            command = [sys.executable, "-c", FOLLOW, job.name]
            followers.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)).stdout.read(
                1
            )
        keepers = [_parent(job.pid) for job in jobs]
        before = service.jobs()
        cost = _watch([daemon, *keepers, *map(_parent, keepers)])
        after = service.jobs()
    missed = sum(job.missed for job in after) - sum(job.missed for job in before)
    due = (sum(job.seconds for job in after) - sum(job.seconds for job in before)) / 0.01
    return Cost(*cost, 1 - missed / due)


def _perf(folder: Path) -> Cost:
    files = [folder / f"perf{i}.csv" for i in range(JOBS)]
    command = ["perf", "stat", "-I10", "-x,", "-e", ",".join(EVENTS), "-o"]
    with ExitStack() as stack:
        pids = []
        for file in files:
            file.unlink(missing_ok=True)
            process = subprocess.Popen([*command, file, *TARGET], start_new_session=True)
            pids.append(stack.enter_context(process).pid)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        while not all(file.exists() and file.stat().st_size > 1000 for file in files):
            time.sleep(0.1)
        before, start = sum(file.read_text().count(EVENTS[0]) for file in files), time.monotonic()
        cost = _watch(pids)
        seconds = time.monotonic() - start
        rows = sum(file.read_text().count(EVENTS[0]) for file in files) - before
    return Cost(*cost, rows / (JOBS * seconds / 0.01))


def _growth(folder: Path) -> Iterator[Figure]:
    perf = profiler(["/bin/true"], EVENTS, stdout=os.devnull, stderr=os.devnull)
    marks = []
    with _service(folder) as daemon:
        for number in range(1, SHORT_JOBS + 1):
            perf.detach(f"job{number}", 0.01, output=folder / "short").follow().wait()
            if number in (SHORT_JOBS // 10, SHORT_JOBS):
                time.sleep(0.2)
                status = Path(f"/proc/{daemon}/status").read_text()
                memory = int(status.partition("RssAnon:")[2].split()[0])
                marks.append((len(os.listdir(f"/proc/{daemon}/fd")), memory))
    early, late = (f"{fds} descriptors, {memory:,} KiB" for fds, memory in marks)
    is_flat = marks[1][0] <= marks[0][0] and marks[1][1] <= 1.05 * marks[0][1]
    name = f"The service after {SHORT_JOBS:,} jobs"
    yield Figure(name, late, f"{early} after a tenth", "no growth", is_flat)


def measure(folder: Path) -> Iterator[Figure]:
    runs = alternate(ROUNDS, {"ours": lambda: _ours(folder), "perf": lambda: _perf(folder)})
    ours, perf = (Cost(*map(median, zip(*costs, strict=True))) for costs in runs.values())
    name = f"{JOBS} jobs at 10 ms"
    ticks = f"{ours.delivered:.1%}", f"perf {perf.delivered:.1%}"
    yield Figure(f"{name}: ticks", *ticks, "99%", ours.delivered >= 0.99)
    cpus = f"{ours.cpus:.3f}", f"perf {perf.cpus:.3f}"
    yield Figure(f"{name}: CPUs", *cpus, "perf's / 2", ours.cpus <= perf.cpus / 2)
    memory = f"{ours.mebibytes:.1f} MiB", f"perf {perf.mebibytes:.1f} MiB"
    yield Figure(f"{name}: memory", *memory, "perf's / 2", ours.mebibytes <= perf.mebibytes / 2)
    yield from _growth(folder)
