"""A table as the content that the HTML report's static/tables.js draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from profiler._tables import as_text, kinds
from profiler._tables.table import Column, Table

#: The kinds that static/format.js puts into words, as it has to for the figures of a span.
_FORMATTED_THERE = "id", "count", "seconds", "share", "rate"


def _number(kind: kinds.Kind, value: Any, status: str | None = None) -> object:
    """The number itself, or a pair of what to sort by and what to show."""
    if kind.name in _FORMATTED_THERE:
        return value
    is_plain = kind is kinds.VALUE and status == "exact" and isinstance(value, int)
    return value if is_plain and value < 2**53 else [value, as_text.cell(kind, value, status)]


def _cells(table: Table, column: Column, name_id: Callable[[str], int]) -> list[Any]:
    values = table[column.key]
    if column.kind is kinds.NAME:
        return [name_id(value or "") for value in values]
    if column.kind.is_text:
        return as_text.cells(table, column)
    if column.status is None:
        return [_number(column.kind, value) for value in values]
    return [_number(column.kind, *pair) for pair in zip(values, table[column.status], strict=True)]


def _heading(column: Column, figure: str | None) -> dict[str, object]:
    kind = column.kind
    if kind.is_text and kind is not kinds.STATUS:
        figure = "same"
    name = "text" if kind.is_text and kind is not kinds.NAME else kind.name
    return {"title": column.heading, "kind": name, "figure": figure}


def content(
    table: Table, name_id: Callable[[str], int], figures: Mapping[str, str]
) -> dict[str, object]:
    """The page holds each name once, under its `name_id`.

    `figures` says, by key, how the page works out a column for a span. It leaves out the other
    numbers there, and the statuses.
    """
    columns = [_cells(table, column, name_id) for column in table.columns]
    return {
        "columns": [_heading(column, figures.get(column.key)) for column in table.columns],
        "rows": list(zip(*columns, strict=True)),
    }
