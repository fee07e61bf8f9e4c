"""A table that stays in columns. Choosing rows or columns copies no values."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from profiler._base import plain_text
from profiler._tables.kinds import Kind

#: A list, an array, a memoryview or a `Mapped`; or a function that gives one, if it is needed.
Values = Sequence[Any] | Callable[[], Sequence[Any]]


class Column(NamedTuple):
    #: Its name in files and frames.
    key: str
    kind: Kind
    #: Where the kind does not tell it.
    unit: str = ""
    #: Its name for people, if that is not the key.
    title: str | None = None
    #: The key of the column that says how far each of these values can be trusted.
    status: str | None = None

    @property
    def heading(self) -> str:
        return plain_text.heading(self.key if self.title is None else self.title, self.unit)


class Mapped(Sequence[Any]):
    """As `map`, but a sequence. Each value is worked out when it is read."""

    def __init__(self, function: Callable[..., Any], *inputs: Sequence[Any]) -> None:
        self._function, self._inputs = function, inputs

    def __len__(self) -> int:
        return len(self._inputs[0])

    def __getitem__(self, row: Any) -> Any:
        cells = map(itemgetter(row), self._inputs)
        return Mapped(self._function, *cells) if isinstance(row, slice) else self._function(*cells)

    def __iter__(self) -> Iterator[Any]:
        return map(self._function, *self._inputs)


def largest(most: int | None, values: Sequence[float]) -> list[int]:
    """The places of the largest values, or with None of all. The largest come first, and equal ones
    keep their order."""
    count = len(values) if most is None else most
    return heapq.nlargest(count, range(len(values)), key=values.__getitem__)


class Table:
    def __init__(self, columns: Mapping[Column, Values]) -> None:
        """All have the same length. The first is always worked out, to tell it."""
        #: Those that are rendered, in their order.
        self.columns = list(columns)
        self._declared = {column.key: column for column in columns}
        self._values = {column.key: values for column, values in columns.items()}

    @staticmethod
    def of_rows(columns: Sequence[Column], rows: Iterable[Sequence[Any]]) -> Table:
        values = list(zip(*rows, strict=True)) or [()] * len(columns)
        return Table(dict(zip(columns, values, strict=True)))

    def __len__(self) -> int:
        return len(self[next(iter(self._values))])

    def __getitem__(self, key: str) -> Sequence[Any]:
        """The values of a column, also of one that `select` left out."""
        values = self._values[key]
        if callable(values):
            values = self._values[key] = values()
        return values

    def column(self, key: str) -> Column:
        return self._declared[key]

    def keys(self) -> list[str]:
        return [column.key for column in self.columns]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(self[column.key] for column in self.columns), strict=True)

    def _derived(self, values: Callable[[str], Sequence[Any]]) -> Table:
        table = Table({column: partial(values, key) for key, column in self._declared.items()})
        table.columns = list(self.columns)
        return table

    def select(self, *columns: str | Column) -> Table:
        """Renders only these. A `Column` in place of a key gives it another title or kind."""
        table = self._derived(self.__getitem__)
        table.columns = [self.column(one) if isinstance(one, str) else one for one in columns]
        return table

    def without(self, *keys: str) -> Table:
        return self.select(*(column for column in self.columns if column.key not in keys))

    def with_columns(self, more: Mapping[Column, Values]) -> Table:
        """They come last. One with a key that is there already replaces that column."""
        added = {column.key for column in more}
        kept = {
            c: partial(self.__getitem__, k) for k, c in self._declared.items() if k not in added
        }
        table = Table({**kept, **more})
        table.columns = [*self.without(*added).columns, *more]
        return table

    def take(self, rows: Sequence[int]) -> Table:
        """The rows with these numbers, in that order."""
        return self._derived(lambda key: Mapped(self[key].__getitem__, rows))

    def largest(self, most: int | None, key: str) -> list[int]:
        """A missing value counts as 0."""
        return largest(most, [value or 0 for value in self[key]])

    def top(self, most: int | None, key: str) -> Table:
        return self.take(self.largest(most, key))
