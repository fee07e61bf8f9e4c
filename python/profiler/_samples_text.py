"""A result's first and last rows, as it prints."""

from profiler import _summary_text, _text
from profiler._counts import by_text
from profiler._samples import Samples

_ROWS_AT_EACH_END = 5


def sample_blocks(data: Samples) -> list[_text.Block]:
    shown: list[int | None] = list(range(min(len(data), 2 * _ROWS_AT_EACH_END + 1)))
    if len(shown) < len(data):
        shown[_ROWS_AT_EACH_END:] = [None, *range(len(data) - _ROWS_AT_EACH_END, len(data))]
    units = data.units
    table = [["time", *(_text.heading(key, unit) for key, unit in units.items())]]
    for index in shown:
        if index is None:
            table.append(["..."] * (len(units) + 1))
        else:
            table.append([f"{data.times[index]:.6f}", *map(_text.number, data[index])])
    table.append(["total", *map(_text.number, data.totals.values())])

    estimated = [
        _text.wrap(f"{names}: {text}") for names, text in by_text(_summary_text.estimates(data))
    ]
    title = (
        f"{_summary_text.subject(data)}: {_text.plural(len(data), 'row')} in "
        f"{_text.duration(data.seconds)}{_summary_text.ticks(data)}, {_summary_text.ending(data)}"
    )
    rows = [_text.Table(table, ">" * len(table[0]))] if units else []
    lines: list[_text.Block] = [
        title,
        *rows,
        _text.wrap(", ".join(_summary_text.metrics(data).values())),
    ]
    if data._facts().has_stacks:
        taken = data._facts().native["stacks"]["samples"]
        lines.append(f"{_text.plural(taken, 'sample')} of call stacks: see .stacks")
    return [*filter(None, [*lines, *estimated, *_summary_text.caveats(data)])]
