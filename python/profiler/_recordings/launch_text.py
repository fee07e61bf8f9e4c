"""How the ranks of a recording differ, in plain text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice

from profiler._base import plain_text
from profiler._base.spread import spread_of
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._counters.totals_table import totals_table
from profiler._probes.calls import Calls
from profiler._probes.regions import Regions, sums_of
from profiler._probes.regions_table import rank_spreads, wide
from profiler._recordings.recording import Recording, state_of
from profiler._tables import as_text, kinds
from profiler._tables.spread_columns import spread_columns
from profiler._tables.table import Column, Mapped, Table

_MOST_ABSENT = 1024


def _count(value: float) -> str:
    return plain_text.number(round(value) if value >= 1000 or value == round(value) else value)


_VALUE = kinds.VALUE._replace(show=_count)


def _totals_grid(recording: Recording) -> plain_text.Grid:
    totals = totals_table(recording)
    names = Mapped(plain_text.heading, totals["event"], totals["unit"])
    table = totals.with_columns({Column("event", kinds.TEXT, title=""): names})
    table = table.select("event", Column("count", _VALUE, title="total", status="status"))
    grid = as_text.grid(table.with_columns(spread_columns(recording.spread.values(), _VALUE)))
    elapsed = spread_of({rank: own.seconds or None for rank, own in recording.ranks.items()})
    (cells,) = as_text.rows(Table(spread_columns([elapsed])))
    grid.rows.insert(1, ["elapsed (s)", "", *cells])
    return grid


def ranks_by_ending(recording: Recording) -> dict[str, Sequence[int]]:
    """The rarest first."""
    present: dict[str, list[int]] = {}
    for rank, own in recording.ranks.items():
        present.setdefault(summary_text.ending(own), []).append(rank)
    endings: dict[str, Sequence[int]] = {"absent": recording.absent_ranks, **present}
    return {how: endings[how] for how in sorted(endings, key=lambda how: len(endings[how]))}


def _ranks_table(recording: Recording, chosen: Iterable[int]) -> Table:
    units, ranks = recording.units, recording.ranks
    columns = [
        Column("rank", kinds.ID),
        Column("host", kinds.TEXT._replace(missing="-")),
        Column("seconds", kinds.SECONDS),
        *(Column(key, _VALUE, unit) for key, unit in units.items()),
        Column("end", kinds.TEXT),
    ]

    def row(rank: int) -> list[object]:
        if (own := ranks.get(rank)) is None:
            return [rank, None, None, *(None for _ in units), "absent"]
        counts = map(own.totals.get, units)
        return [rank, own.host, own.seconds or None, *counts, summary_text.ending(own)]

    return Table.of_rows(columns, map(row, sorted(chosen)))


def rank_blocks(
    recording: Recording, most: int | None = plain_text.MOST_SHOWN
) -> list[plain_text.Block]:
    endings = ranks_by_ending(recording)
    count = sum(map(len, endings.values()))
    # A row for each of a crowd of absent ranks would say no more than their range does.
    shown = [
        rank
        for how, ranks in endings.items()
        for rank in islice(ranks, most or (_MOST_ABSENT if how == "absent" else None))
    ][:most]
    others = len({(*own.command,) for own in recording.ranks.values() if own.command}) - 1
    also = f" and {plain_text.plural(others, 'other command')}" if others > 0 else ""
    title = f"{summary_text.subject(recording)}{also}: {plain_text.plural(count, 'rank')}"
    lines: list[plain_text.Block] = [
        title + summary_text.ticks(recording),
        "",
        _totals_grid(recording),
        "",
        as_text.grid(_ranks_table(recording, shown)),
    ]
    notes = [f"{names}: {text}" for names, text in by_text(summary_text.estimates(recording))]
    if hidden := count - len(shown):
        lines.append(f"... and {plain_text.plural(hidden, 'more rank')}")
        notes += [
            f"{plain_text.named_ranks(ranks)}: {how}" for how, ranks in endings.items() if ranks
        ]
    if span := state_of(recording).facts.span:
        rows = plain_text.plural(span["rows"], "row")
        notes.append(f"The totals are of the {rows} in the span, which cover each rank's seconds.")
    notes += filter(None, [", ".join(summary_text.metrics(recording).values())])
    problems = recording.problems[: len(recording.problems) - len(recording.regions.problems)]
    return [
        *lines,
        *map(plain_text.wrap, notes),
        *summary_text.caveats(recording),
        *map(plain_text.wrap, problems[:most]),
    ]


def describe_spread(
    regions: Regions | Calls, ranks: Iterable[int], noun: str, most: int | None
) -> str:
    """For functions, it is of their own time."""
    sums = sums_of(regions)
    table = wide(sums)
    is_own = noun == "function"
    shown = table.largest(most, "seconds.exclusive" if is_own else "seconds")
    spreads = rank_spreads(sums, shown, ranks, "exclusive" if is_own else "inclusive")
    title = f"{noun}, {'own seconds' if is_own else 'seconds'} across ranks"
    names = table.take(shown).select(Column("name", kinds.NAME, title=title))
    return "\n".join(as_text.grid(names.with_columns(spread_columns(spreads))).lines())
