"""A table for people. The grid is a block, which prints and shows in a notebook."""

from __future__ import annotations

from typing import Any

from profiler._base.plain_text import Grid
from profiler._tables.kinds import Kind
from profiler._tables.table import Column, Table


def cell(kind: Kind, value: Any, status: str | None = None) -> str:
    """The status stands in for a missing value, and ~ marks an estimate."""
    if value is None:
        return status or kind.missing
    return f"~{kind.show(value)}" if status == "estimated" else kind.show(value)


def cells(table: Table, column: Column) -> list[str]:
    values = table[column.key]
    if column.status is None:
        return [cell(column.kind, value) for value in values]
    return [cell(column.kind, *pair) for pair in zip(values, table[column.status], strict=True)]


def rows(table: Table) -> list[list[str]]:
    """Without the headings."""
    columns = (cells(table, column) for column in table.columns)
    return [list(row) for row in zip(*columns, strict=True)]


def grid(table: Table, *, is_indented: bool = False) -> Grid:
    lines = [[column.heading for column in table.columns], *rows(table)]
    sides = "".join(column.kind.side for column in table.columns)
    if is_indented:
        return Grid([["", *line] for line in lines], f"<{sides}")
    return Grid(lines, sides)
