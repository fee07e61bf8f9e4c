"""Counts that fit the PMU, against a loop of known length."""

import shutil
import subprocess
from itertools import pairwise

import pytest

from profiler import profiler

from .machine import IN_GUEST, MEDIUM, exactly, instructions

PAST_32_BITS = 45_000_000


@pytest.mark.parametrize("rounds", [1, 1000, 1_000_000, PAST_32_BITS])
def test_instructions_are_those_of_the_loop_and_nothing_else(loop, rounds):
    data = profiler(loop(rounds), ["instructions:u"]).run()
    assert data.returncode == 0
    assert data.totals == {"instructions:u": exactly(instructions(rounds))}
    assert data.status == {"instructions:u": "exact"}
    assert data.coverage == {"instructions:u": 1.0}


@pytest.mark.parametrize("rounds", [1, PAST_32_BITS])
def test_perf_stat_agrees(loop, rounds):
    if not shutil.which("perf") or subprocess.run(["perf", "version"]).returncode:
        pytest.skip("perf is not installed for this kernel")
    command = ["perf", "stat", "-x,", "-e", "instructions:u", *loop(rounds)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    # A hybrid CPU gets a line for each kind of core, and each is scaled up to the whole run.
    lines = [line.split(",") for line in report.splitlines() if line[:1].isdigit()]
    if len(lines) != 1:
        pytest.skip(f"perf gave no single count: {report}")
    assert profiler(loop(rounds), ["instructions:u"]).run()[-1] == [exactly(int(lines[0][0]))]


def test_rows_never_decrease_and_end_at_the_total_past_32_bits(loop):
    data = profiler(loop(PAST_32_BITS), [["instructions:u", "cycles:u"]]).run(0.002)
    assert len(data) > 10
    for earlier, later in pairwise(data):
        assert earlier[0] <= later[0]
        assert earlier[1] <= later[1]
    assert data[-1] == list(data.totals.values())
    assert data[-1][0] == exactly(instructions(PAST_32_BITS))
    assert data[-1][0] > 2**32 > data[len(data) // 2][0] > 0


def test_differences_sum_to_the_total(loop):
    data = profiler(loop(MEDIUM), ["instructions:u"]).run(0.001, reset_on_sample=True)
    assert len(data) > 10
    assert sum(row[0] for row in data) == data.totals["instructions:u"]
    assert data.totals["instructions:u"] == exactly(instructions(MEDIUM))


def test_a_stream_ends_at_the_total(loop):
    counts = [row[0] for row in profiler(loop(MEDIUM), ["instructions:u"]).stream(0.005)]
    assert len(counts) > 5
    assert counts == sorted(counts)
    assert counts[-1] == exactly(instructions(MEDIUM))


@pytest.mark.parametrize(
    "group",
    [
        ["instructions:u", "cycles:u", "page-faults", "instructions:u"],
        ["cycles:u", "page-faults", "instructions:u", "instructions:u"],
        ["page-faults", "instructions:u", "instructions:u", "cycles:u"],
    ],
    ids=lambda group: f"led by {group[0]}",
)
def test_members_are_read_together_and_in_the_order_given(loop, group):
    first, second = (i for i, name in enumerate(group) if name == "instructions:u")
    data = profiler(loop(MEDIUM), [group]).run(0.002)
    assert data.columns == group
    assert set(data.status.values()) == {"exact"}
    assert len(data) > 10
    for row in data:
        assert row[second] == exactly(row[first])
        if IN_GUEST:
            assert row[group.index("cycles:u")] == 2 * row[first]
    assert data[-1][first] == exactly(instructions(MEDIUM))
    assert 0 < data[-1][group.index("page-faults")] < 20


@pytest.mark.parametrize("kind", ["threads", "children"])
def test_threads_and_children_are_counted(programs, kind):
    def count(rounds):
        data = profiler([programs / "workers", kind, "4", f"{rounds:012}"], ["instructions:u"]).run(
            0.002
        )
        assert data.returncode == 0
        assert data.tolist() == sorted(data)
        return data[-1][0]

    # What the C library does to start and join them varies with the order in which they run.
    expected = pytest.approx(4 * 100 * MEDIUM, abs=2000, rel=0 if IN_GUEST else 1e-4)
    assert count(MEDIUM + 1) - count(1) == expected


def test_user_and_kernel_mode_add_up(loop):
    perf = profiler(loop(MEDIUM), [["instructions", "instructions:u", "instructions:kh"]])
    if profiler(loop(1), ["instructions"]).run().user_only:
        pytest.skip("this user may not count kernel mode")
    both, user, kernel = perf.run()[-1]
    assert user == exactly(instructions(MEDIUM))
    assert kernel > 1000
    assert both == exactly(user + kernel)


def test_an_interval_in_which_the_target_slept_is_a_true_zero():
    data = profiler(["/bin/sleep", "0.3"], ["instructions:u"]).run(0.01, reset_on_sample=True)
    assert data.status == {"instructions:u": "exact"}
    assert data.totals["instructions:u"] > 0
    assert None not in [row[0] for row in data]
    assert data[len(data) // 2] == [0]
