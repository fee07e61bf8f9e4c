"""Every figure that repeats have: of the whole run, and of regions and functions."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from profiler._base import progress
from profiler._probes.calls import Calls
from profiler._probes.regions import Regions, sums_of
from profiler._recordings.recording import Recording
from profiler._repeats.rank_counts import ranks_in
from profiler._repeats.repeats import Repeats, Run
from profiler._repeats.statistic import Statistic, worst

if TYPE_CHECKING:
    from profiler._counters.counts import Status

    Reading = tuple["Key", float | None, str, Status]


class Key(NamedTuple):
    #: "time", "event", "region", "function" or "sampled".
    kind: str
    name: str
    #: "seconds", "count", "seconds.exclusive", "calls", an event's name, "own" or "total".
    figure: str


ELAPSED = Key("time", "elapsed", "seconds")


def _of_regions(kind: str, regions: Regions | Calls) -> Iterator[Reading]:
    has_events = bool(sums_of(regions).events())
    for key, region in regions.items():
        name = region.name or key
        if kind == "function":
            yield Key(kind, name, "seconds.exclusive"), region.exclusive.seconds, "s", "exact"
        yield Key(kind, name, "seconds"), region.seconds, "s", "exact"
        yield Key(kind, name, "calls"), region.calls, "", "exact"
        if not has_events:
            continue
        units, status = region.units, region.status
        for event, total in region.totals.items():
            yield Key(kind, name, event), total, units[event], status[event]


def condense(run: Recording) -> None:
    """Keeps only the figures of its functions, so that many runs fit into memory."""
    flat: list[object] = []
    for key, *rest in _of_regions("function", run.calls):
        flat += sys.intern(key.name), key.figure, *rest
    run._condensed, run._calls = flat, None
    for site in run._sites.sites:
        site.forget_functions()


def _of_functions(run: Recording) -> Iterator[Reading]:
    if run._condensed is None:
        return _of_regions("function", run.calls)
    fives = zip(*[iter(run._condensed)] * 5, strict=True)
    return (
        (Key("function", name, figure), v, unit, status) for name, figure, v, unit, status in fives
    )


def _readings(run: Run) -> Iterator[Reading]:
    if isinstance(run, Recording):
        yield from _of_regions("region", run.regions)
        yield from _of_functions(run)
    if stacks := run.stacks:
        unit = run._facts().run["stacks"]["unit"] or ""
        for function in stacks.values():
            name = function.name
            yield Key("sampled", name, "own"), function._sum["own_weight"], unit, "estimated"
            yield Key("sampled", name, "total"), function._sum["total_weight"], unit, "estimated"


def _absent(run: Run, kind: str) -> int | None:
    """What never ran has 0 of everything, if the run would have shown it."""
    if kind == "sampled":
        return 0 if run._facts().has_stacks and not run._facts().problems else None
    if not isinstance(run, Recording) or run.regions.problems:
        return None
    return 0 if kind == "region" or run._has_calls or run.mpi else None


def never_seen(repeats: Repeats, kind: str) -> list[float | None]:
    return repeats._each(lambda run: _absent(run, kind))


def per_rank(figures: dict[Key, Statistic], repeats: Repeats) -> dict[Key, Statistic]:
    """Means over the ranks, in place of sums."""
    counts = [ranks_in(run) or 1 for run in repeats.runs]

    def divided(figure: Statistic) -> Statistic:
        values = (v if v is None else v / n for v, n in zip(figure.values, counts, strict=True))
        return Statistic([*values], figure.unit, figure.status)

    return {key: figure if key == ELAPSED else divided(figure) for key, figure in figures.items()}


def figures_of(repeats: Repeats) -> dict[Key, Statistic]:
    """Sampled functions have weights and not shares, which would move with the other functions.

    Functions that share a name are added up, since the lines that tell them apart move with edits.
    """
    blanks = {kind: never_seen(repeats, kind) for kind in ("region", "function", "sampled")}
    found: dict[Key, list[float | None]] = {}
    units: dict[str, str] = {}
    statuses: dict[Key, Status] = {}
    for index, run in progress.each("Adding up runs", repeats._used.items()):
        seen: set[Key] = set()
        for key, value, unit, status in _readings(run):
            if (values := found.get(key)) is None:
                values = found[key] = blanks[key.kind].copy()
                units[key.figure], statuses[key] = unit, status
            elif statuses[key] != status:
                statuses[key] = worst([statuses[key], status])
            before = values[index] if key in seen else 0
            values[index] = None if value is None or before is None else before + value
            seen.add(key)
        if isinstance(run, Recording):
            run._source = None  # Otherwise the samples of all runs would stay in memory.
    figures = {ELAPSED: repeats.seconds}
    figures |= {Key("event", name, "count"): total for name, total in repeats.totals.items()}
    for key, status in statuses.items():
        values = found.pop(key)
        is_counted = status in ("exact", "estimated")
        unit = units[key.figure]
        figures[key] = Statistic(values if is_counted else [None] * len(values), unit, status)
    return figures
