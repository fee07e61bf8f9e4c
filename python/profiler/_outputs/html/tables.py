"""The tables of the page.

The rows are of the whole run, and come from the same sums as the text report's. A column's `figure`
tells static/tables.js how to work it out for a span. A column without one is left out there.
"""

from __future__ import annotations

from collections.abc import Iterable

from profiler import _native
from profiler._base import plain_text
from profiler._base.spread import Spread, spread_of
from profiler._outputs.html.digest import Book, Content, Digest
from profiler._outputs.html.names import Names
from profiler._outputs.html.summary import StackFacts
from profiler._outputs.html.timeline import is_folded
from profiler._probes import mpi_text, regions_text
from profiler._probes.calls import Function, calls_facts
from profiler._probes.calls_text import call_caveats, no_calls
from profiler._probes.mpi import Mpi, mpi_facts_of
from profiler._probes.regions import Region, RegionCounts, row_of, sums_of
from profiler._recordings.recording import Recording

#: Of the events of regions and functions. Each is a column.
_MOST_EVENTS = 16


def _column(title: str, kind: str, figure: str | None = None) -> Content:
    return {"title": title, "kind": kind, "figure": figure}


_SPREAD = [_column("imbalance", "share"), _column("most on rank", "id")]


def _spread(spread: Spread | None) -> list[object]:
    return [spread.imbalance, spread.max_rank] if spread else [None, None]


def _spread_of(region: Region, ranks: Iterable[int], is_own: bool) -> list[object]:
    """A rank that never entered it has spent 0 s in it."""
    times: dict[int, float | None] = dict.fromkeys(ranks, 0.0)
    for rank, part in region.per_rank.items():
        times[rank] = (part.exclusive if is_own else part).seconds
    return _spread(spread_of(times))


def _count(value: float | None, status: str) -> object:
    """A number, or a pair of what to sort by and what to show."""
    if value is None:
        return [None, status]
    is_plain = status == "exact" and isinstance(value, int) and value < 2**53
    return value if is_plain else [value, "~" * (status == "estimated") + plain_text.number(value)]


def _counts(counts: RegionCounts, keys: list[str]) -> list[object]:
    totals, status = (counts.totals, counts.status) if keys else ({}, {})
    return [_count(totals.get(key), status.get(key, "-")) for key in keys]


def _event_columns(regions: list[Region], prefix: str) -> tuple[list[str], list[Content]]:
    units = dict([*regions[0].units.items()][:_MOST_EVENTS])
    return [*units], [
        _column(prefix + plain_text.heading(*pair), "count") for pair in units.items()
    ]


def _events(recording: Recording) -> Content:
    status, units, coverage = recording.status, recording.units, recording.coverage
    spread = recording.spread if recording._is_launch else {}
    rows = [
        [
            plain_text.printable(key),
            _count(value, status[key]),
            plain_text.printable(units[key]),
            value / recording.seconds if value is not None and recording.seconds else None,
            status[key],
            None if value is None else coverage[key],
            *(_spread(spread[key]) if spread else ()),
        ]
        for key, value in recording.totals.items()
    ]
    columns = [
        _column("event", "text", "same"),
        _column("count", "count", "count"),
        _column("unit", "text", "same"),
        _column("per second", "rate", "rate"),
        _column("status", "text"),
        _column("counted", "share"),
        *(_SPREAD if spread else ()),
    ]
    metrics = [
        {"name": plain_text.printable(key), "inputs": metric.inputs, "factor": metric.factor}
        for key, metric in recording._metrics().items()
    ]
    return {"id": "events", "title": "Events", "columns": columns, "rows": rows, "metrics": metrics}


def _timed(recording: Recording, book: Book, rows: dict[int, int]) -> Content | None:
    return None if is_folded(recording) else book.cells(rows)


def _regions(
    recording: Recording, digest: Digest, names: Names, ranks: set[int]
) -> tuple[Content, list[int]]:
    known = recording.regions
    ids = [id_ for id_ in digest.regions.ids if digest.labels[id_].name in known]
    shown = [known[digest.labels[id_].name] for id_ in ids]
    keys, events = _event_columns(shown or [*known.values()], "")
    rows = [
        [
            *(names.number(region.name), region.calls, region.seconds, region.exclusive.seconds),
            *_counts(region, keys),
            *(_spread_of(region, ranks, is_own=False) if ranks else ()),
        ]
        for region in shown
    ]
    columns = [
        _column("region", "name", "same"),
        _column("calls", "count", "times"),
        _column("seconds", "seconds", "total"),
        _column("exclusive", "seconds", "own"),
        *events,
        *(_SPREAD if ranks else ()),
    ]
    table = {"id": "regions", "title": "Regions", "columns": columns, "rows": rows, "order": 2}
    cells = _timed(recording, digest.regions, {id_: row for row, id_ in enumerate(ids)})
    return {**table, "cells": cells, "more": len(known) - len(rows)}, [*map(row_of, shown)]


