"""The report on a recording of repeats."""

from collections.abc import Iterator

from profiler._base import plain_text
from profiler._repeats import repeats_text
from profiler._repeats.comparable_values import Key, figures_of
from profiler._repeats.repeats import Repeats
from profiler._repeats.statistic import Statistic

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


def _table(
    repeats: Repeats, figures: dict[Key, Statistic], kind: str, most: int | None, order: str
) -> Iterator[str]:
    heading, (wanted, meaning) = _TABLES[kind][0], _TABLES[kind][1][order]
    rows = [(k.name, f) for k, f in figures.items() if (k.kind, k.figure) == (kind, wanted)]
    rows.sort(key=lambda row: -(row[1].mean or 0))
    if not rows:
        return
    table = [[f"{heading} ({meaning})", *repeats_text.HEADINGS, ""]]
    for name, figure in rows[:most]:
        *cells, remarks = repeats_text.cells(repeats, figure)
        if kind == "sampled":
            remarks = remarks.removeprefix("estimated").removeprefix("; ")
        table.append([plain_text.short(name), *cells, remarks])
    yield from repeats_text.align(table)
    if more := len(rows) - len(table) + 1:
        yield f"  and {more:,} more; -n 0 shows all"


def sections(repeats: Repeats, most: int | None, order: str) -> Iterator[str]:
    yield repeats_text.describe_repeats(repeats)
    figures = figures_of(repeats)
    for kind in _TABLES:
        if table := "\n".join(_table(repeats, figures, kind, most, order)):
            yield table
    if problems := [problem for problem in repeats.problems if problem not in repeats._unreadable]:
        yield "\n".join(map(plain_text.wrap, problems))
