"""A report's weighted paths, divided as --by says."""

import argparse
import heapq
import math
from collections.abc import Iterator

from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._probes.folders import are_folded
from profiler._probes.selected_folders import narrowed
from profiler._probes.selection import FOLDED, Selection, region_names, seconds_text
from profiler._recordings.recording import Recording, state_of
from profiler._stacks import hotspots_text
from profiler._stacks.function_table import function_table, joined, percent
from profiler._stacks.paths import Paths
from profiler._stacks.traced import TracedCalls

_MOST_IN_A_PART = 5
_MOST_PARTS = 25
_MOST_SPANS = 10_000

Part = tuple[str, Paths]


def _by_task(paths: Paths, what: str) -> Iterator[Part]:
    """Hosts may use the same ids, so the rank is part of a thread's or a process's identity."""
    if what == "rank":
        yield from ((f"rank {rank}", part) for (rank,), part in paths.split("rank").items())
        return
    has_ranks = len({task.rank for task in paths.profile.tasks[1:]}) > 1
    is_thread = what == "thread"
    for (rank, number), part in paths.split("rank", "tid" if is_thread else "pid").items():
        latest = part.tasks()[-1]
        name = latest.name if is_thread else latest.process_name
        label = f"{what} {number} ({name})" if name else f"{what} {number}"
        yield f"{label} of rank {rank}" if has_ranks else label, part


def _by_region(recording: Recording, paths: Paths, most: int | None) -> tuple[list[Part], int]:
    """Also returns how many there are. Calls are read anew for each, so only for the longest."""
    profile = paths.profile
    if not isinstance(profile, TracedCalls):
        names = region_names(profile.folders)
        return [(f"region {name}", paths.only(name)) for name in names], len(names)
    names = region_names(profile.folders.unselected())
    seconds = {name: region.seconds or 0 for name, region in recording.regions.items()}
    longest = heapq.nlargest(most or len(names), names, key=lambda name: seconds.get(name, 0))
    found = [
        (f"region {n}", Paths(TracedCalls(narrowed(profile.folders, region=n)))) for n in longest
    ]
    return found, len(names)


def _round_step(seconds: float) -> float:
    """One that makes about ten spans."""
    power = 10.0 ** math.floor(math.log10(max(seconds, 1e-5) / 10))
    return next((power * n for n in (1, 2, 5) if power * n * 12 >= seconds), power * 10)


def _span_starts(first_ns: int, last_ns: int, base_ns: int, step: float | None) -> range:
    """Of those that hold the time from the first to the last. They are counted from `base_ns`."""
    step_ns = max(round(min(step or _round_step((last_ns - first_ns) / 1e9), 1e9) * 1e9), 1)
    starts = range(first_ns - (first_ns - base_ns) % step_ns, last_ns + 1, step_ns)
    if (count := (last_ns - starts.start) // step_ns + 1) > _MOST_SPANS:
        raise ArgumentError(
            f"That makes {count:,} spans of time, and the limit is {_MOST_SPANS:,}. Give --by a "
            "longer duration, or select less time with --from and --to."
        )
    return starts


def _by_time(recording: Recording, paths: Paths, step: float | None) -> Iterator[Part]:
    state, profile = state_of(recording), paths.profile
    selection, origin_ns = state.selection or Selection(), state.folders.origin_ns
    is_traced = isinstance(profile, TracedCalls)
    if is_traced and are_folded(state.folders.processes):
        raise ArgumentError(FOLDED)
    if not paths.extent["tasks"]:
        return
    base_ns, first_ns = max(origin_ns, selection.begin_ns), paths.extent["first_ns"]
    if is_traced:
        first_ns = min(base_ns, first_ns)  # A path has the time of its last call.
    starts = _span_starts(first_ns, paths.extent["last_ns"], base_ns, step)
    if is_traced:
        # The first may start before the clock did, and is what comes before the others.
        paths = Paths(TracedCalls(state.folders, starts[1:] or range(0)))
    for start_ns in starts:
        end_ns = min(start_ns + starts.step, selection.end_ns)
        if end_ns > paths.extent["first_ns"]:
            start, end = (seconds_text((ns - origin_ns) / 1e9) for ns in (start_ns, end_ns))
            yield f"{start} to {end} s", paths.only((max(start_ns, 0), end_ns))


def _shown(
    recording: Recording, paths: Paths, by: str | float, limit: int | None
) -> tuple[list[Part], int]:
    """Also returns how many there are."""
    if by == "time" or isinstance(by, float):
        spans = [*_by_time(recording, paths, by if isinstance(by, float) else None)]
        return spans, len(spans)
    most = None if limit == 0 else max(limit or 0, _MOST_PARTS)
    if by == "region":
        found, count = _by_region(recording, paths, most)
    else:
        found = [*_by_task(paths, by)]
        count = len(found)
    return sorted(found, key=lambda part: -part[1].weight)[:most], count


def parts(recording: Recording, paths: Paths, arguments: argparse.Namespace) -> Iterator[str]:
    """Their tables have the same columns."""
    shown, count = _shown(recording, paths, arguments.by, arguments.limit)
    most = _MOST_IN_A_PART if arguments.limit is None else arguments.limit or None
    tables = [function_table(part, part.hottest(most, arguments.sort)) for _, part in shown]
    every = joined(paths, tables)
    lines = iter(hotspots_text.grid(every, paths.profile.weight).lines() if len(every) else ())
    heading = next(lines, "")
    for (label, part), table in zip(shown, tables, strict=True):
        share = percent(paths.share(part.weight))
        title = plain_text.wrap(f"{label}: {share}, {hotspots_text.size(part)}")
        rows = [next(lines) for _ in range(len(table))]
        yield "\n".join([title, heading, *rows]) if rows else title
    if len(shown) < count:
        yield f"... and {count - len(shown):,} more. To see all, give -n 0."
