"""The tables of the page: the results' own, with the digest's sums for a span."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from profiler import _native
from profiler._base import plain_text
from profiler._counters.counts import metrics_of
from profiler._counters.totals_table import totals_table
from profiler._outputs.html.digest import Content, cells_of, ids_of
from profiler._outputs.html.names import Names
from profiler._outputs.html.summary import StackFacts
from profiler._outputs.html.timeline import is_folded
from profiler._probes import mpi_text, regions_text
from profiler._probes.calls import calls_facts
from profiler._probes.calls_text import call_caveats, figure_columns, no_calls
from profiler._probes.mpi import mpi_facts_of
from profiler._probes.mpi_facts import MpiFacts
from profiler._probes.mpi_tables import functions_table
from profiler._probes.region_sums import Sums
from profiler._probes.regions import sums_of
from profiler._probes.regions_table import rank_spreads, wide
from profiler._recordings.recording import Recording, state_of
from profiler._tables import as_page, kinds
from profiler._tables.spread_columns import spread_columns
from profiler._tables.table import Column, Mapped, Table

#: Of the events of regions and functions. Each is a column.
_MOST_EVENTS = 16
_SPREAD = "imbalance", Column("max_rank", kinds.ID, title="most on rank")
_MODULE, _SOURCE = Column("module", kinds.NAME), Column("source", kinds.NAME)
#: The sums of the digest that give these columns of regions and of functions for a span.
_TIMES = {"calls": "times", "seconds": "total", "seconds.exclusive": "own"}


class _Function(NamedTuple):
    name: str
    file: str
    module: str
    line: int


def _functions(sums: _native.ProfileSums) -> dict[int, _Function]:
    """Those that the page has room for, by their ids."""
    names = sums["names"]
    if not names:
        return {}
    return {
        id_: _Function(
            names["name"][id_], names["file"][id_], names["module"][id_], names["line"][id_]
        )
        for id_ in ids_of(sums["functions"])
    }


def _with_source(table: Table) -> Table:
    return table.with_columns({_SOURCE: Mapped(plain_text.place, table["file"], table["line"])})


def _choose(
    keys: Iterable[object], wanted: Mapping[int, object]
) -> tuple[list[int], dict[int, int]]:
    """The rows whose `keys` are wanted, and for each id the place of its row among those."""
    ids: dict[object, list[int]] = {}
    for id_, key in wanted.items():
        ids.setdefault(key, []).append(id_)
    found = [(row, key) for row, key in enumerate(keys) if key in ids]
    places = {id_: place for place, (_, key) in enumerate(found) for id_ in ids[key]}
    return [row for row, _ in found], places


class _Tables:
    def __init__(self, recording: Recording, slices: _native.Slices, names: Names) -> None:
        self._recording, self._slices, self._names = recording, slices, names
        ranks = state_of(recording).ranks
        self._ranks = ranks if len(ranks) > 1 else set()
        self._spread = _SPREAD if self._ranks else ()

    def _traced_cells(self, sums: _native.ProfileSums, rows: dict[int, int]) -> Content | None:
        return None if is_folded(self._recording) else cells_of(sums["functions"], rows)

    def events(self) -> Content:
        recording = self._recording
        table = totals_table(recording).with_columns(spread_columns(recording.spread.values()))
        spread = _SPREAD if state_of(recording).is_launch else ()
        table = table.select("event", "count", "unit", "rate", "status", "coverage", *spread)
        return {
            **as_page.content(table, self._names.number, {"count": "count", "rate": "rate"}),
            "id": "events",
            "title": "Events",
            "metrics": [
                {"name": plain_text.printable(key), "inputs": one.inputs, "factor": one.factor}
                for key, one in metrics_of(recording).items()
            ],
        }

    def regions(self, sums: Sums) -> tuple[Content, list[int]]:
        """With the rows of `sums` that it shows."""
        digest = self._slices["regions"]
        wanted = {id_: region.name for id_, region in _functions(digest).items()}
        shown, places = _choose(sums.first("name"), wanted)
        table = wide(sums).take(shown)
        if self._ranks:
            spreads = rank_spreads(sums, shown, self._ranks, "inclusive")
            table = table.with_columns(spread_columns(spreads))
        exclusive = table.column("seconds.exclusive")._replace(title="exclusive")
        events = [*sums.events()][:_MOST_EVENTS]
        table = table.select("name", "calls", "seconds", exclusive, *events, *self._spread)
        return {
            **as_page.content(table, self._names.number, _TIMES),
            "id": "regions",
            "title": "Regions",
            "order": 2,
            "cells": self._traced_cells(digest, places),
            "more": len(sums) - len(shown),
        }, shown

    def functions(self, sums: Sums) -> tuple[Content, list[int]]:
        """With the rows of `sums` that it shows."""
        digest, table = self._slices["calls"], wide(sums)
        keys = zip(table["name"], table["file"], table["line"], strict=True)
        # The file of a native function is its module.
        wanted = {
            id_: (f.name, f.file or f.module, f.line) for id_, f in _functions(digest).items()
        }
        shown, places = _choose(keys, wanted)
        table = _with_source(table.take(shown))
        if self._ranks:
            spreads = rank_spreads(sums, shown, self._ranks, "exclusive")
            table = table.with_columns(spread_columns(spreads))
        figures = figure_columns(table, [*sums.events()][:_MOST_EVENTS])
        table = table.select("name", *figures, *self._spread, _SOURCE)
        return {
            **as_page.content(table, self._names.number, _TIMES),
            "id": "functions",
            "title": "Traced functions",
            "order": 2,
            "cells": self._traced_cells(digest, places),
            "more": len(sums) - len(shown),
            "flame": "calls",
        }, shown

    def sampled(self, stacks: StackFacts) -> Content:
        digest, table = self._slices["samples"], stacks.functions
        columns = table["name"], table["file"], table["module"], table["line"]
        keys = (
            _Function(n, f or "", m or "", line or 0)
            for n, f, m, line in zip(*columns, strict=True)
        )
        shown, places = _choose(keys, _functions(digest))
        table = _with_source(table.take(shown))
        table = table.with_columns({_MODULE: Mapped(plain_text.place, table["module"])})
        name = Column("name", kinds.NAME, title="function")
        table = table.select(name, "own", "total", "own_samples", _MODULE, _SOURCE)
        figures = {"own": "own", "total": "total", "own_samples": "times"}
        return {
            **as_page.content(table, self._names.number, figures),
            "id": "sampled",
            "title": "Sampled functions",
            "order": 1,
            "cells": cells_of(digest["functions"], places),
            "more": len(stacks.functions) - len(shown),
            "flame": "samples",
        }

    def mpi_calls(self, mpi: MpiFacts) -> Content:
        digest, rows = self._slices["calls"], {name: row for row, name in enumerate(mpi.calls)}
        names = digest["names"]
        places = {
            id_: rows[function.name]
            for id_, function in _functions(digest).items()
            if function.name in rows and names and names["code"][id_] == _native.CODE_MPI
        }
        traffic = "late_sender_seconds", "bytes_sent", "bytes_received"
        table = functions_table(mpi).select("function", "calls", "seconds", *_SPREAD, *traffic)
        return {
            **as_page.content(table, self._names.number, {"calls": "times", "seconds": "own"}),
            "id": "mpi",
            "title": "MPI calls",
            "order": 2,
            "cells": self._traced_cells(digest, places),
        }


def tables(
    recording: Recording, slices: _native.Slices, names: Names, stacks: StackFacts | None
) -> tuple[list[Content], list[str]]:
    """With what their figures leave out."""
    of, state = _Tables(recording, slices, names), state_of(recording)
    processes = state.folders.processes
    found = [of.events()] if recording.totals else []
    regions = sums_of(recording.regions)
    shown: list[int] = []
    if regions:
        table, shown = of.regions(regions)
        found.append(table)
    notes = list(regions_text.region_caveats(regions, shown, processes))
    if stacks:
        if slices["samples"]["paths"]["entries"]:
            found.append(of.sampled(stacks))
        notes += stacks.notes
    if state.has_calls:
        calls = calls_facts(recording.calls)
        if calls.sums:
            table, shown = of.functions(calls.sums)
            found.append(table)
            notes += call_caveats(calls.sums, shown, processes)
        else:
            notes.append(no_calls(calls.settings, calls.has_losses))
    if (mpi := recording.mpi) and mpi.per_rank:
        found.append(of.mpi_calls(mpi_facts_of(mpi)))
        notes += mpi_text.mpi_caveats(mpi_facts_of(mpi))
    elif mpi:
        notes.append(mpi_text.NO_MPI)
    return found, notes
