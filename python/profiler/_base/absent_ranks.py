"""The ranks that left nothing. A header may claim millions, so they are kept as ranges."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import chain, islice, pairwise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

#: Beyond so many, they are not spelled out one by one.
MOST_LISTED = 1 << 16


class Absent(Sequence[int]):
    """Those below `size` that are not `present`, in order. It equals the list of them."""

    def __init__(self, size: int, present: Iterable[int]) -> None:
        edges = [-1, *sorted(rank for rank in present if rank < size), size]
        self.ranges = [range(low + 1, high) for low, high in pairwise(edges) if high - low > 1]

    def __len__(self) -> int:
        return sum(map(len, self.ranges))

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.ranges)

    def __contains__(self, rank: object) -> bool:
        return isinstance(rank, int) and any(rank in span for span in self.ranges)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        for span in self.ranges:
            if place < len(span):
                break
            place -= len(span)
        return span[place]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Absent):
            return self.ranges == other.ranges
        if not isinstance(other, list) or len(self) != len(other):
            return False
        return all(map(operator.eq, self, other))

    def __hash__(self) -> int:
        return hash((*self.ranges,))

    def __repr__(self) -> str:
        return f"<{len(self):,} ranks: {', '.join(map(repr, self.ranges))}>"

    def tables(self) -> dict[str, list[Any]]:
        """For an export."""
        return {
            "absent_ranks": [*islice(self, MOST_LISTED)],
            "absent_ranges": [[span[0], span[-1]] for span in self.ranges],
        }
