"""How large recordings are, and how fast they load."""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import pandas
from common import EVENTS, Figure, alternate, build

from profiler import load, profiler

ROWS = 10_000_000


def _size(recording: Path) -> int:
    return sum(part.stat().st_size for part in recording.iterdir())


def _bytes_a_row(folder: Path) -> Figure:
    target, ours, theirs = [build("busy", folder), str(10**12)], folder / "a.loom", folder / "a.csv"
    profiler(target, EVENTS).stream(0.01, timeout=5, output=ours).wait()
    size = _size(ours) / len(load(ours).samples)
    perf = ["perf", "stat", "-I10", "-x,", "-e", ",".join(EVENTS), "-o", str(theirs)]
    subprocess.run([*perf, "timeout", "5", *target])
    perfs = theirs.stat().st_size / theirs.read_text().count(EVENTS[0])
    others = f"perf {perfs:.0f}"
    return Figure("Bytes a row at 10 ms", f"{size:.1f}", others, "perf's / 5", size <= perfs / 5)


def _record(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.loom"
    with profiler([build("busy", folder), str(10**15)], EVENTS).stream(0, output=path) as stream:
        while stream.seconds / 1e-5 - stream.missed < rows:
            for _ in zip(range(50_000), stream, strict=False):
                pass
    return path


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - start
    del result
    return seconds


def measure(folder: Path) -> Iterator[Figure]:
    yield _bytes_a_row(folder)

    large, small, table = _record(folder, ROWS), _record(folder, ROWS // 10), folder / "rows.csv"
    frame = load(large).samples.to_pandas()
    frame.to_csv(table, float_format="%.9f")
    share = len(load(small).samples) / len(frame)
    del frame
    actions = {
        "ours": partial(load, large),
        "small": partial(load, small),
        "pandas": partial(pandas.read_csv, table),
    }
    runs = alternate(5, {name: partial(_seconds, action) for name, action in actions.items()})
    ours, tenth, theirs = (median(runs[name]) for name in actions)
    name, others = f"load() of {ROWS:,} rows", f"pandas.read_csv {theirs:.2f} s"
    yield Figure(name, f"{ours:.2f} s", others, "pandas's", ours < theirs)
    growth = ours * share / tenth
    yield Figure("Its time a row, over that for a tenth", f"{growth:.2f}", "", "1", growth <= 1.25)
