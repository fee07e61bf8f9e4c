"""Regions as a table in plain text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profiler import _native
from profiler._base import plain_text
from profiler._counters.counts import by_text, coverage_from
from profiler._probes.region_sums import Sums
from profiler._probes.regions import RegionCounts, problems_of
from profiler._probes.regions_table import SUFFIXES, wide
from profiler._tables import as_text
from profiler._tables.table import largest


def _grid(sums: Sums, rows: list[int]) -> plain_text.Grid:
    """A region with others inside it has a second line, without those."""
    table, figures = wide(sums).take(rows), ["seconds", *sums.events()]
    grid = as_text.grid(table.select("name", "calls", *figures))
    times = zip(table["seconds"], table["seconds.exclusive"], strict=True)
    outer = [row for row, (seconds, exclusive) in enumerate(times) if seconds != exclusive]
    exclusive = table.take(outer).select(*(f"{key}.exclusive" for key in figures))
    second_lines = dict(zip(outer, as_text.rows(exclusive), strict=True))
    lines = grid.rows[:1]
    for row, line in enumerate(grid.rows[1:]):
        lines.append(line)
        if row in second_lines:
            lines.append(["  exclusive", "", *second_lines[row]])
    return plain_text.Grid(lines, grid.sides)


def _listed(sums: Sums, rows: list[int]) -> str:
    return plain_text.listed([plain_text.short(sums.first_of("name", row)) for row in rows])


def _is_counted_twice(sums: Sums, row: int) -> bool:
    parts, members = sums.parts, sums.members(row)
    if len(members) == 1:
        return False
    threads = {
        (parts["rank"][part], parts["pid"][part], parts["tid"][part])
        for part in members
        if parts.events[number := parts["process"][part]]
        and not parts.processes[number]["run"]["probe"]["per_thread"]
    }
    return len({thread[:2] for thread in threads}) < len(threads)


def _examples(sums: Sums, rows: Sequence[int], totals: list[_native.TotalColumns]) -> list[int]:
    """The first of each set of rows that agree in all that their reasons and notes depend on."""
    columns = [
        map(sums.processes_of, rows),
        map(sums.was_left_open, rows),
        map(bool, map(sums.sum("is_clipped").__getitem__, rows)),
        map(bool, map(sums.sum("is_measured").__getitem__, rows)),
        *(map(total["status"].__getitem__, rows) for total in totals),
        *(map(bool, map(total["count"].__getitem__, rows)) for total in totals),
    ]
    examples: dict[tuple[object, ...], int] = {}
    for row, circumstances in zip(rows, zip(*columns, strict=True), strict=True):
        examples.setdefault(circumstances, row)
    return [*examples.values()]


def count_caveats(sums: Sums, rows: Sequence[int]) -> Iterator[str]:
    """Which counts are estimates, why some are missing, and what the others leave out."""
    totals = [sums.totals(event, share) for event in sums.events() for share in SUFFIXES]
    if not totals:
        return
    estimated = _native.STATUS_ESTIMATED
    coverage = [
        coverage_from(estimated, total["running_ns"][row], total["lost_ns"][row])
        for total in totals
        for row in rows
        if total["status"][row] == estimated
    ]
    if coverage:
        yield f"~ is an estimate, from as little as {min(coverage):.1%} of the time."
    examples = _examples(sums, rows, totals)
    texts = [
        *(RegionCounts(sums, row, share).reasons for row in examples for share in SUFFIXES),
        *(RegionCounts(sums, row).notes for row in examples),
    ]
    yield from dict.fromkeys(f"{names}: {text}" for each in texts for names, text in by_text(each))


def region_caveats(
    sums: Sums, rows: Sequence[int], processes: list[_native.ProcessRegions]
) -> Iterator[str]:
    yield from count_caveats(sums, rows)
    if found := [row for row in rows if sums.sum("unfinished")[row]]:
        yield (
            f"{_listed(sums, found)}: had not ended when the measurement or the thread did. The "
            "figures reach up to then, or if that time is unknown, to a region's last end."
        )
    if found := [row for row in rows if sums.sum("stray_ends")[row]]:
        yield (
            f"{_listed(sums, found)}: ended without a begin on the same thread. Those ends are "
            "ignored."
        )
    if strays := sum(process["stray_ends"] for process in processes):
        yield f"{plain_text.plural(strays, 'end')} came while no region was open."
    if found := [row for row in rows if _is_counted_twice(sums, row)]:
        yield (
            f"{_listed(sums, found)}: entered by several threads, each of which counted the whole "
            "process. Where they overlapped, events are counted more than once. The scope 'thread' "
            "keeps threads apart."
        )
    if any(process["starts_late"] for process in processes):
        yield "The earliest regions were rotated away, and are not in these figures."
    yield from problems_of(processes)


def region_blocks(
    sums: Sums, processes: list[_native.ProcessRegions], most: int | None = None
) -> list[plain_text.Block]:
    """The longest come first."""
    shown = largest(most, sums.sum("inclusive"))
    lines: list[plain_text.Block] = [_grid(sums, shown)] if shown else []
    if not shown and not any(process["problems"] for process in processes):
        lines.append("No region was entered.")
    if len(shown) < len(sums):
        lines.append(f"... and {plain_text.plural(len(sums) - len(shown), 'shorter region')}")
    return [*lines, *map(plain_text.wrap, region_caveats(sums, shown, processes))]
