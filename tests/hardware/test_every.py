"""A row at every Nth cycle."""

import json
import sys
from itertools import pairwise

import pytest

from profiler import profiler

from .machine import (
    CORE_PMUS,
    IN_GUEST,
    MEDIUM,
    counters_held,
    exactly,
    instructions,
    ordinary_user,
    perfloom,
    setting,
)

STEP = 10_000_000
EVERY = ("cycles:u", STEP)
EVENTS = [["cycles:u", "instructions:u"]]

# A sample is taken when the interrupt arrives, which on a real CPU is a little after the overflow.
SKID = 200 if IN_GUEST else STEP // 10

needs_samples = pytest.mark.skipif(len(CORE_PMUS) > 1, reason="a hybrid CPU is polled instead")

_RUN_FIRST = """
import os, sys
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
os.execv(sys.argv[1], sys.argv[1:])
"""


def assert_a_row_for_each_step(data):
    *rows, final = data
    assert final == list(data.totals.values())
    assert len(rows) + data.missed == final[0] // STEP > 5
    assert all(earlier[0] < later[0] for earlier, later in pairwise(rows))
    assert list(data.times) == sorted(data.times)


@needs_samples
def test_one_thread_gets_a_row_at_each_multiple(loop):
    data = profiler(loop(MEDIUM), EVENTS).run(every=EVERY)
    assert_a_row_for_each_step(data)
    assert (data.missed, data.lost, data.throttled, data.notes) == (0, 0, False, {})
    assert data[-1][1] == exactly(instructions(MEDIUM))
    for number, (cycles, retired) in enumerate(data[:-1], 1):
        assert 0 <= cycles - number * STEP <= SKID
        if IN_GUEST:
            assert cycles == 2 * retired


@needs_samples
@pytest.mark.parametrize("kind", ["threads", "children"])
def test_rows_count_all_workers_together(programs, kind):
    data = profiler([programs / "workers", kind, "4", str(MEDIUM // 4)], EVENTS).run(every=EVERY)
    assert_a_row_for_each_step(data)
    assert set(data.status.values()) == {"exact"}
    assert data[-1][1] == pytest.approx(100 * MEDIUM, rel=0.005)
    assert "started a thread or a child" in data.notes["cycles:u"]
    if IN_GUEST:
        assert data.missed == 0
        assert [cycles // STEP for cycles, _ in data[:-1]] == list(range(1, len(data)))


@pytest.mark.guest
def test_an_ordinary_user_gets_the_same_rows(loop):
    with ordinary_user(paranoid=2):
        data = profiler(loop(MEDIUM), EVENTS).run(every=EVERY)
    assert_a_row_for_each_step(data)
    assert all(cycles % STEP <= SKID for cycles, _ in data[:-1])


@pytest.mark.guest
@pytest.mark.parametrize("others", [2, 3, 6])
def test_events_that_fit_the_pmu_stay_exact(loop, others):
    data = profiler(loop(MEDIUM), [["cycles:u", *["instructions:u"] * others]]).run(every=EVERY)
    assert set(data.status.values()) == {"exact"}
    assert data[-1] == [2 * instructions(MEDIUM), *[instructions(MEDIUM)] * others]
    assert_a_row_for_each_step(data)


@pytest.mark.guest
def test_rows_come_when_groups_take_turns_on_the_free_counters(programs, loop):
    groups = [["cycles:u"], ["instructions:u"] * 3, ["instructions:u"] * 3]
    with counters_held(programs, 1):
        data = profiler(loop(MEDIUM), groups).run(every=EVERY)
    assert None not in data[-1]
    assert len(data) > 10


@pytest.mark.guest
def test_throttling_is_reported_and_the_totals_stay_exact(loop):
    with setting("perf_event_max_sample_rate", 1000):
        data = profiler(loop(MEDIUM), EVENTS).run(every=("cycles:u", 100_000))
    assert data.throttled
    assert "throttled" in data.notes["cycles:u"]
    assert data[-1] == [2 * instructions(MEDIUM), instructions(MEDIUM)]
    assert data.missed > 0
    assert len(data) - 1 + data.missed == data[-1][0] // 100_000


@pytest.mark.guest
def test_samples_that_found_the_ring_full_are_reported(loop):
    # At real-time priority, the target keeps the guest's only CPU from the sampler.
    command = [sys.executable, "-S", "-c", _RUN_FIRST, *loop(2 * MEDIUM)]
    data = profiler(command, EVENTS).run(every=("cycles:u", 20_000))
    assert not data.throttled
    assert 0 < data.lost <= data.missed
    assert len(data) - 1 + data.missed == data[-1][0] // 20_000


@needs_samples
def test_the_command_writes_the_rows(loop):
    options = ["-e", "{cycles:u,instructions:u}", "--every", f"cycles:u={STEP}", "--json", "-o-"]
    report = json.loads(perfloom("stat", *options, "--", *loop(MEDIUM)).stdout)
    *steps, remainder = (row[1] for row in report["rows"])
    assert len(steps) > 5
    assert steps == [pytest.approx(STEP, abs=SKID)] * len(steps)
    assert sum(steps) + remainder == report["events"]["cycles:u"]["count"]
    assert (report["lost"], report["throttled"]) == (0, False)
