"""Gives each figure of each name a row, which it keeps in all runs and on both sides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from numpy.typing import ArrayLike, NDArray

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


def looked_up(table: ArrayLike, numbers: NDArray[Any]) -> NDArray[Any]:
    items: NDArray[Any] = numpy.asarray(table)[numbers]
    return items


class Numbering:
    """Numbers texts in the order in which they first come."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._numbers: dict[str, int] = {}

    def number(self, text: str) -> int:
        number = self._numbers.setdefault(text, len(self.texts))
        if number == len(self.texts):
            self.texts.append(text)
        return number

    def numbers(self, texts: Sequence[str]) -> NDArray[Any]:
        return numpy.fromiter(map(self.number, texts), numpy.int32, len(texts))

    def among(self, numbers: NDArray[Any], *texts: str) -> NDArray[Any]:
        """For each of the numbers, whether it stands for one of the texts."""
        is_wanted = numpy.zeros(len(self.texts), bool)
        is_wanted[[self._numbers[text] for text in texts if text in self._numbers]] = True
        return looked_up(is_wanted, numbers)


class Keys:
    def __init__(self) -> None:
        self.names, self.figures, self.units = Numbering(), Numbering(), Numbering()
        self.units.number("")
        #: Of each row. They are numbers, in KINDS, `names`, `figures` and `units`.
        self.kind: NDArray[Any] = numpy.empty(0, numpy.int8)
        self.name: NDArray[Any] = numpy.empty(0, numpy.int32)
        self.figure: NDArray[Any] = numpy.empty(0, numpy.int16)
        self.unit: NDArray[Any] = numpy.empty(0, numpy.int16)
        #: Whether its values are floats, and not whole numbers.
        self.is_float: NDArray[Any] = numpy.empty(0, bool)

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, row: int) -> Key:
        name, figure = self.names.texts[self.name[row]], self.figures.texts[self.figure[row]]
        return Key(KINDS[self.kind[row]], name, figure)

    def has_kind(self, *kinds: str) -> NDArray[Any]:
        return looked_up([kind in kinds for kind in KINDS], self.kind)

    def has_name(self, *names: str) -> NDArray[Any]:
        return self.names.among(self.name, *names)

    def has_figure(self, *figures: str) -> NDArray[Any]:
        return self.figures.among(self.figure, *figures)

    def has_unit(self, unit: str) -> NDArray[Any]:
        return self.units.among(self.unit, unit)

    def describe(self, rows: Any, unit: str, values: Sequence[float | None]) -> None:
        """A run that could not count an event may know neither its unit nor its type."""
        if unit:
            self.unit[rows] = self.units.number(unit)
        if any(isinstance(value, float) for value in values):
            self.is_float[rows] = True

    def rows_by_name(self, kind: str, figure: str) -> NDArray[Any]:
        """For the number of each name its row, or -1."""
        rows = numpy.flatnonzero(self.has_kind(kind) & self.has_figure(figure))
        by_name = numpy.full(len(self.names.texts), -1, numpy.int32)
        by_name[self.name[rows]] = rows
        return by_name

    def rows(self, kind: str, names: Sequence[str], figures: Sequence[str]) -> NDArray[Any]:
        """Names by figures. Those that have no row yet get one, name after name."""
        numbers = self.names.numbers(names)
        table = numpy.column_stack([self.rows_by_name(kind, figure) for figure in figures])
        distinct = numbers[numpy.sort(numpy.unique(numbers, return_index=True)[1])]
        new_names, new_figures = numpy.nonzero(table[distinct] < 0)
        new_names = distinct[new_names]
        table[new_names, new_figures] = numpy.arange(len(self), len(self) + len(new_names))
        self.kind = appended(self.kind, numpy.full(len(new_names), KINDS.index(kind)))
        self.name = appended(self.name, new_names)
        self.figure = appended(self.figure, self.figures.numbers(figures)[new_figures])
        self.unit = appended(self.unit, numpy.zeros(len(new_names), numpy.int16))
        self.is_float = appended(self.is_float, numpy.zeros(len(new_names), bool))
        return looked_up(table, numbers)
