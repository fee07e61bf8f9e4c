"""The table of a measurement's events, with the total of each."""

from __future__ import annotations

from profiler._counters.counts import Counts
from profiler._tables import kinds
from profiler._tables.table import Column, Table

_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "K"))


def _rate(rate: float) -> str:
    size, prefix = next((pair for pair in _PREFIXES if rate >= pair[0]), (1.0, ""))
    return f"{rate / size:.3f} {prefix}/s"


RATE = kinds.Kind("rate", _rate, "float64", missing="")


def totals_table(counts: Counts) -> Table:
    totals, seconds, notes = counts.totals, counts.seconds, counts.notes | counts.reasons
    return Table(
        {
            Column("event", kinds.CATEGORY): [*totals],
            Column("count", kinds.VALUE, status="status"): [*totals.values()],
            Column("unit", kinds.CATEGORY): [*counts.units.values()],
            Column("rate", RATE, title="per second"): [
                count / seconds if count is not None and seconds else None
                for count in totals.values()
            ],
            Column("status", kinds.STATUS): [*counts.status.values()],
            Column("coverage", kinds.SHARE, title="counted"): [*counts.coverage.values()],
            Column("note", kinds.TEXT): [*map(notes.get, totals)],
        }
    )
