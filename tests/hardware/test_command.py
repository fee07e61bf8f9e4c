"""The perfloom command on a machine with a PMU."""

import csv
import re
import sys

import pytest

from profiler import load

from .machine import (
    IN_GUEST,
    MEDIUM,
    estimate_of,
    exactly,
    instructions,
    ordinary_user,
    perfloom,
    stat_json,
)

CROWD = ",".join(["{instructions:u,instructions:u}"] * 17)


def count_of(name, report):
    return int(re.search(rf"([\d,]+) +{name}\b", report)[1].replace(",", ""))


def test_stat_counts_cycles_and_instructions_by_default(loop):
    result = perfloom("stat", "--", *loop(MEDIUM))
    assert (result.returncode, result.stdout) == (0, "")
    assert count_of("instructions", result.stderr) == estimate_of(instructions(MEDIUM))
    assert count_of("cycles", result.stderr) > 0
    if IN_GUEST:
        assert count_of("cycles", result.stderr) == 2 * count_of("instructions", result.stderr)
        assert "unsupported" not in result.stderr


def test_stat_writes_intervals_that_sum_to_the_total(loop):
    options = ["-e", "instructions:u", "-I", "10ms", "--csv", "-o", "-"]
    rows = list(csv.DictReader(perfloom("stat", *options, "--", *loop(MEDIUM)).stdout.splitlines()))
    assert len(rows) > 5
    assert sum(int(row["instructions:u"]) for row in rows) == exactly(instructions(MEDIUM))


def test_stat_marks_estimates_and_groups_without_a_turn(loop):
    assert "estimated, counted" in perfloom("stat", "-e", CROWD, "--", *loop(MEDIUM)).stderr
    events = stat_json("-e", CROWD, "--", *loop(1))["events"].values()
    absent = [event for event in events if event["status"] == "not-counted"]
    assert absent
    assert all(event["count"] is None and "turn" in event["note"] for event in absent)


def test_stat_with_one_run_per_group_estimates_nothing(loop):
    result = perfloom("stat", "--run-per-group", "-e", CROWD, "--", *loop(1000))
    assert result.returncode == 0
    counts = re.findall(r"([\d,]+) +instructions:u", result.stderr)
    assert [int(count.replace(",", "")) for count in counts] == [exactly(instructions(1000))] * 34
    assert "estimated" not in result.stderr


@pytest.mark.guest
def test_a_traced_program_without_regions_leaves_the_pmu_to_the_rows(tmp_path):
    four = "{" + ",".join(["instructions:u"] * 4) + "}"
    code = "from profiler import _native; _native.tracer_join(''); (lambda: sum(range(10**6)))()"
    options = ["-e", four, "--calls", "-o", str(tmp_path / "run")]
    assert perfloom("record", *options, "--", sys.executable, "-c", code).returncode == 0
    recording = load(tmp_path / "run")
    assert recording.calls["__main__:<lambda>"].calls == 1
    assert set(recording.status.values()) == {"exact"}


def test_list_shows_hardware_events():
    result = perfloom("list")
    assert result.returncode == 0
    names = re.findall(r"^  (\S+)  ", result.stdout, re.MULTILINE)
    assert {"cycles", "instructions"} <= set(names)
    if IN_GUEST:
        assert {"INST_RETIRED", "armv8_pmuv3/inst_retired/"} <= set(names)
        assert "branch-misses" not in names


def test_doctor_finds_the_pmu():
    result = perfloom("doctor")
    assert result.returncode == 0
    assert re.search(r"^yes +Hardware counters", result.stdout, re.MULTILINE)


@pytest.mark.guest
def test_doctor_tells_an_ordinary_user_what_to_change():
    with ordinary_user(paranoid=3):
        result = perfloom("doctor")
    assert result.returncode == 1
    assert re.search(r"^no +Hardware counters", result.stdout, re.MULTILINE)
    assert "kernel.perf_event_paranoid=1" in result.stdout
    assert "no hardware PMU" not in " ".join(result.stdout.split())
