"""`perfloom report` over many ranks' streams, which are simulated."""

import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from common import Figure, alternate

FEW, MANY, ROUNDS, ROWS = 1000, 10_000, 100, 100


def _report(recording: Path, ranks: int) -> float:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    start = time.perf_counter()
    command = [sys.executable, "-m", "profiler", "report", recording]
    text = subprocess.check_output(command, preexec_fn=limit, text=True)
    seconds = time.perf_counter() - start
    if f"in {ranks * ROUNDS:,} messages" not in text:
        raise SystemExit(f"The report over {ranks:,} ranks is wrong:\n{text}")
    return seconds


def measure(folder: Path) -> Iterator[Figure]:
    sys.path.append(str(Path(__file__).parents[1] / "python/support"))
    recordings = {ranks: folder / f"{ranks}-ranks.loom" for ranks in (FEW, MANY)}
    for ranks, path in recordings.items():
        import_module("builder.ranks").write_ring(path, ranks, ROUNDS, ROWS)
    runs = {str(ranks): partial(_report, path, ranks) for ranks, path in recordings.items()}
    few, many = map(statistics.median, alternate(3, runs).values())
    for path in recordings.values():
        shutil.rmtree(path)
    yield Figure(
        f"Report over {MANY:,} ranks, under `ulimit -n 256`",
        f"{many:.2f} s, {many / few:.1f} times",
        f"{FEW:,} ranks: {few:.2f} s",
        "linear: at most 12 times",
        many <= 12 * few,
    )
