"""Gives each figure of each name a row, which it keeps in all runs and on both sides."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

KINDS = "time", "event", "region", "function", "sampled"


class Key(NamedTuple):
    #: One of KINDS.
    kind: str
    name: str
    #: "seconds", "count", "seconds.exclusive", "calls", an event's name, "own" or "total".
    figure: str


def appended(column: NDArray[Any], more: Any) -> NDArray[Any]:
    """In the column's type."""
    return numpy.append(column, numpy.asarray(more, column.dtype)) if len(more) else column


def _numbers(known: list[str], texts: Sequence[str]) -> NDArray[Any]:
    """Their places in `known`, to which the new ones are added."""
    # It is not kept, as it would take much memory while the next run is read.
    places = dict(zip(known, range(len(known)), strict=True))
    found = (places.setdefault(text, len(places)) for text in texts)
    numbers = numpy.fromiter(found, numpy.int32, len(texts))
    known += islice(places, len(known), None)
    return numbers


def is_among(numbers: NDArray[Any], texts: Sequence[str], wanted: Sequence[str]) -> NDArray[Any]:
    """For each of the numbers, whether that place in `texts` has a wanted one."""
    found: NDArray[Any] = numpy.array([text in wanted for text in texts], bool)[numbers]
    return found


class Keys:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.figures: list[str] = []
        self.units = [""]
        #: Of each row. They are places in KINDS, `names`, `figures` and `units`.
        self.kind: NDArray[Any] = numpy.empty(0, numpy.int8)
        self.name: NDArray[Any] = numpy.empty(0, numpy.int32)
        self.figure: NDArray[Any] = numpy.empty(0, numpy.int16)
        self.unit: NDArray[Any] = numpy.empty(0, numpy.int16)
        #: Whether its values are floats, and not whole numbers.
        self.is_float: NDArray[Any] = numpy.empty(0, bool)

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, row: int) -> Key:
        name, figure = self.names[self.name.item(row)], self.figures[self.figure.item(row)]
        return Key(KINDS[self.kind.item(row)], name, figure)

    def has_kind(self, *kinds: str) -> NDArray[Any]:
        return is_among(self.kind, KINDS, kinds)

    def has_name(self, *names: str) -> NDArray[Any]:
        return is_among(self.name, self.names, names)

    def has_figure(self, *figures: str) -> NDArray[Any]:
        return is_among(self.figure, self.figures, figures)

    def has_unit(self, unit: str) -> NDArray[Any]:
        return is_among(self.unit, self.units, [unit])

    def describe(self, rows: Any, unit: str, values: Sequence[float | None]) -> None:
        """A run that could not count an event may know neither its unit nor its type."""
        if unit:
            self.unit[rows] = _numbers(self.units, [unit])[0]
        if any(isinstance(value, float) for value in values):
            self.is_float[rows] = True

    def rows_by_name(self, kind: str, figure: str) -> NDArray[Any]:
        """For the number of each name its row, or -1."""
        rows = numpy.flatnonzero(self.has_kind(kind) & self.has_figure(figure))
        by_name = numpy.full(len(self.names), -1, numpy.int32)
        by_name[self.name[rows]] = rows
        return by_name

    def rows(self, kind: str, names: Sequence[str], figures: Sequence[str]) -> NDArray[Any]:
        """Names by figures. Those that have no row yet get one, name after name."""
        numbers = _numbers(self.names, names)
        table = numpy.column_stack([self.rows_by_name(kind, figure) for figure in figures])
        distinct = numbers[numpy.sort(numpy.unique(numbers, return_index=True)[1])]
        new_names, new_figures = numpy.nonzero(table[distinct] < 0)
        new_names = distinct[new_names]
        table[new_names, new_figures] = numpy.arange(len(self), len(self) + len(new_names))
        self.kind = appended(self.kind, numpy.full(len(new_names), KINDS.index(kind)))
        self.name = appended(self.name, new_names)
        self.figure = appended(self.figure, _numbers(self.figures, figures)[new_figures])
        self.unit = appended(self.unit, numpy.zeros(len(new_names), numpy.int16))
        self.is_float = appended(self.is_float, numpy.zeros(len(new_names), bool))
        return numpy.take(table, numbers, axis=0)
