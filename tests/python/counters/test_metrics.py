"""Derived metrics, and one run for each group. tests/hardware has those that need a PMU."""

import csv
import json

import numpy
import pytest
from helpers import needs_no_pmu, perfloom

from profiler import ProfilerWarning, UnknownEventError, UnsupportedEventError, profiler
from profiler._counters.metrics import find_metrics
from profiler._counters.numpy_columns import Intervals

NAN = float("nan")


def column(generic, group=0, modes=7, flags=0, unit=None, cpu=0):
    return dict(name=generic, reason=None, **locals())


def test_utilisation_is_cpu_time_over_elapsed_time(workload):
    data = profiler(workload("spin", 50, "naps", 50), ["task-clock"]).run(0.005)
    assert data.metrics == {
        "cpu-utilisation": pytest.approx(data.totals["task-clock"] / 1e9 / data.seconds)
    }
    assert "CPUs used" in repr(data)


@pytest.mark.parametrize("reset", [False, True])
def test_row_metrics_weighted_by_time_give_the_total(workload, reset):
    data = profiler(workload("spin", 50, "naps", 50), ["task-clock"]).run(0.005, reset)
    by_row = data.row_metrics()["cpu-utilisation"]
    seconds = numpy.diff(data.times, prepend=0)
    assert (by_row * seconds).sum() == pytest.approx(data.totals["task-clock"] / 1e9)


@needs_no_pmu
def test_a_metric_with_a_missing_input_is_missing():
    with pytest.warns(ProfilerWarning):
        data = profiler(["sleep", "0.03"], ["task-clock", ["cycles", "instructions"]]).run(0.01)
    assert data.metrics["ipc"] is None
    assert data.metrics["ghz"] is None
    assert numpy.isnan(data.row_metrics()["ipc"]).all()
    assert data.row_coverage().tolist() == [[1, 0, 0]] * len(data)


def test_exact_counts_are_their_own_raw_values(workload):
    data = profiler(workload("pages", 1000), ["page-faults"]).run(0.001)
    assert data.raw == data
    assert data.raw.totals == data.totals
    assert data.coverage == {"page-faults": 1}


def test_inputs_are_paired_within_a_group_and_a_mode():
    columns = [
        column("cycles", group=0),
        column("cycles", group=1),
        column("instructions", group=1),
        column("branches", modes=1),
        column("branch-misses"),
        column("cache-references", flags=2),
        column("cache-misses"),
    ]
    assert [(m.name, m.inputs) for m in find_metrics(columns)] == [("ipc", [2, 1])]


def test_a_count_after_a_gap_is_spread_over_the_gap():
    (ipc,) = find_metrics([column("cycles"), column("instructions", group=1)])
    times, cycles = numpy.array([1.0, 2, 3, 4]), numpy.array([100, 100, 100, 0])
    instructions = numpy.array([50, NAN, 400, 0])
    intervals = Intervals({"ipc": ipc}, differences=True)
    batches = [slice(0, 2), slice(2, 4)]
    rows = [intervals.metrics(times[b], [cycles[b], instructions[b]])["ipc"] for b in batches]
    numpy.testing.assert_equal(numpy.concatenate(rows), [0.5, NAN, 2, NAN])


def test_the_command_adds_metrics_to_rows_on_request(workload):
    options = ["-e", "task-clock", "-I", "10", "--metrics", "--csv"]
    result = perfloom("stat", *options, *workload("spin", 50))
    before = 0
    for row in csv.DictReader(result.stderr.splitlines()):
        seconds, before = float(row["time"]) - before, float(row["time"])
        expected = int(row["task-clock"]) / 1e9 / seconds
        assert float(row["cpu-utilisation"]) == pytest.approx(expected)
    assert before > 0.05


def test_each_group_gets_a_run_of_its_own(tmp_path):
    command = ["sh", "-c", f"echo >> {tmp_path}/runs"]
    groups = [["context-switches:u"], ["task-clock", "page-faults"], ["minor-faults"]]
    with pytest.warns(ProfilerWarning, match="context-switches:u"):
        first, second = profiler(command, groups).run_per_group()
    assert first.columns == ["task-clock", "page-faults", "context-switches:u"]
    assert second.status == {"minor-faults": "exact"}
    assert (tmp_path / "runs").read_text() == "\n\n"


@pytest.mark.parametrize(
    ("last", "error"), [("page-fuults", UnknownEventError), ("cs:u", UnsupportedEventError)]
)
def test_a_bad_last_group_stops_the_first_run(tmp_path, last, error):
    with pytest.raises(error):
        profiler(["touch", tmp_path / "ran"], ["task-clock", last], strict=True).run_per_group()
    assert not (tmp_path / "ran").exists()


def test_the_command_makes_one_run_per_group(workload):
    result = perfloom("stat", "-e", "faults,task-clock", "--run-per-group", "--json", "false")
    runs = json.loads(result.stderr)
    assert [list(run["events"]) for run in runs] == [["faults"], ["task-clock"]]
    assert result.returncode == 1
