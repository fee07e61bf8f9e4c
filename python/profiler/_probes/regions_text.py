"""Regions as a table in plain text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from profiler import _native
from profiler._base import plain_text
from profiler._counters.counts import by_text
from profiler._probes.regions import Region, RegionCounts, problems_of


def cells(counts: RegionCounts) -> list[str]:
    status = counts.status
    values = (
        status[key]
        if value is None
        else "~" * (status[key] == "estimated") + plain_text.number(value)
        for key, value in counts.totals.items()
    )
    return ["-" if counts.seconds is None else f"{counts.seconds:,.6f}", *values]


def _table(regions: list[Region]) -> plain_text.Grid:
    units = regions[0].units
    rows = [["region", "calls", "seconds", *(plain_text.heading(*pair) for pair in units.items())]]
    for region in regions:
        rows.append([plain_text.short(region.name), f"{region.calls:,}", *cells(region)])
        if region.exclusive.seconds != region.seconds:
            rows.append(["  exclusive", "", *cells(region.exclusive)])
    width = len(rows[0])
    return plain_text.Grid([(row + [""] * width)[:width] for row in rows], "<" + ">" * (width - 1))


def _listed(names: list[str]) -> str:
    return plain_text.listed([*map(plain_text.short, names)])


def _is_counted_twice(region: Region) -> bool:
    threads = {
        (process.get("rank"), process["run"]["pid"], part["tid"])
        for process, part in region._parts
        if not process["run"]["probe"]["per_thread"]
    }
    return len({thread[:2] for thread in threads}) < len(threads) and bool(region.columns)


def count_caveats(regions: Sequence[Region]) -> Iterator[str]:
    """Which counts are estimates, why some are missing, and what the others leave out."""
    shares = [share for region in regions for share in (region, region.exclusive)]
    coverage = [
        share.coverage[key]
        for share in shares
        for key, status in share.status.items()
        if status == "estimated"
    ]
    if coverage:
        yield f"~ is an estimate, from as little as {min(coverage):.1%} of the time."
    texts = [
        *(by_text(share.reasons) for share in shares),
        *(by_text(region.notes) for region in regions),
    ]
    yield from dict.fromkeys(f"{names}: {text}" for pairs in texts for names, text in pairs)


def region_caveats(regions: list[Region], processes: list[_native.ProcessRegions]) -> Iterator[str]:
    yield from count_caveats(regions)
    if names := [region.name for region in regions if region.unfinished]:
        yield (
            f"{_listed(names)}: had not ended when the measurement or the thread did. The figures "
            "reach up to then, or if that time is unknown, to a region's last end."
        )
    if names := [r.name for r in regions if any(part["stray_ends"] for _, part in r._parts)]:
        yield f"{_listed(names)}: ended without a begin on the same thread. Those ends are ignored."
    if strays := sum(process["stray_ends"] for process in processes):
        yield f"{plain_text.plural(strays, 'end')} came while no region was open."
    if names := [region.name for region in regions if _is_counted_twice(region)]:
        yield (
            f"{_listed(names)}: entered by several threads, each of which counted the whole "
            "process. Where they overlapped, events are counted more than once. The scope 'thread' "
            "keeps threads apart."
        )
    if any(process["starts_late"] for process in processes):
        yield "The earliest regions were rotated away, and are not in these figures."
    yield from problems_of(processes)


def region_blocks(
    regions: Mapping[str, Region], processes: list[_native.ProcessRegions], most: int | None = None
) -> list[plain_text.Block]:
    """The longest come first."""
    ordered = sorted(regions.values(), key=lambda region: -(region.seconds or 0))
    shown = ordered[:most]
    lines: list[plain_text.Block] = [_table(shown)] if shown else []
    if not shown and not any(process["problems"] for process in processes):
        lines.append("No region was entered.")
    if len(shown) < len(ordered):
        lines.append(f"... and {plain_text.plural(len(ordered) - len(shown), 'shorter region')}")
    return [*lines, *map(plain_text.wrap, region_caveats(shown, processes))]
