"""A table as the values that `json` writes."""

from __future__ import annotations

from typing import Any

from profiler._tables.table import Table


def records(table: Table) -> list[dict[str, Any]]:
    """An object for each row."""
    keys = table.keys()
    return [dict(zip(keys, row, strict=True)) for row in table.rows()]
