"""The report on a recording of repeats."""

from collections.abc import Iterator

import numpy

from profiler._base import plain_text
from profiler._probes.selection import NO_ROWS
from profiler._repeats import repeats_text
from profiler._repeats.figures import Figures
from profiler._tables import kinds
from profiler._tables.table import Column

# For each kind its heading, and for each order of `--sort` the figure and what to call it.
_TOTAL, _CALLS = ("seconds", "time"), ("calls", "calls")
_TABLES = {
    "region": ("region", {"own": _TOTAL, "total": _TOTAL, "calls": _CALLS}),
    "function": (
        "function",
        {"own": ("seconds.exclusive", "own time"), "total": _TOTAL, "calls": _CALLS},
    ),
    "sampled": (
        "sampled function",
        {"own": ("own", "own"), "total": ("total", "total"), "calls": ("own", "own")},
    ),
}


def _table(figures: Figures, kind: str, most: int | None, order: str) -> Iterator[str]:
    heading, (wanted, meaning) = _TABLES[kind][0], _TABLES[kind][1][order]
    keys = figures.keys
    rows = numpy.flatnonzero(keys.has_kind(kind) & keys.has_figure(wanted))
    if not len(rows):
        return
    means = numpy.nan_to_num(figures.means().mean[rows])
    table = []
    for row in rows[numpy.argsort(-means, kind="stable")][:most]:
        *cells, remarks = repeats_text.cells(figures.series, figures.statistic(row))
        if kind == "sampled":
            remarks = remarks.removeprefix("estimated").removeprefix("; ")
        table.append([keys[row].name, *cells, remarks])
    yield from repeats_text.grid(Column(heading, kinds.NAME, meaning), table).lines()
    if more := len(rows) - len(table):
        yield f"  and {more:,} more; -n 0 shows all"


def sections(figures: Figures, most: int | None, order: str, has_rows: bool) -> Iterator[str]:
    series = figures.series
    yield repeats_text.describe_repeats(series) if has_rows else plain_text.wrap(NO_ROWS)
    for kind in _TABLES:
        if table := "\n".join(_table(figures, kind, most, order)):
            yield table
    if problems := [problem for problem in series.problems if problem not in series.unreadable]:
        yield "\n".join(map(plain_text.wrap, problems))
