"""A table as a group of HDF5, with a dataset for each column."""

from __future__ import annotations

from typing import Any

import numpy

from profiler._tables.table import Table


def valid_text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def link_name(name: str) -> str:
    """HDF5 takes a slash for a path, and has no names "" and ".". `urllib.parse.unquote` undoes
    this, but for the empty name."""
    escaped = valid_text(name).replace("%", "%25").replace("/", "%2F").replace("\0", "%00")
    return {"": "%", ".": "%2E"}.get(escaped, escaped)


def write(file: Any, name: str, table: Table) -> None:
    """A missing text is empty. A missing number is NaN, which makes its column one of floats."""
    import h5py

    group = file.create_group(name, track_order=True)
    for column in table.columns:
        values = list(table[column.key])
        if column.kind.is_text:
            data = numpy.array([valid_text(value or "") for value in values], h5py.string_dtype())
        else:
            data = numpy.array(values, float if None in values else None)
        group[link_name(column.key)] = data
