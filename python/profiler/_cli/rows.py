"""Passes the rows of a stream to a format."""

from collections.abc import Iterator
from functools import partial

from profiler._cli.formats import Format
from profiler._counters.counts import metrics_of
from profiler._counters.summary import facts_of
from profiler._measure.stream import Row, Stream, next_batch


def _batches(stream: Stream) -> Iterator[list[Row]]:
    return filter(None, iter(partial(next_batch, stream), None))


def _with_metrics(stream: Stream) -> Iterator[list[Row]]:
    import numpy

    from profiler._counters.numpy_columns import Intervals

    intervals = Intervals(metrics_of(stream), differences=True)
    for rows in _batches(stream):
        times = numpy.array([row.time for row in rows])
        for values in intervals.metrics(times, list(numpy.array(rows, float).T)).values():
            for row, value in zip(rows, values.tolist(), strict=True):
                row.append(value if value == value else None)
        yield rows


def _without_first_row(stream: Stream, batches: Iterator[list[Row]]) -> Iterator[list[Row]]:
    """If earlier rows are not there, it holds their counts too, and would look like a spike."""
    first = next(batches, [])
    yield from filter(None, [first[1:] if facts_of(stream).progress["starts_late"] else first])
    yield from batches


def write_rows(stream: Stream, writer: Format, stops_with_reader: bool = False) -> None:
    """The stream gives differences. Whatever ends it, the output is left well formed."""
    batches = _with_metrics(stream) if writer.with_metrics else _batches(stream)
    writer.begin(stream)
    try:
        for rows in _without_first_row(stream, batches):
            writer.rows(rows)
            if stops_with_reader and writer.output.has_failed:
                break
    finally:
        writer.end(stream)
