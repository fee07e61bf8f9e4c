"""The table of regions, or of traced functions, which every output takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from profiler import _native
from profiler._base.spread import Spread, spread_of
from profiler._counters.counts import STATUS_NAMES, coverage_from, value_from
from profiler._probes.region_sums import Sums
from profiler._probes.regions import seconds_from
from profiler._tables import kinds
from profiler._tables.table import Column, Mapped, Table, Values

if TYPE_CHECKING:
    from profiler._probes.region_sums import Share

#: What each share adds to the key of a column.
SUFFIXES: dict[Share, str] = {"inclusive": "", "exclusive": ".exclusive"}


def splits(sums: Sums, per_thread: bool, per_rank: bool) -> list[str]:
    """What tells the rows of one name apart."""
    if not per_thread:
        return ["rank"] if per_rank else []
    # Two hosts may have the same pid.
    is_launch = any(process.get("is_of_launch") for process in sums.parts.processes)
    return ["rank", "pid", "tid"] if per_rank or is_launch else ["pid", "tid"]


def _names(whole: Sums, rows: Sums) -> Sequence[str]:
    """The name of the row of `whole` that each of `rows` was split from."""
    names = whole.unique_names()
    if rows is whole:
        return names
    by_part = {part: name for row, name in enumerate(names) for part in whole.members(row)}
    return [by_part[rows.members(row)[0]] for row in range(len(rows))]


def _first(sums: Sums, key: str) -> Mapped:
    return Mapped(partial(sums.first_of, key), range(len(sums)))


def _seconds(sums: Sums, share: Share) -> Mapped:
    return Mapped(seconds_from, sums.sum(share), sums.sum("is_measured"))


def _of_totals(
    sums: Sums, event: str, share: Share, function: Callable[..., Any], *fields: str
) -> Values:
    def values() -> Mapped:
        totals: Any = sums.totals(event, share)
        return Mapped(function, *(totals[field] for field in fields))

    return values


def _event_columns(sums: Sums, events: dict[str, _native.Column]) -> dict[Column, Values]:
    values: dict[Column, Values] = {}
    statuses: dict[Column, Values] = {}
    for share, suffix in SUFFIXES.items():
        for event, native in events.items():
            status = Column(f"{event}{suffix}.status", kinds.STATUS)
            value = Column(event + suffix, kinds.VALUE, native["unit"] or "", status=status.key)
            scaled = partial(value_from, native["scale"])
            values[value] = _of_totals(sums, event, share, scaled, "status", "count")
            statuses[status] = _of_totals(sums, event, share, STATUS_NAMES.__getitem__, "status")
    coverages = {
        Column(f"{event}.coverage", kinds.SHARE): _of_totals(
            sums, event, "inclusive", coverage_from, "status", "running_ns", "lost_ns"
        )
        for event in events
    }
    return values | statuses | coverages


def wide(whole: Sums, by: Sequence[str] = ()) -> Table:
    """A row for each name, and each value of `by`: some of "rank", "pid" and "tid".

    Functions that share a name differ in the first column. The column "name" has the plain one, and
    is rendered only if it is selected.
    """
    sums, noun = whole.split(*by), whole.parts.noun
    columns: dict[Column, Values] = {
        Column("name", kinds.NAME, title=noun): _first(sums, "name"),
        Column(noun, kinds.NAME): partial(_names, whole, sums),
    }
    columns |= {Column(key, kinds.ID): partial(sums.first, key) for key in by}
    if noun == "function":
        columns[Column("file", kinds.TEXT)] = Mapped(lambda file: file or "", _first(sums, "file"))
        columns[Column("line", kinds.ID)] = _first(sums, "line")
    for key in "calls", "unfinished":
        columns[Column(key, kinds.COUNT)] = partial(sums.sum, key)
    for share, suffix in SUFFIXES.items():
        columns[Column(f"seconds{suffix}", kinds.SECONDS)] = partial(_seconds, sums, share)
    columns |= _event_columns(sums, sums.events())
    return Table(columns).without("name")


def rank_spreads(
    sums: Sums, rows: Iterable[int], ranks: Iterable[int], share: Share
) -> Iterator[Spread | None]:
    """Of the seconds of each row. A rank that never entered it has spent 0 s in it."""
    zeros: dict[int, float | None] = dict.fromkeys(ranks, 0.0)
    for row in rows:
        parts = sums.only(row).split("rank")
        yield spread_of(zeros | dict(zip(parts.first("rank"), _seconds(parts, share), strict=True)))


def for_files(sums: Sums, per_thread: bool, per_rank: bool) -> Table:
    """As CSV, JSON and HDF5 have it. Without functions, those have no columns for their places."""
    table = wide(sums, splits(sums, per_thread, per_rank))
    return table if len(table) else table.without("file", "line")


_TIDY = [
    Column("event", kinds.CATEGORY),
    Column("value", kinds.VALUE),
    Column("exclusive", kinds.VALUE),
    Column("unit", kinds.CATEGORY),
    Column("status", kinds.STATUS),
    Column("exclusive_status", kinds.STATUS),
    Column("coverage", kinds.SHARE),
]


def _observations(table: Table, events: list[str], row: int) -> Iterator[tuple[Any, ...]]:
    """The elapsed time is one of the events, so that a result without any has rows too."""
    seconds = table["seconds"][row]
    status, coverage = ("not-counted", 0) if seconds is None else ("exact", 1)
    yield "seconds", seconds, table["seconds.exclusive"][row], "s", status, status, coverage
    for event in events:
        value, exclusive, *trust = (
            table[event + suffix][row]
            for suffix in ("", ".exclusive", ".status", ".exclusive.status", ".coverage")
        )
        yield event, value, exclusive, table.column(event).unit, *trust


def tidy(sums: Sums, per_thread: bool) -> Table:
    """A row for each name, rank and event."""
    table = wide(sums, ["rank", "pid", "tid"] if per_thread else ["rank"])
    keys = table.keys()[: table.keys().index("seconds")]
    if sums.parts.noun == "function":
        places = {Column("file", kinds.TEXT): "file", Column("line", kinds.LINE): "line"}
        table = table.with_columns(
            {column: [value or None for value in table[key]] for column, key in places.items()}
        )
    events, starts = [*sums.events()], table.select(*keys)
    rows = (
        (*start, *observation)
        for row, start in enumerate(starts.rows())
        for observation in _observations(table, events, row)
    )
    return Table.of_rows([*starts.columns, *_TIDY], rows)
