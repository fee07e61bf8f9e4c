"""Rows while the program runs."""

from __future__ import annotations

from collections.abc import Iterator

from profiler import _native
from profiler._base.errors import ArgumentError, ProfilerError
from profiler._counters.columns import Columns
from profiler._counters.summary import Facts, Summary
from profiler._measure.daemon_client import Measurement

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._counters.replay import Replay


class Row(list[float | None]):
    """A value for each event, and in `time` the measured seconds since exec."""

    __slots__ = ("time",)
    time: float


class Receiver:
    """Takes a stream's rows in columns, and raises a failure after the rows that came before it."""

    def __init__(self, measurement: Measurement | Replay, folder: str) -> None:
        self.measurement = measurement
        self.folder = folder  # that it records into
        self.failure: ProfilerError | None = None
        self.has_raised = False

    def raise_failure(self) -> None:
        """Only once."""
        if not self.has_raised:
            self.has_raised = True
            self.measurement.check_recording()
            if self.failure:
                raise self.failure

    def next_columns(self) -> Columns | None:
        """The rows of the next moment, which may be none; None after the last."""
        measurement = self.measurement
        if not measurement.is_open:
            self.raise_failure()
            return None
        batch = Columns()
        try:
            measurement.receive(batch)
        except ProfilerError as failure:
            self.failure = failure
            measurement.close(batch)
        except BaseException:
            measurement.close(None)
            raise
        return batch


class Stream(Summary, Iterator[Row]):
    """Yields each row once, and keeps none. Its totals are those of the rows received so far.

    Closing it, leaving its `with` block or dropping it ends a program that it started.
    """

    def __init__(self, measurement: Measurement | Replay, folder: str = "") -> None:
        self._receiver = Receiver(measurement, folder)
        self._scales = self._facts().scales()
        self._waiting: Iterator[Row] = iter(())

    def _facts(self) -> Facts:
        return Facts.of(self._receiver.measurement.timeline)

    def _next_batch(self) -> list[Row] | None:
        batch = self._receiver.next_columns()
        if batch is None:
            return None
        return _native.columns_rows(batch.times, batch.counts, self._scales, slice(None), Row)

    def __next__(self) -> Row:
        while (row := next(self._waiting, None)) is None:
            batch = self._next_batch()
            if batch is None:
                raise StopIteration
            self._waiting = iter(batch)
        return row

    def wait(self) -> Stream:
        """Skips the remaining rows, and returns this stream at the end."""
        self._waiting = iter(())
        while self._receiver.next_columns():
            pass
        return self

    def stop(self) -> None:
        """Asks for the end, without waiting for it. The rows go on up to the final one."""
        self._receiver.measurement.stop()

    def send_signal(self, signal: int) -> None:
        """Sends a signal to the program that was started, unless it has ended."""
        if not 0 < signal <= 64:
            raise ArgumentError(f"There is no signal {signal}. Give one from the signal module.")
        self._receiver.measurement.signal(signal)

    def close(self) -> None:
        """Ends the program and its descendants, or detaches. The totals are then final."""
        self._waiting = iter(())
        self._receiver.measurement.close(None)
        self._receiver.failure = None
        self._receiver.raise_failure()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def receiver_of(stream: Stream) -> Receiver:
    return stream._receiver


def next_batch(stream: Stream) -> list[Row] | None:
    """The rows that have come, which may be none. None at the end."""
    return stream._next_batch()
