"""The runs of one measurement: which of them count, and their figures."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from profiler import _native
from profiler._counters import summary_text
from profiler._counters.counts import metrics_of
from profiler._counters.samples import Samples
from profiler._counters.summary import facts_of, is_intact
from profiler._recordings.recording import Recording
from profiler._repeats.statistic import Statistic, worst

if TYPE_CHECKING:
    from profiler._repeats.mean_timeline import Curve

Run = Samples | Recording


def was_interrupted(run: Run) -> bool:
    end = facts_of(run).end
    return end is not None and end["ending"] not in (
        _native.ENDED_BY_EXIT,
        _native.ENDED_BY_TIMEOUT,
    )


def has_succeeded(run: Run) -> bool:
    """A target that is only watched has to last until the timeout."""
    is_watched = not facts_of(run).run["argv"]
    return is_intact(run) and (
        run.timed_out if is_watched else not (run.timed_out or run.returncode != 0)
    )


class Series:
    """What is behind a `Repeats`, which describes the attributes that it has too."""

    def __init__(self, runs: list[Run], planned: int = 0, path: str | None = None) -> None:
        self.runs, self.planned, self.path = runs, planned or len(runs), path
        #: What each run is called in text and in a recording, from which some may be missing.
        self.numbers = list(range(1, len(runs) + 1))
        #: By their indexes.
        self.interrupted = {i for i, run in enumerate(runs) if was_interrupted(run)}
        #: For each run of the recording that is not among `runs`, why.
        self.unreadable: list[str] = []

    @cached_property
    def used(self) -> dict[int, Run]:
        """By index, the runs that are in the figures."""
        whole = {i: run for i, run in enumerate(self.runs) if i not in self.interrupted}
        good = {i: run for i, run in whole.items() if has_succeeded(run)}
        return good or {i: run for i, run in whole.items() if facts_of(run).end}

    @property
    def example(self) -> Run:
        """The run that stands for all in what they have in common."""
        return next(iter(self.used.values()), self.runs[0])

    def ending(self, index: int) -> str:
        run = self.runs[index]
        if index in self.interrupted:
            return "interrupted"
        return "damaged" if run.returncode == 0 and not is_intact(run) else summary_text.ending(run)

    @property
    def left_out(self) -> dict[int, str]:
        return {i: self.ending(i) for i in range(len(self.runs)) if i not in self.used}

    @property
    def problems(self) -> list[str]:
        return self.unreadable + [
            f"Run {number}: {problem}"
            for number, run in zip(self.numbers, self.runs, strict=True)
            for problem in run.problems
        ]

    @property
    def complete(self) -> bool:
        has_all = len(self.runs) >= self.planned and not self.interrupted
        return has_all and all(run.complete for run in self.runs)

    def each(self, read: Callable[[Run], float | None]) -> list[float | None]:
        return [read(run) if i in self.used else None for i, run in enumerate(self.runs)]

    def _by_key(self, name: str) -> dict[str, list[float | None]]:
        tables = [getattr(run, name) for run in self.runs]
        return {
            key: [table.get(key) if i in self.used else None for i, table in enumerate(tables)]
            for key in dict.fromkeys(key for table in tables for key in table)
        }

    @cached_property
    def seconds(self) -> Statistic:
        return Statistic(self.each(lambda run: run.seconds), "s")

    @cached_property
    def totals(self) -> dict[str, Statistic]:
        units = {key: unit for run in self.runs for key, unit in run.units.items()}
        statuses = [run.status for run in self.used.values()]
        return {
            key: Statistic(values, units[key], worst(s[key] for s in statuses if key in s))
            for key, values in self._by_key("totals").items()
        }

    @cached_property
    def metrics(self) -> dict[str, Statistic]:
        inputs = {
            key: [facts_of(run).keys[column] for column in metric.inputs]
            for run in self.runs
            for key, metric in metrics_of(run).items()
        }
        return {
            key: Statistic(values, "", worst(self.totals[name].status for name in inputs[key]))
            for key, values in self._by_key("metrics").items()
        }

    @property
    def sample_period(self) -> float | None:
        periods = [run.sample_period or 0 for run in self.runs]
        return max(periods) if all(periods) else None

    @cached_property
    def timeline(self) -> dict[str, Curve]:
        if self.sample_period is None:
            return {}
        from profiler._repeats.mean_timeline import mean_timeline

        return mean_timeline(self.used.values(), self.sample_period)
