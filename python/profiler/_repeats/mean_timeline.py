"""The rows of several runs, brought onto the same intervals and averaged."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from profiler._counters.counts import metrics_of
from profiler._counters.numpy_columns import value_columns
from profiler._counters.samples import Samples, columns_of, has_differences
from profiler._counters.summary import facts_of
from profiler._recordings.recording import Recording


class Curve(NamedTuple):
    """One figure in each interval, over the runs that have a value there. NaN stands for none."""

    #: Where each interval ends, in seconds since exec.
    times: NDArray[Any]
    mean: NDArray[Any]
    deviation: NDArray[Any]
    minimum: NDArray[Any]
    maximum: NDArray[Any]
    #: How many runs stand behind each point.
    runs: NDArray[Any]


def _counts(run: Samples, values: NDArray[Any], edges: NDArray[Any]) -> NDArray[Any]:
    """Between the edges. A row's count is spread evenly since the last row that had one."""
    is_counted = ~numpy.isnan(values)
    times, levels = numpy.asarray(run.times)[is_counted], values[is_counted]
    if not len(times):
        return numpy.full(len(edges) - 1, numpy.nan)
    levels = levels.cumsum() if has_differences(run) else levels
    if not facts_of(run).progress["starts_late"]:
        times, levels = numpy.append(0, times), numpy.append(0, levels)
    reached = numpy.interp(numpy.minimum(edges, run.times[-1]), times, levels, numpy.nan, numpy.nan)
    return numpy.where(edges[:-1] < run.times[-1], numpy.diff(reached), numpy.nan)


def _rows_of_ranks(run: Samples | Recording) -> list[Samples]:
    each = [own.samples for own in run.ranks.values()] if isinstance(run, Recording) else [run]
    return [rows for rows in each if len(rows)]


def _end(ranks: list[Samples]) -> float:
    return max((rows.times[-1] for rows in ranks), default=0)


def _figures(
    run: Samples | Recording, ranks: list[Samples], edges: NDArray[Any]
) -> dict[str, NDArray[Any]]:
    """The counts are added up over the ranks that have one, as the totals are."""
    figures = {key: numpy.full(len(edges) - 1, numpy.nan) for key in facts_of(run).keys}
    for rows in ranks:
        facts = facts_of(rows)
        columns = value_columns(columns_of(rows), facts.scales())
        for key, values in zip(facts.keys, columns, strict=True):
            own, earlier = _counts(rows, values, edges), figures[key]
            figures[key] = numpy.where(numpy.isnan(earlier), own, earlier + numpy.nan_to_num(own))
    counts = [*figures.values()]
    seconds = numpy.diff(numpy.minimum(edges, _end(ranks)))
    for key, metric in metrics_of(run).items():
        above, below, *_ = *(counts[column] for column in metric.inputs), seconds
        figures[key] = above * metric.factor / numpy.where(below == 0, numpy.nan, below)
    return figures


class _Sums:
    """Welford's running sums, so that memory does not grow with the number of runs."""

    def __init__(self, length: int) -> None:
        self._runs = numpy.zeros(length, int)
        self._mean, self._squares = numpy.zeros((2, length))
        self._least, self._most = numpy.full((2, length), numpy.nan)

    def add(self, values: NDArray[Any]) -> None:
        at = ~numpy.isnan(values)
        self._runs[at] += 1
        step = values[at] - self._mean[at]
        self._mean[at] += step / self._runs[at]
        self._squares[at] += step * (values[at] - self._mean[at])
        self._least, self._most = numpy.fmin(self._least, values), numpy.fmax(self._most, values)

    def curve(self, times: NDArray[Any]) -> Curve:
        mean = numpy.where(self._runs > 0, self._mean, numpy.nan)
        variance = self._squares / numpy.where(self._runs > 1, self._runs - 1, numpy.nan)
        return Curve(times, mean, numpy.sqrt(variance), self._least, self._most, self._runs)


def mean_timeline(runs: Iterable[Samples | Recording], period: float) -> dict[str, Curve]:
    with_rows = [(run, ranks) for run in runs if (ranks := _rows_of_ranks(run))]
    longest = max((_end(ranks) for _, ranks in with_rows), default=0)
    edges = numpy.arange(math.ceil(round(longest / period, 9)) + 1) * period
    sums: dict[str, _Sums] = {}
    for run, ranks in with_rows:
        for key, values in _figures(run, ranks, edges).items():
            sums.setdefault(key, _Sums(len(values))).add(values)
    return {key: found.curve(edges[1:]) for key, found in sums.items()}


Curve.__module__ = "profiler"
