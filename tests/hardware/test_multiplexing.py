"""More groups than counters."""

from itertools import pairwise

import pytest

from profiler import profiler

from .machine import CROWD, IN_GUEST, LONG, MEDIUM, estimate_of, exactly, instructions

# Less than a turn, and out of step with the turns, so that rows cut them at every point.
SHORT_PERIOD = 0.0023


@pytest.mark.parametrize("period", [None, 0.1, SHORT_PERIOD, 0.0011])
def test_a_long_run_is_estimated_closely(loop, period):
    data = profiler(loop(LONG), CROWD).run(period)
    print(f"worst error {max(abs(v / instructions(LONG) - 1) for v in data[-1]):.3%}")
    assert set(data.status.values()) == {"estimated"}
    assert data[-1] == [estimate_of(instructions(LONG))] * len(data.columns)
    assert all(0 < share < 1 for share in data.coverage.values())
    if IN_GUEST:
        assert sum(data.coverage.values()) == pytest.approx(6, rel=0.01)  # its counters


def test_groups_without_a_turn_in_a_very_short_run_are_not_counted(loop):
    data = profiler(loop(1), CROWD).run()
    absent = [key for key, status in data.status.items() if status == "not-counted"]
    assert 0 < len(absent) < len(data.columns)
    assert [key for key, total in data.totals.items() if total is None] == absent
    assert data[-1] == list(data.totals.values())
    assert list(data.reasons) == absent
    for key in absent:
        assert data.coverage[key] == 0
        assert "never got a turn" in data.reasons[key]
        assert "one run per group" in data.reasons[key]


def test_an_interval_without_a_turn_is_none_and_the_others_sum_to_the_total(loop):
    data = profiler(loop(LONG), CROWD).run(SHORT_PERIOD, reset_on_sample=True)
    for column, total in zip(zip(*data, strict=True), data.totals.values(), strict=True):
        assert None in column
        assert sum(value for value in column if value is not None) == total
        assert total == estimate_of(instructions(LONG))


def test_estimates_never_decrease_and_members_share_their_turns(loop):
    data = profiler(loop(2 * MEDIUM), CROWD).run(SHORT_PERIOD)
    assert data[-1] == list(data.totals.values())
    columns = list(zip(*data, strict=True))
    for leader, member in zip(columns[::2], columns[1::2], strict=True):
        assert [value is None for value in leader] == [value is None for value in member]
        counted = [value for value in leader if value is not None]
        assert 1 < len(counted) < len(leader)
        assert all(earlier <= later for earlier, later in pairwise(counted))
        assert member[-1] == exactly(leader[-1])


@pytest.mark.guest
def test_ticks_in_step_with_the_turns_starve_no_group(loop):
    # The kernel changes turns every 4 ms, and only if the target is on the CPU at that moment.
    perf = profiler(loop(500_000), CROWD)
    assert [run for run in range(25) if None in perf.run(0.001)[-1]] == []


def test_software_events_beside_a_crowd_stay_exact(loop):
    data = profiler(loop(MEDIUM), [*CROWD, ["page-faults"], ["task-clock"]]).run(0.01)
    assert data.status["instructions:u"] == "estimated"
    assert data.status["page-faults"] == data.status["task-clock"] == "exact"
    assert None not in [row[-1] for row in data]


def test_raw_counts_and_coverage_are_those_behind_the_estimate(loop):
    data = profiler(loop(LONG), CROWD).run(0.02, reset_on_sample=True)
    raw, coverage = data.raw, data.row_coverage()
    assert raw.columns == data.columns
    assert coverage.shape == (len(data), len(data.columns)) == raw.to_numpy().shape
    assert coverage.min() == 0 < coverage.max() <= 1
    assert ((coverage[:-1] == 0) == [[value is None for value in row] for row in data[:-1]]).all()
    for index, key in enumerate(data.totals):
        assert sum(row[index] or 0 for row in raw) == raw.totals[key] < data.totals[key]
        assert raw.totals[key] == estimate_of(data.coverage[key] * instructions(LONG))


def test_one_run_per_group_estimates_nothing(loop):
    results = profiler(loop(1000), CROWD).run_per_group()
    assert [data.columns for data in results] == CROWD
    for data in results:
        assert set(data.status.values()) == {"exact"}
        assert data[-1] == [exactly(instructions(1000))] * 2
