"""Several runs of one measurement."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from profiler._base import folder_layout, plain_text
from profiler._base.errors import ArgumentError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._counters import replay
from profiler._recordings import recording
from profiler._repeats import repeats_tables, repeats_text, storage
from profiler._repeats.series import Run, Series
from profiler._repeats.statistic import Statistic

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from profiler._base.checks import Path
    from profiler._outputs.plots.curves import Names
    from profiler._repeats.mean_timeline import Curve


def _checked(runs: Iterable[Run]) -> list[Run]:
    listed = list(runs)
    for run in listed:
        if not isinstance(run, Run):
            raise TypeError(
                f"A run must be a Samples or a Recording, not {type(run).__name__}. "
                "Write it like Repeats([perf.run(), perf.run()])."
            )
    if not listed:
        raise ArgumentError("There are no runs. Give a list of at least one result.")
    return listed


class Repeats(Shown):
    """Results or recordings of the same measurement, in the order in which they were made.

    The figures are of the runs that succeeded. If none did, they are of those that ran to an end.
    """

    def __init__(self, runs: Iterable[Run] | Series) -> None:
        series = self._series = runs if isinstance(runs, Series) else Series(_checked(runs))
        self.runs = series.runs
        #: How many runs were asked for.
        self.planned = series.planned
        #: Of the recording, if it was loaded from one.
        self.path = series.path

    @property
    def left_out(self) -> dict[int, str]:
        """For the index of each run that is in none of the figures, how it ended."""
        return self._series.left_out

    @property
    def problems(self) -> list[str]:
        """What is damaged, and what failed."""
        return self._series.problems

    @property
    def complete(self) -> bool:
        """False if a run is missing, was interrupted, or is not complete itself."""
        return self._series.complete

    @property
    def seconds(self) -> Statistic:
        """The elapsed time."""
        return self._series.seconds

    @property
    def totals(self) -> dict[str, Statistic]:
        """Each event's count."""
        return self._series.totals

    @property
    def metrics(self) -> dict[str, Statistic]:
        """Each derived metric, worked out in each run."""
        return self._series.metrics

    @property
    def sample_period(self) -> float | None:
        """The length of the timeline's intervals, in seconds. None if a run has no period."""
        return self._series.sample_period

    @property
    def timeline(self) -> dict[str, Curve]:
        """Each event's count, and each metric, in each interval. Empty without a sample period.

        A run counts in the interval in which it ends, with what it did there, and in no later one.
        """
        return self._series.timeline

    def save(self, path: Path) -> str:
        """Writes all runs into one NAME.loom, and returns its path. An earlier one becomes .old."""
        return storage.save(self._series, path)

    def to_pandas(self, *, tidy: bool = False) -> pandas.DataFrame:
        """A row for each run that is not left out. If `tidy`, for each such run and event."""
        require_extra("to_pandas()", "pandas")
        from profiler._tables import as_pandas

        if tidy:
            return as_pandas.frame(repeats_tables.tidy_runs(self._series))
        return as_pandas.frame(repeats_tables.wide_runs(self._series), ["run"], infers_types=True)

    def plot(
        self,
        events: Names | None = None,
        *,
        metrics: Names | bool = False,
        ax: Axes | Iterable[Axes] | None = None,
    ) -> Figure:
        """As `Samples.plot`: the mean of `timeline`, in a band from the least to the most."""
        require_extra("plot()", "plot", "matplotlib")
        from profiler._outputs.plots.repeats import plot_repeats

        return plot_repeats(self._series, events, metrics, ax)

    def _blocks(self) -> list[plain_text.Block]:
        return repeats_text.repeat_blocks(self._series)


def series_of(repeats: Repeats) -> Series:
    return repeats._series


def load_repeats(path: Path, *, reset_on_sample: bool = False) -> Repeats:
    """Reads a recording of repeats, and each run as `load` does. Any other is one run."""
    if folder_layout.has_repeats(name := replay.find(path)):
        series = storage.read(name, bool(reset_on_sample))
    else:
        series = Series([recording.read(name, bool(reset_on_sample))], path=name)
    recording.warn_of_problems(name, series.problems)
    return Repeats(series)


Repeats.__module__ = "profiler"
