"""How large the page of a long recording is, and how long the whole command takes to write it."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from common import Figure, alternate, python
from recordings import _record

from profiler import load

ROUNDS, SIZES, MOST_BYTES = 3, (1_000_000, 10_000_000), 10**7

# Each round makes ten calls, three levels deep.
TRACE = """
import sys
from profiler import trace
def leaf(): pass
def pair(): leaf(), leaf()
def step(): pair(), pair(), pair()
with trace(sys.argv[1]):
    for _ in range(int(sys.argv[2]) // 10):
        step()
"""


def _with_rows(folder: Path, rows: int) -> tuple[Path, int]:
    path = folder / f"{rows}.loom"
    if not path.exists():
        _record(folder, rows)
    return path, len(load(path).samples)


def _with_calls(folder: Path, calls: int) -> tuple[Path, int]:
    path = folder / f"{calls}-calls.loom"
    python(TRACE, str(path), str(calls))
    return path, sum(function.calls for function in load(path).calls.values())


def _seconds(recording: Path) -> float:
    command = ["report", recording, "--html", recording.with_suffix(".html")]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "profiler", *command], check=True, capture_output=True)
    return time.perf_counter() - start


def measure(folder: Path) -> Iterator[Figure]:
    for what, record in (("row", _with_rows), ("call", _with_calls)):
        counts = dict(record(folder, size) for size in SIZES)
        runs = alternate(ROUNDS, {str(path): partial(_seconds, path) for path in counts})
        costs = []
        for path, count in counts.items():
            seconds, size = median(runs[str(path)]), path.with_suffix(".html").stat().st_size
            ours = f"{size / 1e6:.1f} MB in {seconds:.2f} s"
            yield Figure(f"The page of {count:,} {what}s", ours, "", "10 MB", size < MOST_BYTES)
            costs.append(seconds / count)
        growth = costs[1] / costs[0]
        name = f"Its time a {what}, over that for a tenth"
        yield Figure(name, f"{growth:.2f}", "", "1", growth <= 1.25)
