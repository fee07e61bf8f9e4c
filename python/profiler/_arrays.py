"""Stored columns as NumPy arrays, with no Python object for a value."""

from array import array
from typing import Any

import numpy
from numpy.typing import NDArray

from profiler._columns import Columns

_MISSING = numpy.iinfo(numpy.int64).min


def _values(stored: "array[int]", scale: float, length: int) -> NDArray[Any]:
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
    return [_values(*pair, length) for pair in zip(columns.counts, scales, strict=True)]


def as_matrix(columns: list[NDArray[Any]]) -> NDArray[Any]:
    return numpy.stack(columns).T
