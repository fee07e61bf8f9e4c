"""Student's t distribution, for any positive degrees of freedom."""

import math
from functools import lru_cache

_PRECISION = 1e-14


def _beta_series(a: float, b: float, x: float) -> float:
    """The hypergeometric series of the incomplete beta function (DLMF 8.17.8)."""
    whole = term = 1.0
    step = 0
    while term > whole * _PRECISION:
        term *= x * (a + b + step) / (a + 1 + step)
        whole, step = whole + term, step + 1
    return whole / a


def _log_beta(freedom: float) -> float:
    return math.lgamma(freedom / 2) + math.lgamma(0.5) - math.lgamma(freedom / 2 + 0.5)


def beyond(t: float, freedom: float) -> float:
    """The probability of a value further from 0 than `t`, on either side."""
    if not t * t:
        return 1.0
    a, x, rest = freedom / 2, freedom / (freedom + t * t), 1 / (1 + freedom / (t * t))
    if not x:
        return 0.0
    front = math.exp(a * math.log(x) + 0.5 * math.log(rest) - _log_beta(freedom))
    # Each series is quick on its own side, and the first keeps its precision in the far tail.
    if x < 0.5 or t * t > 16:
        return front * _beta_series(a, 0.5, x)
    return 1 - front * _beta_series(0.5, a, rest)


@lru_cache(maxsize=256)
def critical(freedom: float, level: float = 0.95) -> float:
    """The t that a share `level` of all values stays within."""
    t = 0.0
    # The tail is convex, so Newton's steps approach from below and never overshoot.
    while True:
        log_density = -(freedom + 1) / 2 * math.log1p(t * t / freedom) - _log_beta(freedom)
        step = (beyond(t, freedom) - 1 + level) * math.sqrt(freedom) / 2 / math.exp(log_density)
        t += step
        if step <= t * 1e-9:
            return t
