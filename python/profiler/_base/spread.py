"""How one figure differs between ranks."""

from __future__ import annotations

from collections.abc import Mapping


class Spread:
    """Over the ranks that have the figure. `imbalance` is `maximum / mean - 1`, so 0 is even."""

    def __init__(self, values: Mapping[int, float]) -> None:
        self.ranks = len(values)
        self.min_rank = min(values, key=values.__getitem__)
        self.max_rank = max(values, key=values.__getitem__)
        self.minimum, self.maximum = values[self.min_rank], values[self.max_rank]
        self.mean = sum(values.values()) / len(values)
        is_even = self.mean <= 0 or self.minimum == self.maximum
        self.imbalance = 0.0 if is_even else self.maximum / self.mean - 1

    def __repr__(self) -> str:
        figures = ("minimum", "mean", "maximum", "imbalance")
        return f"Spread({', '.join(f'{name}={getattr(self, name):g}' for name in figures)})"


def spread_of(values: Mapping[int, float | None]) -> Spread | None:
    """None if no rank has a value."""
    known = {rank: value for rank, value in values.items() if value is not None}
    return Spread(known) if known else None


Spread.__module__ = "profiler"
