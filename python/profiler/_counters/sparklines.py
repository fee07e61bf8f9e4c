"""A result's timeline in one line for each event. Importing NumPy would double a report's time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress, pairwise

from profiler._base.plain_text import align, duration, printable
from profiler._counters.samples import Samples, columns_of
from profiler._counters.summary import facts_of

_BARS = " ▁▂▃▄▅▆▇█"
_PLAIN_BARS = " .:-=+*#@"
_GAP = "?"
_MISSING = -(2**63)


def _steps(edges: list[float], times: Sequence[float], counts: Sequence[int]) -> list[float]:
    """What was counted between the edges, if each count is spread evenly since the row before."""
    levels, whole, passed = [], 0, 0
    for edge in edges:
        row = bisect_right(times, edge, passed)
        whole, passed = whole + sum(counts[passed:row]), row
        before = times[row - 1] if row else edges[0]
        has_part = row < len(times) and times[row] > before
        levels.append(
            whole + (counts[row] * (edge - before) / (times[row] - before) if has_part else 0)
        )
    return [max(after - before, 0) for before, after in pairwise(levels)]


def _has_rows(edges: list[float], times: Sequence[float]) -> list[bool]:
    starts = [*(bisect_left(times, edge) for edge in edges[:-1]), len(times)]
    return [first < end for first, end in pairwise(starts)]


def _line(
    edges: list[float], times: Sequence[float], counts: Sequence[int], is_unicode: bool
) -> str:
    has_rows = has_counts = _has_rows(edges, times)
    if _MISSING in counts:
        is_counted = [*map(_MISSING.__ne__, counts)]
        times, counts = [*compress(times, is_counted)], [*compress(counts, is_counted)]
        has_counts = _has_rows(edges, times)
    if not counts:
        return ""
    steps = zip(_steps(edges, times, counts), has_rows, has_counts, strict=True)
    rates = [None if any_row and not any_count else step for step, any_row, any_count in steps]
    return sparkline(rates, is_unicode)


def sparkline(rates: Sequence[float | None], is_unicode: bool) -> str:
    """A character for each rate, from 0 to the highest. None is a gap."""
    bars = _BARS if is_unicode else _PLAIN_BARS
    highest = max(filter(None, rates), default=1)
    return "".join(
        _GAP if rate is None else bars[math.ceil(rate / highest * (len(bars) - 1))]
        for rate in rates
    )


def sparklines(data: Samples, width: int, encoding: str) -> list[str]:
    """`data` holds differences. Each line shows a rate, from 0 to that event's highest."""
    # If earlier rows are gone, the first holds their counts too.
    skipped = int(bool(facts_of(data).progress["starts_late"]))
    times = data.times[skipped:]
    if len(times) < 2 or not data.totals:
        return []
    is_unicode = encoding.lower().startswith("utf")
    names = [printable(key) for key in data.totals]
    length = max(20, width - max(map(len, names)) - 4)
    start = data.times[0] if skipped else facts_of(data).native["span"]["begin_ns"] / 1e9
    edges = [*(start + (times[-1] - start) * i / length for i in range(length)), times[-1]]
    table = [
        ["", name, line]
        for name, counts in zip(names, columns_of(data).counts, strict=True)
        if (line := _line(edges, times, counts[skipped:], is_unicode))
    ]
    first = duration(start) if start else "0"
    table.append(["", "", first + duration(times[-1]).rjust(length - len(first))])
    return align(table, "<<<")
