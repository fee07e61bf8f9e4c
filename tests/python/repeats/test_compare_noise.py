"""False alarms and power of a comparison, in seeded simulations."""

import random

import numpy
import pytest

from profiler import profiler
from profiler._repeats.changes import Changes
from profiler._repeats.comparison import FLOOR
from profiler._repeats.figures import EXACT, Figures
from profiler._repeats.keys import Keys
from profiler._repeats.series import Series
from profiler._repeats.significance import holm

pytestmark = pytest.mark.alone

TRIALS = 200


@pytest.fixture
def judge():
    """judge(a, b) takes the runs' seconds for each region, and returns the changes."""
    run = profiler(["true"], ["page-faults"]).run()

    def figures(keys, side):
        rows = keys.rows("region", [*map(str, range(len(side)))], ["seconds"])
        keys.describe(rows, "s", [0.0])
        made_up = Figures(keys)
        made_up.series = Series([run] * len(side[0]))
        made_up.status = numpy.full(len(side), EXACT)
        made_up._values = dict(enumerate(numpy.array(side, float).T))
        made_up._defaults = dict.fromkeys(made_up._values, numpy.empty(0))
        return made_up

    def changes(a, b, floor=FLOOR):
        keys = Keys()
        found = Changes(figures(keys, a), figures(keys, b), floor)
        return [found[row] for row in found.rows]

    return changes


def sides(chance, rows, noise, walk=0.0, factor=1.0):
    """Ten runs of A, and then ten of B. All rows drift together, and the first has the factor."""
    speeds = [1.0]
    while len(speeds) < 20:
        speeds.append(speeds[-1] + chance.gauss(0, walk))
    table = [[speed + chance.gauss(0, noise) for speed in speeds] for _ in range(rows)]
    table[0][10:] = [value * factor for value in table[0][10:]]
    return [row[:10] for row in table], [row[10:] for row in table]


def excludes_0(change):
    return change.interval[0] > 0 or change.interval[1] < 0


@pytest.mark.parametrize(
    ("rows", "noise", "walk", "floor"), [(30, 0.1, 0, 0), (5, 0.01, 0.02, 0.03), (1, 0.01, 0.02, 0)]
)
def test_equal_programs_rarely_differ_in_any_row(judge, rows, noise, walk, floor):
    chance = random.Random(rows)
    trials = [judge(*sides(chance, rows, noise, walk), floor=floor) for _ in range(TRIALS)]
    alarms = sum(any(change.verdict != "noise" for change in changes) for changes in trials)
    # Without a floor, drift that lay still within both sides now and then passes for a change.
    assert alarms <= (0.12 if walk and not floor else 0.05) * TRIALS
    assert sum(any(map(excludes_0, changes)) for changes in trials) > 0.5 * TRIALS


def test_a_busy_machine_whose_load_shifts_between_the_sides_rarely_alarms(judge):
    chance = random.Random(3)
    trials = (sides(chance, 1, 0.15, factor=chance.gauss(1, 0.08)) for _ in range(3 * TRIALS))
    assert sum(judge(*trial)[0].verdict != "noise" for trial in trials) <= 0.03 * 3 * TRIALS


@pytest.mark.parametrize(("factor", "verdict"), [(1.1, "higher"), (0.9, "lower")])
def test_a_tenth_is_found_among_rows_that_stay(judge, factor, verdict):
    chance = random.Random(2)
    trials = [judge(*sides(chance, 10, 0.015, factor=factor)) for _ in range(TRIALS)]
    assert sum(first.verdict == verdict for first, *_ in trials) >= 0.9 * TRIALS


def test_a_sure_difference_below_a_floor_is_noise(judge):
    a, b = [[1, 1.001] * 5, [1e-5] * 10], [[1.02, 1.021] * 5, [3e-5] * 10]
    assert [change.verdict for change in judge(a, b)] == ["noise", "noise"]
    assert [change.verdict for change in judge(a, b, floor=0.01)] == ["higher", "noise"]


def test_the_interval_is_welchs(judge):
    # The means differ by 3, with a variance of 1/3 + 8/6, at 6.757 degrees of freedom.
    (change,) = judge([[1, 2, 3]], [[1, 3, 5, 5, 7, 9]])
    assert change.interval == pytest.approx((3 - 3.075, 3 + 3.075), abs=0.002)


def test_holm_steps_down_and_stops_at_the_first_miss():
    assert holm([0.04, 0.012, 0.016, 0.03], 0.05) == {1, 2}


def test_holm_counts_the_tests_that_could_not_pass():
    assert holm([0.012, 0.016], 0.05, others=2) == {0, 1}
    assert holm([0.012, 0.016], 0.05, others=3) == set()
