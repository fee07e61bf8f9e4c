"""Rows while the program runs."""

from __future__ import annotations

from collections.abc import Iterator

from profiler import _native
from profiler._columns import Columns
from profiler._errors import ArgumentError, ProfilerError
from profiler._measurement import Measurement
from profiler._summary import Facts, Summary


class Row(list[float | None]):
    """A value for each event, and in `time` the measured seconds since exec."""

    __slots__ = ("time",)
    time: float


class Stream(Summary, Iterator[Row]):
    """Yields each row once, and keeps none. Its totals are those of the rows received so far.

    Closing it, leaving its `with` block or dropping it ends a target that still runs.
    """

    def __init__(self, measurement: Measurement) -> None:
        self._measurement = measurement
        self._scales = self._facts().scales()
        self._waiting: Iterator[Row] = iter(())
        self._failure: ProfilerError | None = None

    def _facts(self) -> Facts:
        return Facts(self._measurement.timeline)

    def _next_batch(self) -> list[Row] | None:
        """The rows of the next moment, which may be none; None after the last."""
        measurement = self._measurement
        if not measurement.is_open:
            if self._failure:
                failure, self._failure = self._failure, None
                raise failure
            return None
        batch = Columns(measurement.width)
        try:
            measurement.receive(batch)
        except ProfilerError as failure:
            self._failure = failure  # The rows before it are yielded first.
            measurement.close(batch)
        except BaseException:
            measurement.close(None)
            raise
        return _native.columns_rows(batch.times, batch.counts, self._scales, slice(None), Row)

    def __next__(self) -> Row:
        while (row := next(self._waiting, None)) is None:
            batch = self._next_batch()
            if batch is None:
                raise StopIteration
            self._waiting = iter(batch)
        return row

    def send_signal(self, signal: int) -> None:
        """Sends a signal to the target, unless it has ended."""
        if not 0 < signal <= 64:
            raise ArgumentError(f"There is no signal {signal}. Give one from the signal module.")
        self._measurement.signal(signal)

    def close(self) -> None:
        """Ends the target and its descendants. The totals are then final."""
        self._waiting = iter(())
        self._measurement.close(None)

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
