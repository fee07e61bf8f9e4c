"""A group that can never be on the PMU as a whole."""

import re
from contextlib import nullcontext

import pytest

from profiler import UnsupportedEventError, profiler

from .machine import LONG, MEDIUM, counters_held, estimate_of, exactly, instructions, stat_json

INSTRUCTIONS = "instructions:u"


def refusal(groups, folder):
    with pytest.raises(UnsupportedEventError) as caught:
        profiler(["touch", folder / "started"], groups).run()
    assert not (folder / "started").exists()
    return caught.value.args[0]


def suggested(message):
    assert "Split it" in message
    return [group.split(",") for group in re.findall(r"\{([^}]*)\}", message)]


def test_the_kernel_refuses_it_and_the_suggested_split_runs(loop, tmp_path):
    group = [INSTRUCTIONS] * 34
    message = refusal([["task-clock"], group], tmp_path)
    assert message.startswith("Group 2 is too large: its 34 hardware events")
    split = suggested(message)
    assert [name for part in split for name in part] == group
    assert profiler(loop(LONG), split).run()[-1] == [estimate_of(instructions(LONG))] * 34


def test_the_suggestion_can_be_pasted_into_the_command(loop, tmp_path):
    message = refusal([[INSTRUCTIONS] * 34], tmp_path)
    events = stat_json("-e", message.split()[-1], "--", *loop(LONG))["events"]
    assert [event["count"] for event in events.values()] == [estimate_of(instructions(LONG))] * 34


def test_a_split_too_long_to_spell_is_given_as_a_size(loop, tmp_path):
    message = refusal([[INSTRUCTIONS] * 200], tmp_path)
    size = int(re.search(r"at most (\d+) hardware events", message)[1])
    assert "{" not in message
    data = profiler(loop(1000), [[INSTRUCTIONS] * size]).run()
    assert data[-1] == [exactly(instructions(1000))] * size


# The guest has six general counters, and one that counts only cycles.
@pytest.mark.guest
@pytest.mark.parametrize(
    ("held", "group", "sizes"),
    [
        pytest.param(0, [INSTRUCTIONS] * 7, [6, 1], id="refused"),
        pytest.param(1, [INSTRUCTIONS] * 6, [5, 1], id="opens and never runs"),
        pytest.param(4, [INSTRUCTIONS] * 5, [2, 2, 1], id="most counters held"),
        pytest.param(1, [INSTRUCTIONS] * 12, [5, 5, 2], id="refused and a counter held"),
        pytest.param(0, ["cycles:u", *[INSTRUCTIONS] * 13], [7, 6, 1], id="with a fixed counter"),
        pytest.param(0, ["task-clock", *[INSTRUCTIONS] * 7], [7, 1], id="led by software"),
        pytest.param(1, ["task-clock", *[INSTRUCTIONS] * 6], [6, 1], id="software and held"),
        pytest.param(0, ["SYSTEMWIDE:instructions"] * 7, [6, 1], id="machine-wide, opens"),
        pytest.param(0, ["SYSTEMWIDE:instructions"] * 14, [6, 6, 2], id="machine-wide, refused"),
    ],
)
def test_each_part_of_the_split_fits_the_free_counters(
    programs, loop, tmp_path, held, group, sizes
):
    with counters_held(programs, held) if held else nullcontext():
        message = refusal([group], tmp_path)
        split = suggested(message)
        assert [len(part) for part in split] == sizes
        assert [name for part in split for name in part] == group
        assert ("nmi_watchdog=0" in message) == bool(held)
        data = profiler(loop(MEDIUM), split).run()
    assert None not in data[-1]
    assert data[-1][-1] == pytest.approx(instructions(MEDIUM), rel=0.05)


@pytest.mark.guest
@pytest.mark.parametrize("held", [0, 1])
def test_a_group_that_just_fits_is_exact(programs, loop, held):
    with counters_held(programs, held):
        data = profiler(loop(1000), [["cycles:u", *[INSTRUCTIONS] * (6 - held)]]).run()
    assert data[-1] == [2 * instructions(1000), *[instructions(1000)] * (6 - held)]


@pytest.mark.guest
@pytest.mark.parametrize("size", [2, 8])
def test_no_split_is_suggested_when_every_counter_is_held(programs, tmp_path, size):
    with counters_held(programs, 6):
        message = refusal([[INSTRUCTIONS] * size], tmp_path)
    assert "other programs hold every counter" in message
    assert "Split" not in message


@pytest.mark.guest
def test_a_lone_event_that_finds_no_counter_is_not_zero(programs, loop):
    with counters_held(programs, 6):
        data = profiler(loop(MEDIUM), [INSTRUCTIONS, "cycles:u"]).run()
    assert data.status[INSTRUCTIONS] == "not-counted"
    assert data.totals[INSTRUCTIONS] is None
