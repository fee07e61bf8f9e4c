"""Regions, or functions, as one wide table, which pandas, CSV, JSON and HDF5 share."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from profiler._base import checks
from profiler._base.errors import ProfilerError
from profiler._tables.as_csv import csv_lines

if TYPE_CHECKING:
    from profiler._probes.regions import Region

    Regions = Mapping[str, Region]

_FIGURES = ["calls", "unfinished", "seconds", "seconds.exclusive"]
_SPLITS = {"rank": "per_rank", "pid": "per_process", "tid": "per_thread"}


def keys_for(regions: Regions, kind: str, per_thread: bool, per_rank: bool) -> list[str]:
    """What tells the rows apart. `kind` is "region" or "function"."""
    # Two hosts may have the same pid.
    per_rank |= per_thread and any(r._parts[0][0].get("is_of_launch") for r in regions.values())
    return [kind, *["rank"] * per_rank, *["pid", "tid"] * per_thread]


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


def split(regions: Regions, keys: list[str]) -> list[tuple[dict[str, Any], Region]]:
    """Each part, after its values of `keys`."""
    kind, *splits = keys
    parts: list[tuple[dict[str, Any], Region]] = [({kind: n}, r) for n, r in regions.items()]
    for key in splits:
        parts = [
            (row | {key: number}, part)
            for row, whole in parts
            for number, part in getattr(whole, _SPLITS[key]).items()
        ]
    return parts


def rows(regions: Regions, keys: list[str]) -> list[dict[str, Any]]:
    return [
        row | (_place(part) if keys[0] == "function" else {}) | _figures(part)
        for row, part in split(regions, keys)
    ]


def columns(regions: Regions, keys: list[str]) -> dict[str, list[Any]]:
    table = rows(regions, keys)
    headings = table[0] if table else keys + _FIGURES
    return {heading: [row.get(heading) for row in table] for heading in headings}


def csv_text(regions: Regions, keys: list[str]) -> str:
    table = columns(regions, keys)
    return csv_lines([table, *zip(*table.values(), strict=True)])


def write_csv(regions: Regions, path: checks.Path, keys: list[str]) -> None:
    name = checks.absolute(os.path.expanduser(checks.text(path, "The file's path")))
    text = csv_text(regions, keys)
    try:
        with open(name, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
    except OSError as error:
        raise ProfilerError(f"Cannot write {name}: {error.strerror}. Give another path.") from None
