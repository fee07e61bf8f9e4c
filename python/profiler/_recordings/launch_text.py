"""How the ranks of a recording differ, in plain text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from profiler._base import plain_text
from profiler._base.spread import SPREAD_HEADINGS, seconds, spread_cells, spread_of
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._probes.regions import Region
from profiler._recordings.recording import Recording

_MOST_ABSENT = 1024


def _count(value: float) -> str:
    return plain_text.number(round(value) if value >= 1000 or value == round(value) else value)


def _totals_table(recording: Recording) -> plain_text.Grid:
    elapsed = spread_of({rank: own.seconds or None for rank, own in recording.ranks.items()})
    rows = [["", "total", *SPREAD_HEADINGS], ["elapsed (s)", "", *spread_cells(elapsed)]]
    units, status, spread = recording.units, recording.status, recording.spread
    for key, total in recording.totals.items():
        cell = status[key] if total is None else "~" * (status[key] == "estimated") + _count(total)
        rows.append([plain_text.heading(key, units[key]), cell, *spread_cells(spread[key], _count)])
    return plain_text.Grid(rows, "<>>>>>>")


def _endings(recording: Recording) -> dict[str, Sequence[int]]:
    """The rarest first."""
    present: dict[str, list[int]] = {}
    for rank, own in recording.ranks.items():
        present.setdefault(summary_text.ending(own), []).append(rank)
    endings: dict[str, Sequence[int]] = {"absent": recording.absent_ranks, **present}
    return {how: endings[how] for how in sorted(endings, key=lambda how: len(endings[how]))}


def _ranks_table(recording: Recording, chosen: Iterable[int]) -> plain_text.Grid:
    units, ranks = recording.units, recording.ranks
    rows = [
        ["rank", "host", "seconds", *(plain_text.heading(*pair) for pair in units.items()), "end"]
    ]
    for rank in sorted(chosen):
        if own := ranks.get(rank):
            totals = own.totals
            counts = ("-" if (v := totals.get(key)) is None else _count(v) for key in units)
            cells = [
                plain_text.printable(own.host),
                seconds(own.seconds or None),
                *counts,
                summary_text.ending(own),
            ]
        else:
            cells = [*["-"] * (2 + len(units)), "absent"]
        rows.append([str(rank), *cells])
    return plain_text.Grid(rows, "><>" + ">" * len(units) + "<")


def rank_blocks(
    recording: Recording, most: int | None = plain_text.MOST_SHOWN
) -> list[plain_text.Block]:
    endings = _endings(recording)
    count = sum(map(len, endings.values()))
    # A row for each of a crowd of absent ranks would say no more than their range does.
    shown = [
        rank
        for how, ranks in endings.items()
        for rank in islice(ranks, most or (_MOST_ABSENT if how == "absent" else None))
    ][:most]
    others = len({(*own.command,) for own in recording.ranks.values() if own.command}) - 1
    also = f" and {plain_text.plural(others, 'other command')}" * (others > 0)
    title = f"{summary_text.subject(recording)}{also}: {plain_text.plural(count, 'rank')}"
    lines: list[plain_text.Block] = [
        title + summary_text.ticks(recording),
        "",
        _totals_table(recording),
        "",
    ]
    lines.append(_ranks_table(recording, shown))
    notes = [f"{names}: {text}" for names, text in by_text(summary_text.estimates(recording))]
    if hidden := count - len(shown):
        lines.append(f"... and {plain_text.plural(hidden, 'more rank')}")
        notes += [
            f"{plain_text.named_ranks(ranks)}: {how}" for how, ranks in endings.items() if ranks
        ]
    notes += filter(None, [", ".join(summary_text.metrics(recording).values())])
    problems = recording.problems[: len(recording.problems) - len(recording.regions.problems)]
    return [
        *lines,
        *map(plain_text.wrap, notes),
        *summary_text.caveats(recording),
        *map(plain_text.wrap, problems[:most]),
    ]


def describe_spread(
    regions: Mapping[str, Region], ranks: Iterable[int], kind: str, most: int | None
) -> str:
    """A rank that never entered one has spent 0 s in it. For functions, it is their own time."""
    is_own = kind == "function"

    def time_of(region: Region) -> float | None:
        return (region.exclusive if is_own else region).seconds

    zeros: dict[int, float | None] = dict.fromkeys(ranks, 0.0)
    rows = [[f"{kind}, {'own ' * is_own}seconds across ranks", *SPREAD_HEADINGS]]
    for region in sorted(regions.values(), key=lambda region: -(time_of(region) or 0))[:most]:
        times = zeros | {rank: time_of(part) for rank, part in region.per_rank.items()}
        rows.append([plain_text.short(region.name), *spread_cells(spread_of(times))])
    return "\n".join(plain_text.align(rows, "<>>>>>"))
