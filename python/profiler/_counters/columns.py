"""The storage of rows: 8 bytes a value, column by column."""

from __future__ import annotations

from array import array

from profiler import _native


class Columns:
    """`struct loom_cells` says what the arrays hold."""

    def __init__(self) -> None:
        self.times = array("d")
        self.counts: list[array[int]] = []
        self.raw: list[array[int]] = []
        self.coverage: list[array[float]] = []

    def take(self, timeline: _native.Timeline) -> None:
        if not self.counts:
            columns = range(_native.columns_width(timeline))
            self.coverage = [array("d") for _ in columns]
            self.raw = [array("q") for _ in columns]
            self.counts = [array("q") for _ in columns]
        _native.columns_take(timeline, self.times, self.counts, self.raw, self.coverage)

    def unscaled(self) -> Columns:
        """The same rows, with the raw counts in place of the estimates."""
        other = Columns()
        other.times, other.raw, other.coverage = self.times, self.raw, self.coverage
        other.counts = [
            counts[: len(counts) - len(raw)] + raw if raw else counts
            for counts, raw in zip(self.counts, self.raw, strict=True)
        ]
        return other
