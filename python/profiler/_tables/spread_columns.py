"""The columns that say how a figure differs between ranks."""

from __future__ import annotations

from collections.abc import Iterable

from profiler._base.spread import Spread
from profiler._tables import kinds
from profiler._tables.table import Column, Values


def spread_columns(
    spreads: Iterable[Spread | None], kind: kinds.Kind = kinds.SECONDS
) -> dict[Column, Values]:
    """For `Table.with_columns`. `kind` is that of the figure."""
    each = list(spreads)
    columns = (
        Column("minimum", kind),
        Column("mean", kind),
        Column("maximum", kind),
        Column("max_rank", kinds.ID, title="on rank"),
        Column("imbalance", kinds.SHARE),
    )
    return {c: [spread and getattr(spread, c.key) for spread in each] for c in columns}
