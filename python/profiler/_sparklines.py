"""A result's timeline in one line for each event."""

import numpy

from profiler._samples import Samples
from profiler._text import align, duration, printable

_BARS = " ▁▂▃▄▅▆▇█"
_PLAIN_BARS = " .:-=+*#@"
_GAP = "?"


def sparklines(data: Samples, width: int, encoding: str) -> list[str]:
    """`data` holds differences. Each line shows a rate, from 0 to that event's highest."""
    # If earlier rows are gone, the first holds their counts too.
    skipped = int(bool(data._facts().progress["starts_late"]))
    times = numpy.concatenate([[0], data.times])[skipped:]
    if len(times) < 3:
        return []
    bars = _BARS if encoding.lower().startswith("utf") else _PLAIN_BARS
    names = [printable(key) for key in data.totals]
    length = max(20, width - max(map(len, names)) - 4)
    edges = numpy.linspace(times[0], times[-1], length + 1)
    table = []
    for name, counts in zip(names, data.to_numpy()[skipped:].T, strict=True):
        is_counted = numpy.concatenate([[True], ~numpy.isnan(counts)])
        if not is_counted[1:].any():
            continue
        cumulative = numpy.concatenate([[0], numpy.nancumsum(counts)])
        steps = numpy.diff(numpy.interp(edges, times[is_counted], cumulative[is_counted])).clip(0)
        heights = numpy.ceil(steps / (steps.max() or 1) * (len(bars) - 1)).astype(int)
        seen = numpy.histogram(times[1:][is_counted[1:]], edges)[0]
        unseen = numpy.histogram(times[1:][~is_counted[1:]], edges)[0]
        marks = numpy.where((seen == 0) & (unseen > 0), _GAP, numpy.array(list(bars))[heights])
        table.append(["", name, "".join(marks)])
    first = duration(times[0]) if skipped else "0"
    table.append(["", "", first + duration(times[-1]).rjust(length - len(first))])
    return align(table, "<<<")
