"""The result of a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profiler import _native
from profiler._base import checks
from profiler._base.errors import require_extra
from profiler._base.repr_mixin import Shown
from profiler._counters.summary import Facts, Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterable
    from typing import Any, SupportsIndex, overload

    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import DTypeLike, NDArray

    from profiler._base.checks import Path
    from profiler._base.plain_text import Block
    from profiler._counters.columns import Columns
    from profiler._outputs.plots.curves import Names
    from profiler._stacks.hotspots import Stacks
    from profiler._stacks.source import Source

_ROWS_AT_ONCE = 4096


class Samples(Shown, Summary, Sequence[list[float | None]]):
    """A list of rows, each a list with a value for each of `columns`. The last is the final one.

    Rows are made when they are asked for, so changing one changes nothing here.
    """

    def __init__(
        self, facts: Facts, columns: Columns, differences: bool, stacks: Source | None = None
    ) -> None:
        self._stack_source = stacks
        self._differences = differences
        self._known = facts
        self._columns = columns

    def _facts(self) -> Facts:
        return self._known

    def _rows(self, rows: slice) -> list[list[float | None]]:
        columns = self._columns
        return _native.columns_rows(columns.times, columns.counts, self._known.scales(), rows, None)

    @property
    def times(self) -> array[float]:
        """For each row, the measured seconds since exec."""
        return self._columns.times

    @property
    def stacks(self) -> Stacks | None:
        """The sampled call stacks, or None if they were not asked for."""
        return self._stack_source.stacks() if self._stack_source else None

    @property
    def problems(self) -> list[str]:
        """What is damaged, and what failed during the measurement."""
        return list(self._facts().problems)

    def __len__(self) -> int:
        return len(self._columns.times)

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, index: SupportsIndex) -> list[float | None]: ...
        @overload
        def __getitem__(self, index: slice) -> list[list[float | None]]: ...

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._rows(index)
        if not hasattr(index, "__index__"):
            raise TypeError(
                f"A row's index must be an integer or a slice, not {type(index).__name__}. "
                "For an event, use .totals[name] or .to_pandas()[name]."
            )
        index = index.__index__()
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no row {index}: the result has {len(self)} rows.")
        start = index % len(self)
        return self._rows(slice(start, start + 1))[0]

    def __iter__(self) -> Iterator[list[float | None]]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self._rows(slice(start, start + _ROWS_AT_ONCE))

    def __add__(self, other: list[Any] | Samples) -> list[Any]:
        return [*self, *other] if isinstance(other, list | Samples) else NotImplemented

    def __radd__(self, other: list[Any]) -> list[Any]:
        return [*other, *self] if isinstance(other, list) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | Samples):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    __hash__ = None  # type: ignore[assignment]

    def _blocks(self) -> list[Block]:
        from profiler._counters.samples_text import sample_blocks

        return sample_blocks(self)

    @property
    def raw(self) -> Samples:
        """The same result without estimates: only what was counted during each turn on the PMU."""
        facts, columns = self._known.unscaled(), self._columns.unscaled()
        return Samples(facts, columns, self._differences, self._stack_source)

    def row_coverage(self) -> NDArray[Any]:
        """Rows by events: the share of each interval's running time in which it was counted."""
        from profiler._counters.numpy_columns import as_matrix, coverage_columns

        return as_matrix(coverage_columns(self._columns))

    def row_metrics(self) -> dict[str, NDArray[Any]]:
        """Each of `metrics` over each row's interval, with NaN where it has no value."""
        import numpy

        from profiler._counters.numpy_columns import Intervals, value_columns

        values = value_columns(self._columns, self._known.scales())
        intervals = Intervals(self._metrics(), self._differences)
        return intervals.metrics(numpy.asarray(self.times), values)

    def save(self, path: Path) -> str:
        """Writes the recording NAME.loom, and returns its path. An earlier one becomes .old."""
        destination, columns = checks.destination(path), self._columns
        stored = columns.times, columns.counts, columns.raw, columns.coverage
        profile = self._stack_source.handle if self._stack_source else _native.profile_new()
        _native.columns_save(destination, self._known.native, profile, self._differences, *stored)
        return checks.recording_path(path)

    def tolist(self) -> list[list[float | None]]:
        """The rows as a plain list."""
        return self[:]

    def to_numpy(self) -> NDArray[Any]:
        """Rows by events: int64 if every value is a whole count, otherwise float64 with NaN."""
        from profiler._counters.numpy_columns import as_matrix, value_columns

        return as_matrix(value_columns(self._columns, self._known.scales()))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(
                "The rows are stored in columns, so an array of them is always a copy."
            )
        matrix = self.to_numpy()
        return matrix if dtype is None else matrix.astype(dtype, copy=False)

    def to_pandas(self, *, tidy: bool = False) -> pandas.DataFrame:
        """A column for each event, indexed by time. If `tidy`, a row for each time and event."""
        require_extra("to_pandas()", "pandas")
        from profiler._outputs.dataframes import tidy_samples, wide_samples

        return tidy_samples(self) if tidy else wide_samples(self)

    def plot(
        self,
        events: Names | None = None,
        *,
        metrics: Names | bool = False,
        cumulative: bool = False,
        ax: Axes | Iterable[Axes] | None = None,
    ) -> Figure:
        """Draws each event's rate over time in a panel of its own, and returns the figure.

        Args:
            events: Which ones; by default all.
            metrics: Panels for these derived metrics too, or with True for all.
            cumulative: The counts since the start, instead of rates.
            ax: matplotlib's axes to draw into, one for each panel.
        """
        require_extra("plot()", "plot", "matplotlib")
        from profiler._outputs.plots.timelines import plot_samples

        return plot_samples(self, events, metrics, cumulative, ax)


def columns_of(samples: Samples) -> Columns:
    return samples._columns


def has_differences(samples: Samples) -> bool:
    """Whether each row holds the counts since the row before, and not since the start."""
    return samples._differences


def give_stacks(samples: Samples, stacks: Source | None) -> None:
    """Those of the recording that it was read from."""
    samples._stack_source = stacks
