"""A table as CSV, in which a user's text stays text."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterable
from types import SimpleNamespace

from profiler._base import checks
from profiler._base.errors import ProfilerError
from profiler._tables.table import Table


def _inert(cell: object) -> object:
    """A spreadsheet would take a text that starts with one of these for a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r", "\n"))
    return f"'{cell}" if is_formula else cell


def csv_lines(rows: Iterable[Iterable[object]], *, only_numbers: bool = False) -> str:
    """For rows that are written as they come."""
    lines: list[str] = []
    # The writer quotes a cell for the characters of its terminator, and a reader splits at both.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(rows if only_numbers else (map(_inert, row) for row in rows))
    return "".join([line[:-2] + "\n" for line in lines])


def text(table: Table) -> str:
    return csv_lines([table.keys()]) + csv_lines(table.rows())


def write(path: checks.Path, table: Table) -> None:
    name = checks.absolute(os.path.expanduser(checks.text(path, "The file's path")))
    content = text(table)
    try:
        with open(name, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(content)
    except OSError as error:
        raise ProfilerError(f"Cannot write {name}: {error.strerror}. Give another path.") from None
