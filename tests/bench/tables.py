"""Very large tables, beside the first release. Each reads a recording that it made itself."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from common import Figure, alternate
from released import released_python

ROUNDS = 3
MOST_MEGABYTES = 200

FUNCTIONS = """
for module in range(200):
    source = "".join(f"def f{n}(): pass\\nf{n}()\\n" for n in range(1000))
    exec(compile(source, f"m{module}.py", "exec"), {"__name__": f"m{module}"})
"""
REGIONS = """
from profiler import region
for n in range(60_000):
    with region(f"step {n}"):
        pass
"""
LOAD = "import profiler; assert profiler.load('calls.loom').calls['m7:f7'].calls == 1"
COMMAND = "-m", "profiler"
#: The arguments of Python, and whether there is a bound on memory.
WORK = {
    "load() of 200,000 functions": (["-c", LOAD], True),
    "report of them": ([*COMMAND, "report", "calls.loom"], True),
    "compare of them": ([*COMMAND, "compare", "calls.loom", "calls.loom"], True),
    "report of 60,000 region names": ([*COMMAND, "report", "regions.loom"], False),
}


def _cost(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds, and the peak in megabytes."""
    start = time.perf_counter()
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def measure(folder: Path) -> Iterator[Figure]:
    pythons = {"ours": sys.executable, "released": released_python()}
    for side, python in pythons.items():
        (folder / side).mkdir()
        record = partial(_cost, folder / side, python, *COMMAND, "record")
        record("-o", "calls.loom", "--calls", "--", python, "-c", FUNCTIONS)
        record("-o", "regions.loom", "--", python, "-c", REGIONS)

    for name, (arguments, is_bounded) in WORK.items():
        runs = {s: partial(_cost, folder / s, python, *arguments) for s, python in pythons.items()}
        ours, theirs = (
            [median(values) for values in zip(*costs, strict=True)]
            for costs in alternate(ROUNDS, runs).values()
        )
        target, is_met = "a fifth", ours[0] <= theirs[0] / 5
        if is_bounded:
            target, is_met = f"{target}, {MOST_MEGABYTES} MB", is_met and ours[1] < MOST_MEGABYTES
        shown = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (ours, theirs)]
        yield Figure(name, shown[0], f"the first release {shown[1]}", target, is_met)