def _functions(
    recording: Recording, digest: Digest, names: Names, ranks: set[int]
) -> tuple[Content, list[int]]:
    known = {(f.name, f.file or "", f.line or 0): f for f in recording.calls.values()}
    shown: list[Function] = []
    places: dict[int, int] = {}
    for id_ in (*digest.functions.ids, *digest.mpi_calls.ids):
        label = digest.labels[id_]
        if function := known.get((label.name, label.file, label.line)):
            places[id_] = len(shown)
            shown.append(function)
    keys, events = _event_columns([*(shown or known.values())], "own ")
    rows = [
        [
            *(names.number(f.name), f.calls, f.exclusive.seconds, f.seconds),
            *_counts(f.exclusive, keys),
            *(_spread_of(f, ranks, is_own=True) if ranks else ()),
            names.number(plain_text.place(f.file, f.line)),
        ]
        for f in shown
    ]
    columns = [
        _column("function", "name", "same"),
        _column("calls", "count", "times"),
        _column("own s", "seconds", "own"),
        _column("total s", "seconds", "total"),
        *events,
        *(_SPREAD if ranks else ()),
        _column("source", "name", "same"),
    ]
    return {
        "id": "functions",
        "title": "Traced functions",
        "columns": columns,
        "rows": rows,
        "order": 2,
        "cells": _timed(recording, digest.functions, places),
        "moreCells": _timed(recording, digest.mpi_calls, places),
        "more": len(known) - len(rows),
        "flame": "calls",
    }, [*map(row_of, shown)]


def _sampled(stacks: StackFacts, digest: Digest, names: Names) -> Content:
    book, labels = digest.sampled_functions, digest.sampled_labels
    whole = sum(digest.sampled_paths.own) or 1
    rows: list[list[object]] = []
    places: dict[int, int] = {}
    for id_, own, total, samples in zip(book.ids, book.own, book.total, book.times, strict=True):
        label = labels[id_]
        if id_ and label.kind != _native.CODE_CUT:
            places[id_] = len(rows)
            origin = map(
                names.number,
                (plain_text.place(label.module), plain_text.place(label.file, label.line)),
            )
            rows.append([names.number(label.name), own / whole, total / whole, samples, *origin])
    columns = [
        _column("function", "name", "same"),
        _column("own", "share", "own"),
        _column("total", "share", "total"),
        _column("samples", "count", "times"),
        _column("module", "name", "same"),
        _column("source", "name", "same"),
    ]
    table = {"id": "sampled", "title": "Sampled functions", "columns": columns, "rows": rows}
    more = stacks.functions - len(rows)
    return {**table, "order": 1, "cells": book.cells(places), "flame": "samples", "more": more}


def _mpi_calls(recording: Recording, mpi: Mpi, digest: Digest, names: Names) -> Content:
    rows = []
    for name, call in mpi.calls.items():
        times = {r: own[name].seconds if name in own else 0.0 for r, own in mpi.per_rank.items()}
        figures = call.calls, call.seconds, *_spread(spread_of(times)), call.late_sender_seconds
        rows.append([names.number(name), *figures, call.bytes_sent, call.bytes_received])
    columns = [
        _column("function", "name", "same"),
        _column("calls", "count", "times"),
        _column("seconds", "seconds", "own"),
        *_SPREAD,
        _column("for late senders", "seconds"),
        _column("sent (B)", "count"),
        _column("received (B)", "count"),
    ]
    order = {name: row for row, name in enumerate(mpi.calls)}
    labels = {id_: digest.labels[id_].name for id_ in digest.mpi_calls.ids}
    places = {id_: order[name] for id_, name in labels.items() if name in order}
    table = {"id": "mpi", "title": "MPI calls", "columns": columns, "rows": rows, "order": 2}
    return {**table, "cells": _timed(recording, digest.mpi_calls, places)}


def tables(
    recording: Recording, digest: Digest, names: Names, stacks: StackFacts | None
) -> tuple[list[Content], list[str]]:
    """With what their figures leave out."""
    processes = recording._sites.processes
    ranks = {*recording.ranks, *(process["rank"] for process in processes)}
    ranks = ranks if len(ranks) > 1 else set()
    found = [_events(recording)] * bool(recording.totals)
    regions: list[int] = []
    if recording.regions:
        table, regions = _regions(recording, digest, names, ranks)
        found.append(table)
    notes = list(regions_text.region_caveats(sums_of(recording.regions), regions, processes))
    if stacks:
        found += [_sampled(stacks, digest, names)] * any(digest.sampled_paths.times)
        notes += stacks.notes
    if recording._has_calls and recording.calls:
        table, functions = _functions(recording, digest, names, ranks)
        found.append(table)
        notes += call_caveats(sums_of(recording.calls), functions, processes)
    elif recording._has_calls:
        calls = calls_facts(recording.calls)
        notes.append(no_calls(calls.settings, calls.has_losses))
    if (mpi := recording.mpi) and mpi.per_rank:
        found.append(_mpi_calls(recording, mpi, digest, names))
        notes += mpi_text.mpi_caveats(mpi_facts_of(mpi))
    elif mpi:
        notes.append(mpi_text.NO_MPI)
    return found, notes
