"""Means, intervals and outliers, against published values and by simulation."""

import math
import random

import pytest

from profiler import Statistic
from profiler._repeats.student_t import beyond, critical

# Two-sided, at 95%, 99% and 99.8%, as the usual tables print them.
T_TABLE = {
    1: (12.706, 63.657, 318.309),
    2: (4.303, 9.925, 22.327),
    4: (2.776, 4.604, 7.173),
    9: (2.262, 3.250, 4.297),
    30: (2.042, 2.750, 3.385),
    100: (1.984, 2.626, 3.174),
    1e6: (1.960, 2.576, 3.090),
}


@pytest.mark.parametrize("freedom", T_TABLE)
def test_t_quantiles_are_those_of_the_tables(freedom):
    found = [critical(freedom, level) for level in (0.95, 0.99, 0.998)]
    assert found == pytest.approx(T_TABLE[freedom], abs=0.0006)


@pytest.mark.parametrize("t", [1e-9, 0.3, 1, 3.9, 4.1, 50, 1e4])
def test_the_tails_agree_with_their_closed_forms(t):
    root = math.sqrt(2 + t * t)
    assert beyond(t, 1) == pytest.approx(2 / math.pi * math.atan(1 / t), rel=1e-9)
    assert beyond(-t, 2) == pytest.approx(2 / (root * (root + t)), rel=1e-9)


def test_the_figures_of_known_values():
    figure = Statistic([2, 4, None, 4, 4, 5, 5, 7, 9])
    assert (figure.runs, figure.mean, figure.median) == (8, 5, 4.5)
    assert (figure.minimum, figure.maximum) == (2, 9)
    assert figure.deviation == pytest.approx(math.sqrt(32 / 7))
    assert figure.interval == pytest.approx((3.2125, 6.7875), abs=1e-4)


def test_too_few_values_give_none_and_never_zero():
    one, none = Statistic([7, None]), Statistic([None, None])
    assert (one.mean, one.deviation, one.interval) == (7, None, None)
    assert (none.mean, none.median, none.minimum, none.status) == (None, None, None, "not-counted")


def test_95_of_100_intervals_hold_the_true_mean():
    chance = random.Random(1)
    intervals = [Statistic([chance.gauss(10, 2) for _ in range(4)]).interval for _ in range(4000)]
    assert 0.94 < sum(low < 10 < high for low, high in intervals) / 4000 < 0.96


def test_outliers_do_not_hide_each_other_and_stay_in_the_mean():
    figure = Statistic([100, 101, None, 99, 300, 100, 102, 310])
    assert figure.outliers == [4, 7]
    assert figure.mean == pytest.approx(1112 / 7)


@pytest.mark.parametrize("values", [[1000] * 6 + [1020], [1, 1, 1, 1, 3], [1.0, 1.0, 1.0, 9.0]])
def test_a_trifle_among_equal_values_or_one_of_few_is_no_outlier(values):
    assert Statistic(values).outliers == []
