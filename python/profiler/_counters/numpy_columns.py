"""Stored columns as NumPy arrays, with no Python object for a value."""

from array import array
from typing import Any

import numpy
from numpy.typing import NDArray

from profiler._counters.columns import Columns
from profiler._counters.metrics import Metric

_MISSING = numpy.iinfo(numpy.int64).min


def value_column(stored: "array[int]", scale: float, length: int) -> NDArray[Any]:
    if len(stored) < length:
        return numpy.full(length, numpy.nan)
    counts = numpy.asarray(stored)[:length]
    missing = counts == _MISSING
    if not scale and not missing.any():
        return counts
    return numpy.where(missing, numpy.nan, counts * (scale or 1.0))


def value_columns(columns: Columns, scales: list[float]) -> list[NDArray[Any]]:
    """Some are views of the storage, so copy them before they reach a user."""
    length = len(columns.times)
    return [value_column(*pair, length) for pair in zip(columns.counts, scales, strict=True)]


def as_matrix(columns: list[NDArray[Any]]) -> NDArray[Any]:
    return numpy.stack(columns).T if columns else numpy.empty((0, 0))


def coverage_columns(columns: Columns) -> list[NDArray[Any]]:
    length = len(columns.times)
    return [
        numpy.concatenate([numpy.full(length - len(tail), float(len(counts) > 0)), tail])
        for counts, tail in zip(columns.counts, columns.coverage, strict=True)
    ]


def rates(
    times: NDArray[Any], values: NDArray[Any], differences: bool, last: tuple[float, float] = (0, 0)
) -> NDArray[Any]:
    """Per second, since the time and the value `last`.

    A value after a gap holds the gap's share too, so it is spread over the gap's time.
    """
    is_gap = numpy.isnan(values)
    if is_gap.any():
        rate = numpy.full(len(values), numpy.nan)
        rate[~is_gap] = rates(times[~is_gap], values[~is_gap], differences, last)
        return rate
    seconds = numpy.diff(times, prepend=last[0])
    seconds[seconds <= 0] = numpy.nan
    steps = values if differences else numpy.diff(values, prepend=last[1])
    return numpy.divide(steps, seconds, out=seconds)


class Intervals:
    """Computes metrics row by row, over one batch of rows or several in turn."""

    def __init__(self, metrics: dict[str, Metric], differences: bool) -> None:
        self._metrics = metrics
        self._differences = differences
        self._last_counted: dict[int, tuple[float, float]] = {}

    def _rate(self, column: int, times: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        rate = rates(times, values, self._differences, self._last_counted.get(column, (0, 0)))
        for row in numpy.flatnonzero(~numpy.isnan(values))[-1:]:
            self._last_counted[column] = times[row], values[row]
        return rate

    def metrics(self, times: NDArray[Any], values: list[NDArray[Any]]) -> dict[str, NDArray[Any]]:
        inputs = {column for metric in self._metrics.values() for column in metric.inputs}
        each = {column: self._rate(column, times, values[column]) for column in inputs}
        results = {}
        for key, metric in self._metrics.items():
            above, *below = (each[column] for column in metric.inputs)
            divisor = numpy.where(below[0] == 0, numpy.nan, below[0]) if below else 1
            results[key] = above * metric.factor / divisor
        return results
