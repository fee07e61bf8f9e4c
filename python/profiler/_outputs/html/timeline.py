"""The rates and the lanes of the page. Times are nanoseconds from the start of the axis."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from profiler._base import plain_text
from profiler._outputs.html.axis import MOST_SERIES, Axis
from profiler._outputs.html.digest import Content, Digest, Label, Lanes
from profiler._outputs.html.names import Names
from profiler._probes.mpi import mpi_facts_of
from profiler._probes.region_sums import mpi_functions
from profiler._recordings.recording import Recording

_RATE_UNITS = {"ns": ("CPUs", 1e-9), "Joules": ("W", 1.0), "": ("/s", 1.0)}


class Stuck(NamedTuple):
    """An MPI call in which its process was killed. A report counts it up to the end."""

    rank: int
    tid: int
    name: str
    begin: int
    end: int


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


def _rounded(values: list[float], factor: float, digits: int) -> list[float | None]:
    """A row gives the same value to all the bins that it covers, so few are distinct."""
    known = {v: float(f"{v * factor:.{digits}g}") for v in set(values) if math.isfinite(v * factor)}
    return [*map(known.get, values)]


def _series(recording: Recording, digest: Digest) -> Iterator[Content]:
    folders = [own._facts() for own in recording.ranks.values()]
    size = len(digest.bins[0]) // max(len(digest.series), 1)
    for index, (folder, place) in enumerate(digest.series):
        counts, doubts, *rates = (bins[index * size : (index + 1) * size] for bins in digest.bins)
        if place >= len(folders[folder].keys) or all(map(math.isnan, rates[0])):
            continue
        column = folders[folder].run["columns"][place]
        scale, unit = column["scale"] or 1, column["unit"] or ""
        rate_unit, factor = _RATE_UNITS.get(unit, (f"{unit}/s", 1.0))
        mean, low, high = (_rounded(values, scale * factor, 4) for values in rates)
        yield {
            "name": plain_text.printable(folders[folder].keys[place]),
            "unit": plain_text.printable(rate_unit),
            "counts": _rounded(counts, scale, 7),
            "doubts": _rounded(doubts, scale, 3),
            "mean": mean,
            "low": low,
            "high": high,
        }


def _row(bars: list[tuple[int, ...]], names: list[int]) -> Content:
    """In a form that compresses well. static/lanes.js undoes it."""
    ends = [0, *(bar[1] for bar in bars)]
    return {
        "gaps": [bar[0] - before for bar, before in zip(bars, ends, strict=False)],
        "lengths": [end - begin for begin, end, *_ in bars],
        "idle": [end - begin - busy for begin, end, busy, *_ in bars],
        "longest": [longest * (visits > 1) for _, _, _, longest, visits, _ in bars],
        "visits": [bar[4] for bar in bars],
        "names": names,
    }


def _titles(owners: list[tuple[int, ...]]) -> Iterator[str]:
    """Each with as much as it takes to tell it from the others."""
    threads_of_rank = Counter(rank for rank, _, _ in owners)
    has_processes = len({pid for _, pid, _ in owners}) > 1
    for rank, pid, tid in owners:
        thread = "main thread" if tid == pid else f"thread {tid}"
        if rank >= 0:
            yield f"rank {rank}" + f", thread {tid}" * (threads_of_rank[rank] > 1)
        else:
            yield f"process {pid}, " * has_processes + thread


def _lanes(
    kind: str, lanes: Lanes, labels: list[Label], names: Names, stuck: list[Stuck]
) -> Content:
    found, rest = [], iter(lanes.bars)
    last_calls = {(call.rank, call.tid): call for call in stuck}
    for first in range(0, len(lanes.rows), lanes.depth):
        rank, pid, tid, _ = lanes.rows[first]
        rows = []
        for *_, size in lanes.rows[first : first + lanes.depth]:
            bars = list(islice(rest, size))
            numbers = [names.number(labels[bar[5]].name) for bar in bars]
            if call := last_calls.get((rank, tid)):
                begin = max(call.begin, bars[-1][1] if bars else 0)
                end = max(begin, call.end)
                bars.append((begin, end, end - begin, end - begin, 1, 0))
                numbers.append(names.number(call.name))
            rows.append(_row(bars, numbers))
        while rows and not rows[-1]["names"]:
            rows.pop()
        if rows:
            found.append(((rank, pid, tid), rows))
    found.sort(key=lambda lane: (*lane[0][:2], lane[0][1] != lane[0][2], lane[0][2]))
    titles = _titles([owner for owner, _ in found])
    return {
        "kind": kind,
        "grain": lanes.grain_ns,
        "lanes": [{"title": t, "rows": rows} for t, (_, rows) in zip(titles, found, strict=True)],
    }


def _notes(recording: Recording, digest: Digest, axis: Axis) -> Iterator[str]:
    if axis.start_ns > axis.origin_ns:
        yield "The axis starts at the earliest row that was kept."
    if len(digest.series) == MOST_SERIES < len(recording.totals):
        yield f"Only the first {MOST_SERIES} events have rates here."
    if is_folded(recording):
        yield (
            "Only call trees were kept (--no-timeline), so calls and regions are not on the axis, "
            "and their figures are always of the whole run."
        )
    kinds = {
        "regions": digest.region_lanes,
        "calls": digest.call_lanes,
        "MPI calls": digest.mpi_lanes,
    }
    for kind, lanes in kinds.items():
        if lanes.left_out:
            yield (
                f"The {kind} of {plain_text.plural(lanes.left_out, 'more thread')} are in the "
                "figures, but are not drawn." + " --rank shows any one rank." * recording._is_launch
            )
        if lanes.is_too_deep:
            yield f"Only the outer {lanes.depth} levels of {kind} are drawn."


def is_folded(recording: Recording) -> bool:
    return any(p["run"]["probe"]["calls"]["is_folded"] for p in recording._sites.processes)


def timeline(
    recording: Recording, digest: Digest, axis: Axis, names: Names, stuck: list[Stuck]
) -> Content:
    return {
        "start": axis.start_ns - axis.origin_ns,
        "length": axis.length_ns,
        "bin": axis.step_ns << axis.bin_shift,
        "slice": digest.slice_ns,
        "ranks": len(recording.ranks),
        "series": list(_series(recording, digest)),
        "groups": [
            _lanes("regions", digest.region_lanes, digest.labels, names, []),
            _lanes("MPI", digest.mpi_lanes, digest.labels, names, stuck),
            _lanes("calls", digest.call_lanes, digest.labels, names, []),
        ],
        "stuck": [call._replace(name=plain_text.printable(call.name))._asdict() for call in stuck],
        "notes": list(_notes(recording, digest, axis)),
    }
