"""Regions, or functions, as one wide table, which pandas, CSV, JSON and HDF5 share."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from profiler import _arguments
from profiler._errors import ProfilerError, missing_extra
from profiler._text import csv_lines, inert

if TYPE_CHECKING:
    import pandas

    from profiler._regions import Region

    Regions = Mapping[str, Region]

_FIGURES = ["calls", "unfinished", "seconds", "seconds.exclusive"]


def _keys(per_thread: bool, kind: str) -> list[str]:
    return [kind, "pid", "tid"] if per_thread else [kind]


def _place(region: Region) -> dict[str, Any]:
    part = region._parts[0][1]
    return {"file": part["file"] or "", "line": part["line"]}


def _figures(region: Region) -> dict[str, Any]:
    own = region.exclusive
    values = region.calls, region.unfinished, region.seconds, own.seconds
    row: dict[str, Any] = dict(zip(_FIGURES, values, strict=True))
    kinds: dict[str, Mapping[str, object]] = {
        "": region.totals,
        ".exclusive": own.totals,
        ".status": region.status,
        ".exclusive.status": own.status,
        ".coverage": region.coverage,
    }
    for suffix, figures in kinds.items():
        row |= {key + suffix: value for key, value in figures.items()}
    return row


def rows(regions: Regions, per_thread: bool, kind: str = "region") -> list[dict[str, Any]]:
    table = []
    for name, region in regions.items():
        place = _place(region) if kind == "function" else {}
        if not per_thread:
            table.append({kind: name} | place | _figures(region))
        for pid, process in region.per_process.items() if per_thread else ():
            for tid, thread in process.per_thread.items():
                table.append({kind: name, "pid": pid, "tid": tid} | place | _figures(thread))
    return table


def columns(regions: Regions, per_thread: bool, kind: str = "region") -> dict[str, list[Any]]:
    table = rows(regions, per_thread, kind)
    headings = table[0] if table else _keys(per_thread, kind) + _FIGURES
    return {heading: [row.get(heading) for row in table] for heading in headings}


def to_pandas(regions: Regions, per_thread: bool, kind: str = "region") -> pandas.DataFrame:
    try:
        import pandas
    except ImportError:
        raise missing_extra("to_pandas()", "pandas") from None
    table = {
        heading: [float("nan") if value is None else value for value in values]
        for heading, values in columns(regions, per_thread, kind).items()
    }
    frame = pandas.DataFrame(table).set_index(_keys(per_thread, kind))
    # pandas warns of a look-up in an unsorted index of several levels.
    return frame.sort_index() if per_thread else frame


def csv_text(regions: Regions, per_thread: bool, kind: str = "region") -> str:
    table = columns(regions, per_thread, kind)
    for heading in {kind, "file"} & table.keys():
        table[heading] = [*map(inert, table[heading])]
    return csv_lines([[*map(inert, table)], *zip(*table.values(), strict=True)])


def write_csv(
    regions: Regions, path: _arguments.Path, per_thread: bool, kind: str = "region"
) -> None:
    name = os.path.expanduser(_arguments.text(path, "The file's path"))
    text = csv_text(regions, per_thread, kind)
    try:
        with open(name, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
    except OSError as error:
        raise ProfilerError(f"Cannot write {name}: {error.strerror}. Give another path.") from None
