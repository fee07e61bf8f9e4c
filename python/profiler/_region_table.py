"""Regions as one wide table, which pandas, CSV, JSON and HDF5 share."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from profiler import _arguments
from profiler._errors import ProfilerError, missing_extra
from profiler._text import csv_lines, inert

if TYPE_CHECKING:
    import pandas

    from profiler._regions import Region, Regions

_FIGURES = ["calls", "unfinished", "seconds", "seconds.exclusive"]


def _keys(per_thread: bool) -> list[str]:
    return ["region", "pid", "tid"] if per_thread else ["region"]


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


def rows(regions: Regions, per_thread: bool) -> list[dict[str, Any]]:
    found = regions._facts().regions
    if not per_thread:
        return [{"region": name} | _figures(region) for name, region in found.items()]
    return [
        {"region": name, "pid": pid, "tid": tid} | _figures(thread)
        for name, region in found.items()
        for pid, process in region.per_process.items()
        for tid, thread in process.per_thread.items()
    ]


def columns(regions: Regions, per_thread: bool) -> dict[str, list[Any]]:
    table = rows(regions, per_thread)
    headings = table[0] if table else _keys(per_thread) + _FIGURES
    return {heading: [row.get(heading) for row in table] for heading in headings}


def to_pandas(regions: Regions, per_thread: bool) -> pandas.DataFrame:
    try:
        import pandas
    except ImportError:
        raise missing_extra("to_pandas()", "pandas") from None
    table = {
        heading: [float("nan") if value is None else value for value in values]
        for heading, values in columns(regions, per_thread).items()
    }
    frame = pandas.DataFrame(table).set_index(_keys(per_thread))
    # pandas warns of a look-up in an unsorted index of several levels.
    return frame.sort_index() if per_thread else frame


def csv_text(regions: Regions, per_thread: bool) -> str:
    table = columns(regions, per_thread)
    table["region"] = [*map(inert, table["region"])]
    return csv_lines([[*map(inert, table)], *zip(*table.values(), strict=True)])


def write_csv(regions: Regions, path: _arguments.Path, per_thread: bool) -> None:
    name = os.path.expanduser(_arguments.text(path, "The file's path"))
    text = csv_text(regions, per_thread)
    try:
        with open(name, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
    except OSError as error:
        raise ProfilerError(f"Cannot write {name}: {error.strerror}. Give another path.") from None
