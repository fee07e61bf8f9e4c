"""Several runs of one measurement."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from profiler import _native
from profiler._base import folder_layout, plain_text
from profiler._base.errors import ArgumentError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._counters import replay, summary_text
from profiler._counters.samples import Samples
from profiler._recordings import recording
from profiler._recordings.recording import Recording
from profiler._repeats.statistic import Statistic, worst

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from profiler._base.checks import Path
    from profiler._outputs.plots.curves import Names
    from profiler._repeats.mean_timeline import Curve

Run = Samples | Recording


def was_interrupted(run: Run) -> bool:
    end = run._facts().end
    return end is not None and end["ending"] not in (
        _native.ENDED_BY_EXIT,
        _native.ENDED_BY_TIMEOUT,
    )


def has_succeeded(run: Run) -> bool:
    """A target that is only watched has to last until the timeout."""
    is_watched = not run._facts().run["argv"]
    return run._is_intact and (
        run.timed_out if is_watched else not (run.timed_out or run.returncode != 0)
    )


class Repeats(Shown):
    """Results or recordings of the same measurement, in the order in which they were made.

    The figures are of the runs that succeeded. If none did, they are of those that ran to an end.
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        self.runs: list[Run] = list(runs)
        for run in self.runs:
            if not isinstance(run, Run):
                raise TypeError(
                    f"A run must be a Samples or a Recording, not {type(run).__name__}. "
                    "Write it like Repeats([perf.run(), perf.run()])."
                )
        if not self.runs:
            raise ArgumentError("There are no runs. Give a list of at least one result.")
        #: How many runs were asked for.
        self.planned = len(self.runs)
        #: Of the recording, if it was loaded from one.
        self.path: str | None = None
        # What each run is called in text and in a recording, from which some may have been removed.
        self._numbers = list(range(1, len(self.runs) + 1))
        self._interrupted = {i for i, run in enumerate(self.runs) if was_interrupted(run)}
        self._unreadable: list[str] = []

    @cached_property
    def _used(self) -> dict[int, Run]:
        whole = {i: run for i, run in enumerate(self.runs) if i not in self._interrupted}
        good = {i: run for i, run in whole.items() if has_succeeded(run)}
        return good or {i: run for i, run in whole.items() if run._facts().end}

    @property
    def _example(self) -> Run:
        """The run that stands for all in what they have in common."""
        return next(iter(self._used.values()), self.runs[0])

    def _ending(self, index: int) -> str:
        run = self.runs[index]
        if index in self._interrupted:
            return "interrupted"
        return "damaged" if run.returncode == 0 and not run._is_intact else summary_text.ending(run)

    @property
    def left_out(self) -> dict[int, str]:
        """For the index of each run that is in none of the figures, how it ended."""
        return {i: self._ending(i) for i in range(len(self.runs)) if i not in self._used}

    @property
    def problems(self) -> list[str]:
        """What is damaged, and what failed."""
        return self._unreadable + [
            f"Run {number}: {problem}"
            for number, run in zip(self._numbers, self.runs, strict=True)
            for problem in run.problems
        ]

    @property
    def complete(self) -> bool:
        """False if a run is missing, was interrupted, or is not complete itself."""
        has_all = len(self.runs) >= self.planned and not self._interrupted
        return has_all and all(run.complete for run in self.runs)

    def _each(self, read: Callable[[Run], float | None]) -> list[float | None]:
        return [read(run) if i in self._used else None for i, run in enumerate(self.runs)]

    def _by_key(self, name: str) -> dict[str, list[float | None]]:
        tables = [getattr(run, name) for run in self.runs]
        return {
            key: [table.get(key) if i in self._used else None for i, table in enumerate(tables)]
            for key in dict.fromkeys(key for table in tables for key in table)
        }

    @cached_property
    def seconds(self) -> Statistic:
        """The elapsed time."""
        return Statistic(self._each(lambda run: run.seconds), "s")

    @cached_property
    def totals(self) -> dict[str, Statistic]:
        """Each event's count."""
        units = {key: unit for run in self.runs for key, unit in run.units.items()}
        statuses = [run.status for run in self._used.values()]
        return {
            key: Statistic(values, units[key], worst(s[key] for s in statuses if key in s))
            for key, values in self._by_key("totals").items()
        }

    @cached_property
    def metrics(self) -> dict[str, Statistic]:
        """Each derived metric, worked out in each run."""
        inputs = {
            key: [run._facts().keys[column] for column in metric.inputs]
            for run in self.runs
            for key, metric in run._metrics().items()
        }
        return {
            key: Statistic(values, "", worst(self.totals[name].status for name in inputs[key]))
            for key, values in self._by_key("metrics").items()
        }

    @property
    def sample_period(self) -> float | None:
        """The length of the timeline's intervals, in seconds. None if a run has no period."""
        periods = [run.sample_period or 0 for run in self.runs]
        return max(periods) if all(periods) else None

    @cached_property
    def timeline(self) -> dict[str, Curve]:
        """Each event's count, and each metric, in each interval. Empty without a sample period.

        A run counts in the interval in which it ends, with what it did there, and in no later one.
        """
        if self.sample_period is None:
            return {}
        from profiler._repeats.mean_timeline import mean_timeline

        rows = [run.samples if isinstance(run, Recording) else run for run in self._used.values()]
        return mean_timeline(rows, self.sample_period)

    def save(self, path: Path) -> str:
        """Writes all runs into one NAME.loom, and returns its path. An earlier one becomes .old."""
        from profiler._repeats.storage import save

        return save(self, path)

    def to_pandas(self, *, tidy: bool = False) -> pandas.DataFrame:
        """A row for each run that is not left out. If `tidy`, for each such run and event."""
        require_extra("to_pandas()", "pandas")
        from profiler._outputs.dataframes import tidy_repeats, wide_repeats

        return tidy_repeats(self) if tidy else wide_repeats(self)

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

        return plot_repeats(self, events, metrics, ax)

    def _blocks(self) -> list[plain_text.Block]:
        from profiler._repeats.repeats_text import repeat_blocks

        return repeat_blocks(self)


def load_repeats(path: Path, *, reset_on_sample: bool = False) -> Repeats:
    """Reads a recording of repeats, and each run as `load` does. Any other is one run."""
    from profiler._repeats import storage

    if folder_layout.has_repeats(name := replay.find(path)):
        repeats = storage.read(name, bool(reset_on_sample))
    else:
        repeats = Repeats([recording.read(name, bool(reset_on_sample))])
        repeats.path = name
    recording.warn_of_problems(name, repeats.problems)
    return repeats


Repeats.__module__ = "profiler"
