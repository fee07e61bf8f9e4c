"""One figure over several runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from profiler._repeats.student_t import critical

if TYPE_CHECKING:
    from profiler._counters.counts import Status

#: Over several runs, a figure has the first of these statuses that any of them has.
PRECEDENCE: tuple[Status, ...] = "estimated", "exact", "not-counted", "unsupported"

_FEWEST_FOR_OUTLIERS = 5
# 3.5 standard deviations, if the values were normal.
_OUTLYING_MADS = 3.5 * 1.4826
_OUTLYING_SHARE = 0.05
_OUTLYING_COUNT = 5


def _median(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


class Statistic:
    """A figure that needs more values than there are is None.

    `values` has one for each run: None if it was not counted there, or if the run is left out.
    """

    # A comparison may be asked for two for each figure of each function.
    __slots__ = ("deviation", "mean", "runs", "status", "unit", "values")

    def __init__(
        self, values: Sequence[float | None], unit: str = "", status: Status = "exact"
    ) -> None:
        self.values = list(values)
        self.unit = unit
        known = self._known
        #: "estimated" if any of the values is.
        self.status: Status = status if known or status == "unsupported" else "not-counted"
        #: How many values stand behind the figures.
        self.runs = len(known)
        self.mean: float | None = float(known[0]) if known else None
        #: The sample standard deviation.
        self.deviation: float | None = None
        if len(known) > 1:
            is_constant = min(known) == max(known)
            self.mean = mean = float(known[0]) if is_constant else math.fsum(known) / len(known)
            squares = math.fsum((value - mean) ** 2 for value in known)
            self.deviation = math.sqrt(squares / (len(known) - 1))

    @property
    def minimum(self) -> float | None:
        return min(self._known, default=None)

    @property
    def maximum(self) -> float | None:
        return max(self._known, default=None)

    @property
    def _known(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def median(self) -> float | None:
        return _median(self._known) if self._known else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The mean's 95% confidence interval, by Student's t."""
        if self.mean is None or self.deviation is None:
            return None
        reach = critical(self.runs - 1) * self.deviation / math.sqrt(self.runs)
        return self.mean - reach, self.mean + reach

    @property
    def outliers(self) -> list[int]:
        """The indexes of the values that lie far from the median. They count in all figures."""
        if self.runs < _FEWEST_FOR_OUTLIERS:
            return []
        middle = _median(self._known)
        # Where most values are equal, any other one would be infinitely many deviations away.
        reach = max(
            _OUTLYING_MADS * _median(abs(value - middle) for value in self._known),
            _OUTLYING_SHARE * abs(middle),
            _OUTLYING_COUNT if all(isinstance(value, int) for value in self._known) else 0,
        )
        return [i for i, v in enumerate(self.values) if v is not None and abs(v - middle) > reach]

    def __repr__(self) -> str:
        figures = ("mean", "deviation", "runs", "unit", "status")
        return f"Statistic({', '.join(f'{name}={getattr(self, name)!r}' for name in figures)})"


def worst(statuses: Iterable[Status]) -> Status:
    """Of a figure over several runs. Those that did not count it have no value in it."""
    return min(statuses, key=PRECEDENCE.index, default="not-counted")


Statistic.__module__ = "profiler"
