"""A result's first and last rows, as it prints."""

from profiler._base import plain_text
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._counters.samples import Samples
from profiler._counters.summary import facts_of

_ROWS_AT_EACH_END = 5


def sample_blocks(data: Samples) -> list[plain_text.Block]:
    shown: list[int | None] = list(range(min(len(data), 2 * _ROWS_AT_EACH_END + 1)))
    if len(shown) < len(data):
        shown[_ROWS_AT_EACH_END:] = [None, *range(len(data) - _ROWS_AT_EACH_END, len(data))]
    units = data.units
    table = [["time", *(plain_text.heading(key, unit) for key, unit in units.items())]]
    for index in shown:
        if index is None:
            table.append(["..."] * (len(units) + 1))
        else:
            table.append([f"{data.times[index]:.6f}", *map(plain_text.number, data[index])])
    table.append(["total", *map(plain_text.number, data.totals.values())])

    estimated = [
        plain_text.wrap(f"{names}: {text}") for names, text in by_text(summary_text.estimates(data))
    ]
    title = (
        f"{summary_text.subject(data)}: {plain_text.plural(len(data), 'row')} in "
        f"{plain_text.duration(data.seconds)}{summary_text.ticks(data)}, "
        f"{summary_text.ending(data)}"
    )
    rows = [plain_text.Grid(table, ">" * len(table[0]))] if units else []
    lines: list[plain_text.Block] = [
        title,
        *rows,
        plain_text.wrap(", ".join(summary_text.metrics(data).values())),
    ]
    if facts_of(data).has_stacks:
        taken = facts_of(data).native["stacks"]["samples"]
        lines.append(f"{plain_text.plural(taken, 'sample')} of call stacks: see .stacks")
    return [*filter(None, [*lines, *estimated, *summary_text.caveats(data)])]
