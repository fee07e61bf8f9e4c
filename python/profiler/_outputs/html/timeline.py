"""The rates and the lanes of the page. Times are nanoseconds from the start of the axis."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from profiler import _native
from profiler._base import plain_text
from profiler._outputs.html.axis import MOST_SERIES, Axis
from profiler._outputs.html.digest import Content
from profiler._outputs.html.names import Names
from profiler._probes.folders import are_folded
from profiler._probes.mpi import mpi_facts_of
from profiler._probes.region_sums import mpi_functions
from profiler._recordings.recording import Recording, state_of

_RATE_UNITS = {"ns": ("CPUs", 1e-9), "Joules": ("W", 1.0), "": ("/s", 1.0)}


class Stuck(NamedTuple):
    """An MPI call in which its process was killed. A report counts it up to the end."""

    rank: int
    tid: int
    name: str
    begin: int
    end: int


class Bar(NamedTuple):
    """It may join several visits, and then has the name of the longest."""

    name: str
    begin: int
    end: int
    busy_ns: int
    longest_ns: int
    visits: int


def stuck_calls(recording: Recording, axis: Axis) -> list[Stuck]:
    if not recording.mpi or not mpi_facts_of(recording.mpi).has_bytes:
        return []
    return [
        Stuck(process["mpi_rank"], part.tid, part.name, begin, axis.place(end_ns))
        for process, end_ns in mpi_facts_of(recording.mpi).traffic.processes
        if process["mpi_size"] and not process["end_is_known"] and not process["problems"]
        for part in mpi_functions(process)
        if part.unfinished
        if (begin := axis.place(part.until_ns)) < axis.place(end_ns)
    ]


def _rounded(values: Sequence[float], factor: float, digits: int) -> list[float | None]:
    """A row gives the same value to all the bins that it covers, so few are distinct."""
    known = {v: float(f"{v * factor:.{digits}g}") for v in set(values) if math.isfinite(v * factor)}
    return [*map(known.get, values)]


def _rates(bins: _native.Bins) -> tuple[list[float], list[float], list[float]]:
    """The mean, the lowest and the highest of each bin, per second. NaN if it is not counted."""
    mean, low, high = ([math.nan] * len(bins["count"]) for _ in range(3))
    for at in compress(range(len(mean)), bins["is_counted"]):
        mean[at] = bins["count"][at] / bins["spread_ns"][at] * 1e9
        low[at], high[at] = bins["lowest"][at] * 1e9, bins["highest"][at] * 1e9
    return mean, low, high


def _series(recording: Recording, digest: _native.Digest) -> Iterator[Content]:
    folders = [state_of(own).facts for own in recording.ranks.values()]
    for series in digest["rates"]["series"]:
        folder, place, bins = series["folder"], series["column"], series["bins"]
        if place >= len(folders[folder].keys) or not any(bins["is_counted"]):
            continue
        column = folders[folder].run["columns"][place]
        scale, unit = column["scale"] or 1, column["unit"] or ""
        rate_unit, factor = _RATE_UNITS.get(unit, (f"{unit}/s", 1.0))
        mean, low, high = (_rounded(values, scale * factor, 4) for values in _rates(bins))
        yield {
            "name": plain_text.printable(folders[folder].keys[place]),
            "unit": plain_text.printable(rate_unit),
            "counts": _rounded(bins["count"], scale, 7),
            "doubts": _rounded(bins["doubt"], scale, 3),
            "mean": mean,
            "low": low,
            "high": high,
        }


def _bars(bars: _native.Bars | None, sums: _native.ProfileSums) -> list[Bar]:
    if not bars or not sums["names"]:
        return []
    names = map(sums["names"]["name"].__getitem__, bars["function"])
    figures = bars["begin"], bars["end"], bars["busy_ns"], bars["longest_ns"], bars["visits"]
    return list(map(Bar, names, *figures))


def _row(bars: list[Bar], names: Names) -> Content:
    """In a form that compresses well. static/lanes.js undoes it."""
    ends = [0, *(bar.end for bar in bars)]
    return {
        "gaps": [bar.begin - before for bar, before in zip(bars, ends, strict=False)],
        "lengths": [bar.end - bar.begin for bar in bars],
        "idle": [bar.end - bar.begin - bar.busy_ns for bar in bars],
        "longest": [bar.longest_ns if bar.visits > 1 else 0 for bar in bars],
        "visits": [bar.visits for bar in bars],
        "names": [names.number(bar.name) for bar in bars],
    }


def _titles(owners: list[tuple[int, int, int]]) -> Iterator[str]:
    """Each with as much as it takes to tell it from the others."""
    threads_of_rank = Counter(rank for rank, _, _ in owners)
    has_processes = len({pid for _, pid, _ in owners}) > 1
    for rank, pid, tid in owners:
        thread = "main thread" if tid == pid else f"thread {tid}"
        if rank >= 0:
            yield f"rank {rank}, thread {tid}" if threads_of_rank[rank] > 1 else f"rank {rank}"
        else:
            yield f"process {pid}, {thread}" if has_processes else thread


def _lanes(
    kind: str, lanes: _native.Lanes, sums: _native.ProfileSums, names: Names, stuck: list[Stuck]
) -> Content:
    found = []
    last_calls = {(call.rank, call.tid): call for call in stuck}
    for lane in lanes["lanes"]:
        rank, pid, tid = lane["owner"]["rank"], lane["owner"]["pid"], lane["owner"]["tid"]
        rows = []
        for row in lane["rows"]:
            bars = _bars(row["bars"], sums)
            if call := last_calls.get((rank, tid)):
                begin = max(call.begin, bars[-1].end if bars else 0)
                end = max(begin, call.end)
                bars.append(Bar(call.name, begin, end, end - begin, end - begin, 1))
            rows.append(_row(bars, names))
        while rows and not rows[-1]["names"]:
            rows.pop()
        if rows:
            found.append(((rank, pid, tid), rows))
    found.sort(key=lambda lane: (*lane[0][:2], lane[0][1] != lane[0][2], lane[0][2]))
    titles = _titles([owner for owner, _ in found])
    return {
        "kind": kind,
        "grain": lanes["grain_ns"],
        "lanes": [{"title": t, "rows": rows} for t, (_, rows) in zip(titles, found, strict=True)],
    }


def _notes(recording: Recording, digest: _native.Digest, axis: Axis) -> Iterator[str]:
    if axis.start_ns > axis.origin_ns:
        yield "The axis starts at the earliest row that was kept."
    if len(digest["rates"]["series"]) == MOST_SERIES < len(recording.totals):
        yield f"Only the first {MOST_SERIES} events have rates here."
    if is_folded(recording):
        yield (
            "Only call trees were kept (--no-timeline), so calls and regions are not on the axis, "
            "and their figures are always of the whole run."
        )
    kinds = {
        "regions": digest["traced"]["region_lanes"],
        "calls": digest["traced"]["call_lanes"],
        "MPI calls": digest["traced"]["mpi_lanes"],
    }
    for kind, lanes in kinds.items():
        if lanes["left_out"]:
            more = plain_text.plural(lanes["left_out"], "more thread")
            note = f"The {kind} of {more} are in the figures, but are not drawn."
            yield f"{note} --rank shows any one rank." if state_of(recording).is_launch else note
        if lanes["is_too_deep"]:
            yield f"Only the outer {lanes['most_depth']} levels of {kind} are drawn."


def is_folded(recording: Recording) -> bool:
    return are_folded(state_of(recording).folders.processes)


def timeline(
    recording: Recording, digest: _native.Digest, axis: Axis, names: Names, stuck: list[Stuck]
) -> Content:
    traced, slices = digest["traced"], digest["slices"]
    return {
        "start": axis.start_ns - axis.origin_ns,
        "length": axis.length_ns,
        "bin": axis.step_ns << axis.bin_shift,
        "slice": slices["length_ns"],
        "ranks": len(recording.ranks),
        "series": list(_series(recording, digest)),
        "groups": [
            _lanes("regions", traced["region_lanes"], slices["regions"], names, []),
            _lanes("MPI", traced["mpi_lanes"], slices["calls"], names, stuck),
            _lanes("calls", traced["call_lanes"], slices["calls"], names, []),
        ],
        "stuck": [call._replace(name=plain_text.printable(call.name))._asdict() for call in stuck],
        "notes": list(_notes(recording, digest, axis)),
    }
