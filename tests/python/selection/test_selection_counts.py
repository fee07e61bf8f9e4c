"""The counts of clipped regions, the tracer's cost, and rows at the edges of a span."""

import math
import pickle
from pathlib import Path

import numpy
import pytest
from builder.core import MS, PID, Probe, column, probing, write_rows
from builder.stacks import Entry, Hit, Task, write
from export_readers import Cube
from selecting import exporting
from streams import BEGIN, CALL, NOTE, REGION_END, RETURN, varints

from profiler import ArgumentError, load, region, regions
from profiler._recordings.part import select

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TIMES = numpy.arange(1, 101) * MS


@pytest.fixture
def counted():
    """Four entries of 10 ms begin at 10, 30, 50 and 70 ms, and count 100 faults each. Between them
    there are 1,000 more."""
    folder = write_rows(Path("run.loom"), TIMES, TIMES)
    probe = Probe(probing(), event=column("page-faults"))
    head, marks = 8 * probe.name("step"), []
    for ms in 10, 30, 50, 70:
        marks += [(ms * MS, head + BEGIN, 10 * MS, 0, 1000)]
        marks += [((ms + 10) * MS, head + REGION_END, 10 * MS, 0, 100)]
    probe.marks(marks, is_last=True)
    probe.write(folder)
    return load(folder).regions


@pytest.mark.parametrize(
    ("begin", "end", "faults", "status"),
    [
        (0.025, 0.065, 200, "exact"),
        (0.030, 0.040, 100, "exact"),
        (0.015, 0.065, 250, "estimated"),
        (0.012, 0.018, None, "not-counted"),
        (0.015, 0.035, None, "not-counted"),
    ],
)
def test_counts_are_exact_only_between_readings(counted, begin, end, faults, status):
    step = counted.select(begin=begin, end=end)["step"]
    assert step.totals == step.exclusive.totals == {"page-faults": faults}
    assert step.status == {"page-faults": status}
    if faults is None:
        assert "the selection begins or ends inside it" in step.reasons["page-faults"]


def test_a_region_is_selected_with_its_exact_counts(counted):
    step = counted.select(region="step")["step"]
    assert (step.calls, step.totals, step.status) == (
        4,
        {"page-faults": 400},
        {"page-faults": "exact"},
    )


def test_selections_narrow_each_other_also_after_pickling(counted):
    later = pickle.loads(pickle.dumps(counted.select(begin=0.025)))
    assert later.select(begin=0, end=0.065).select(region="step", process=PID)["step"].calls == 2


def test_cube_gets_no_count_that_is_unknown(counted, monkeypatch):
    exporting(monkeypatch, "--from", "25ms", "--to", "65ms")
    assert Cube().total("page-faults", "step") == 200
    exporting(monkeypatch, "--from", "15ms", "--to", "65ms")
    assert "page-faults" not in Cube().metrics


def test_the_tracers_cost_is_taken_out_in_proportion():
    folder = write_rows(Path("run.loom"), TIMES, TIMES, has_calls=True)
    probe = Probe(probing(calls=True))
    spent = 4 * MS
    note = 8 * 8 + NOTE  # Of the kind 0, with the name 1: time that the tracer spent.
    call = 8 * probe.name("work", "app.py", 1, 1) + CALL
    probe.marks([(10 * MS, call), (30 * MS, note, len(varints(spent)), spent), (30 * MS, RETURN)])
    probe.write(folder)
    calls = load(folder).calls
    assert (calls["work"].seconds, calls.overhead_seconds) == (0.016, 0.004)
    part = calls.select(end=0.015)
    assert (part["work"].seconds, part.overhead_seconds) == (0.004, 0.001)


def test_only_the_rows_that_waited_for_the_pmu_are_estimates():
    waiting = numpy.maximum(TIMES - 60 * MS, 0) // 2
    counts = (TIMES - waiting) // 1000
    whole = load(write_rows(Path("run.loom"), TIMES, counts, waiting=waiting))
    early, late = select(whole, end=0.0505), select(whole, begin=0.0705, end=0.0905)
    assert (early.totals, early.status) == ({"events": 50_000}, {"events": "exact"})
    assert (late.totals, late.status) == ({"events": 20_000}, {"events": "estimated"})
    assert math.isclose(late.coverage["events"], 0.5)


def test_what_was_rotated_away_is_in_no_span():
    whole = load(write_rows(Path("run.loom"), TIMES[49:], TIMES[49:] // MS, rotated=True))
    assert whole.totals == {"events": 100}
    reaching_back = select(whole, begin=0.020, end=0.0605)
    assert (reaching_back.totals, reaching_back.seconds) == ({"events": 10}, 0.010)
    assert reaching_back.rotated
    later = select(whole, begin=0.0605)
    assert (later.totals, later.rotated) == ({"events": 40}, False)


def test_saved_rows_are_selected_like_recorded_ones():
    load(write_rows(Path("run.loom"), TIMES, TIMES // MS)).samples.save("saved.loom")
    part = select(load("saved.loom"), begin=0.0105, end=0.0205)
    assert (part.totals, part.status, part.seconds) == ({"events": 10}, {"events": "exact"}, 0.01)


def test_regions_without_a_recording_have_no_times():
    with regions(["page-faults"]) as result, region("step"):
        pass
    with pytest.raises(ArgumentError, match="Give regions\\(\\) an output"):
        result.select(begin=0)


def test_threads_go_by_the_names_that_their_samples_have():
    worker = Task(tid=PID + 1, name="worker")
    entries = [Entry("read", 1, 2), Entry("solve", 1, 3, worker)]
    found = load(write(Path("run.loom"), [Hit(2, "run", task=worker)], regions=entries)).regions
    assert list(found.select(thread="worker")) == ["solve"]
