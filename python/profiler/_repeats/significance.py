"""Tells a difference from noise. docs/compare.md describes the method."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from profiler._repeats.statistic import Statistic
from profiler._repeats.student_t import beyond, critical

#: How often a comparison of equals may report a change in any of its rows.
FALSE_ALARMS = 0.05


def _variance(side: Statistic) -> float:
    return (side.deviation or 0) ** 2


def _welch(a: Statistic, b: Statistic) -> tuple[float, float]:
    """The variance of the difference of the means, and its degrees of freedom."""
    of_a, of_b = _variance(a) / a.runs, _variance(b) / b.runs
    if not (whole := of_a + of_b):
        return 0, a.runs + b.runs - 2
    return whole, 1 / ((of_a / whole) ** 2 / (a.runs - 1) + (of_b / whole) ** 2 / (b.runs - 1))


def reach(a: Statistic, b: Statistic) -> float:
    """Half the width of Welch's 95% interval for the difference."""
    variance, freedom = _welch(a, b)
    return critical(freedom) * math.sqrt(variance) if variance else 0


def _slow_variance(side: Statistic) -> float:
    """The part of the variance that neighbouring runs share. It is 0 on average without drift."""
    known = (value for value in side.values if value is not None)
    steps = [(after - before) ** 2 for before, after in pairwise(known)]
    return _variance(side) - math.fsum(steps) / len(steps) / 2


def chance(a: Statistic, b: Statistic, excess: float, grain: float = 0) -> float:
    """Of a difference that passes the floor by `excess`, if the true one lies within the floor.

    Values that come in steps of `grain` may agree by luck, and are never surer than one step.
    """
    variance, freedom = _welch(a, b)
    # More runs don't average drift away. In a random walk, the means of two adjacent stretches
    # differ with four times the variance that is seen within one.
    variance += 2 * max(_slow_variance(a) + _slow_variance(b), 0)
    # So few runs may hide their drift, and what scatters runs also shifts whole stretches of them.
    scatter = sum(_variance(side) / side.runs ** (2 / 3) for side in (a, b))
    variance = max(variance, scatter, grain**2 * (1 / a.runs + 1 / b.runs))
    return beyond(excess / math.sqrt(variance), freedom) if variance else 0


def chance_of_samples(variance: float, excess: float) -> float:
    """Likewise for one run on each side, where only the error of sampling is known."""
    return math.erfc(excess / math.sqrt(2 * variance)) if variance else 1


def holm(chances: Sequence[float], risk: float, others: int = 0) -> set[int]:
    """The indexes that are no noise. With a probability of at most `risk`, any of them is.

    There are also `others` tests, whose chance is 1.
    """
    found: set[int] = set()
    for index in sorted(range(len(chances)), key=chances.__getitem__):
        if chances[index] * (len(chances) + others - len(found)) > risk:
            break
        found.add(index)
    return found
