"""perf.repeat(), and the Repeats that it returns."""

import os
import pickle
import signal
from array import array
from pathlib import Path

import numpy
import pytest
from builder.ranks import Rank
from helpers import FAULT_NOISE, needs_no_pmu
from repeat_helpers import in_turn

from profiler import ArgumentError, ProfilerWarning, Repeats, _native, load, load_repeats, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FAULTS = "page-faults"
NAN = float("nan")


def test_the_figures_are_of_the_runs_after_the_warm_up(workload):
    pages = [9000, 1000, 2000, 3000]
    command = in_turn(*(workload("pages", count) for count in pages))
    repeats = profiler(command, [FAULTS, "task-clock"]).repeat(3, warmup=1)
    faults = repeats.totals[FAULTS]
    assert faults.values == [run.totals[FAULTS] for run in repeats.runs]
    assert 2000 < faults.mean < 2400
    assert faults.deviation == pytest.approx(1000, abs=FAULT_NOISE)
    assert repeats.seconds.values == [run.seconds for run in repeats.runs]
    shares = [run.metrics["cpu-utilisation"] for run in repeats.runs]
    assert repeats.metrics["cpu-utilisation"].mean == pytest.approx(sum(shares) / 3)
    assert (repeats.complete, repeats.left_out, repeats.timeline) == (True, {}, {})


def test_an_outlier_is_named_and_kept(workload):
    command = in_turn(*(workload("pages", count) for count in [1000, 1000, 6000, 1000, 1000]))
    repeats = profiler(command, [FAULTS]).repeat(5)
    assert repeats.totals[FAULTS].outliers == [2]
    assert repeats.totals[FAULTS].mean > 2000
    assert "outlying: run 3" in next(li for li in repr(repeats).splitlines() if FAULTS in li)


def test_a_failed_run_is_left_out_aloud(workload):
    good = workload("pages", 2000)
    command = in_turn(good, workload("exit", 3), workload("crash", "-"), good)
    with pytest.warns(ProfilerWarning, match=r"run 2 \(exit status 3\); run 3 \(killed by SIGSEGV"):
        repeats = profiler(command, [FAULTS]).repeat(4)
    assert repeats.left_out == {1: "exit status 3", 2: "killed by SIGSEGV"}
    assert repeats.totals[FAULTS].values[1:3] == [None, None]
    assert repeats.totals[FAULTS].minimum > 2000
    kept = repeats.runs[0], repeats.runs[3]
    seconds, faults = [run.seconds for run in kept], [run.totals[FAULTS] for run in kept]
    wide = repeats.to_pandas().reset_index()
    assert wide.to_dict("list") == {"run": [0, 3], "seconds": seconds, FAULTS: faults}
    assert repeats.to_pandas(tidy=True).to_dict("list") == {
        "run": [0, 0, 3, 3],
        "event": ["seconds", FAULTS] * 2,
        "value": [seconds[0], faults[0], seconds[1], faults[1]],
        "unit": ["s", ""] * 2,
        "status": ["exact"] * 4,
        "coverage": [1] * 4,
    }


def test_a_program_that_always_fails_is_measured_all_the_same(workload):
    with pytest.warns(ProfilerWarning, match="No run succeeded"):
        repeats = profiler(workload("exit", 1), [FAULTS]).repeat(2)
    assert repeats.totals[FAULTS].runs == 2


@needs_no_pmu
def test_what_is_not_counted_has_no_mean_and_one_warning(workload):
    with pytest.warns(ProfilerWarning) as caught:
        repeats = profiler(workload("pages", 1), [FAULTS, "cycles"]).repeat(3, 0.001)
    assert len(caught) == 1
    assert (repeats.totals["cycles"].mean, repeats.totals["cycles"].status) == (None, "unsupported")
    assert numpy.isnan(repeats.timeline["cycles"].mean).all()
    assert not repeats.timeline["cycles"].runs.any()
    assert repeats.to_pandas().cycles.isna().all()
    cycles = repeats.to_pandas(tidy=True).query("event == 'cycles'")
    assert (cycles.value.isna().all(), [*cycles.status]) == (True, ["unsupported"] * 3)


def test_one_estimate_marks_the_mean_and_its_metrics(workload):
    runs = profiler(workload("pages", 1), ["task-clock", FAULTS]).repeat(3).runs
    runs[1]._facts().progress["totals"][0]["status"] = _native.STATUS_ESTIMATED
    runs[2]._facts().progress["totals"][1]["status"] = _native.STATUS_NOT_COUNTED
    repeats = Repeats(runs)
    assert repeats.totals["task-clock"].status == "estimated"
    assert repeats.metrics["cpu-utilisation"].status == "estimated"
    assert repeats.totals[FAULTS].values[2] is None
    assert "estimated" in repr(repeats)
    assert "in only 2 runs" in repr(repeats)


def with_rows(workload, rows, differences=False):
    """A result with a period of 1 s, and these times and counts."""
    run = profiler(workload("pages", 1), [FAULTS]).run(1, differences)
    run._columns.times = array("d", rows)
    run._columns.counts = [array("q", [-(2**63) if n is None else n for n in rows.values()])]
    return run


def test_a_run_that_has_ended_is_not_in_the_timeline(workload):
    short = with_rows(workload, {1: 10, 1.5: 14})
    with_missed_tick = with_rows(workload, {1: 20, 3: 40, 3.25: 5}, differences=True)
    curve = Repeats([short, with_missed_tick]).timeline[FAULTS]
    assert curve.times.tolist() == [1, 2, 3, 4]
    assert curve.runs.tolist() == [2, 2, 1, 1]
    assert curve.mean.tolist() == [15, 12, 20, 5]
    assert curve.deviation == pytest.approx([50**0.5, 128**0.5, NAN, NAN], nan_ok=True)
    assert (curve.minimum.tolist(), curve.maximum.tolist()) == ([10, 4, 20, 5], [20, 20, 20, 5])


def test_uncounted_rows_are_no_zeros_in_the_timeline(workload):
    curve = Repeats([with_rows(workload, {1: 10, 2: None, 3: 50, 4: None})]).timeline[FAULTS]
    assert curve.mean == pytest.approx([10, 20, 20, NAN], nan_ok=True)
    assert curve.runs.tolist() == [1, 1, 1, 0]


def test_the_timeline_of_real_runs_adds_up_to_their_totals(workload):
    command = in_turn(*(workload("pages", 500, "spin", ms, "pages", 500) for ms in (5, 40, 20)))
    repeats = profiler(command, [FAULTS]).repeat(3, 0.002)
    curve, lengths = repeats.timeline[FAULTS], repeats.seconds.values
    assert (curve.mean * curve.runs).sum() == pytest.approx(sum(repeats.totals[FAULTS].values))
    assert curve.runs.tolist() == [sum(s > end - 0.002 for s in lengths) for end in curve.times]


def test_the_timeline_of_launches_has_the_sums_over_their_ranks():
    """A rank has one fault in each 10 ms, and the rest of them in its last millisecond."""
    for name, faults in ("a.loom", 100), ("b.loom", 200):
        Rank(0, 2, faults=faults).write(name, rows=1)
        Rank(1, 2, faults=faults).write(name, rows=3)
    curve = Repeats([load("a.loom"), load("b.loom")]).timeline[FAULTS]
    assert curve.minimum == pytest.approx([2, 99 + 1, 1, 97])
    assert curve.maximum == pytest.approx([2, 199 + 1, 1, 197])
    assert curve.runs.tolist() == [2, 2, 2, 2]


def test_each_run_reads_a_file_from_the_same_place():
    Path("in").write_text("skip,text")
    with open("in", "rb", buffering=0) as source, open("out", "w") as sink:
        source.read(5)
        profiler(["cat"], [FAULTS], stdin=source, stdout=sink).repeat(2, warmup=1)
    assert Path("out").read_text() == "text" * 3
    profiler(["cat"], [FAULTS], stdin="in", stdout="out").repeat(2)
    assert Path("out").read_text() == "skip,text"


def test_a_pipe_is_refused_only_if_a_run_uses_it_up():
    reader, writer = os.pipe()
    os.write(writer, b"text")
    os.close(writer)
    with open(reader) as source:
        assert profiler(["true"], [FAULTS], stdin=source).repeat(2).complete
        with pytest.raises(ArgumentError, match="Put the input into a file") as caught:
            profiler(["cat"], [FAULTS], stdin=source, stdout=os.devnull).repeat(2)
    assert len(caught.value.repeats.runs) == 1


def test_ctrl_c_keeps_the_runs_so_far(workload):
    interrupt = ["sh", "-c", f"sleep 0.2; kill -INT {os.getpid()}; exec sleep 60"]
    perf = profiler(in_turn(workload("pages", 1), workload("pages", 1), interrupt), [FAULTS])
    with pytest.raises(KeyboardInterrupt) as caught:
        perf.repeat(5)
    assert caught.value.repeats is perf.repeats
    for repeats in perf.repeats, load_repeats(perf.repeats.save("cut")):
        assert (repeats.left_out, repeats.seconds.runs) == ({2: "interrupted"}, 2)
        assert (repeats.planned, repeats.complete) == (5, False)


def test_a_running_process_is_watched_for_one_span_after_another(spawn, workload):
    child = spawn(workload("await", "never"))
    perf = profiler(pid=child.pid, events_groups=["task-clock"])
    with pytest.raises(ArgumentError, match="timeout=1"):
        perf.repeat(3)
    repeats = perf.repeat(3, timeout=0.02)
    assert repeats.seconds.runs == 3
    assert repeats.seconds.minimum >= 0.019
    assert child.poll() is None
    child.send_signal(signal.SIGKILL)


def test_saved_and_pickled_repeats_have_the_same_figures(workload):
    repeats = profiler(workload("pages", 2000), [FAULTS]).repeat(3, 0.001)
    loaded = load_repeats(repeats.save("saved"))
    for other in loaded, pickle.loads(pickle.dumps(repeats)):
        assert other.totals[FAULTS].values == repeats.totals[FAULTS].values
        assert other.timeline[FAULTS].mean == pytest.approx(repeats.timeline[FAULTS].mean)
    with pytest.raises(ArgumentError, match="Copy their folders"):
        loaded.save("again")
    with pytest.raises(ArgumentError, match=r"load_repeats\(\).* such as saved.loom/run-1.loom"):
        load("saved")
    alone = load_repeats("saved.loom/run-2.loom")
    assert alone.totals[FAULTS].values == repeats.totals[FAULTS].values[1:2]


@pytest.mark.parametrize(
    ("n", "warmup", "error"), [(0, 0, ArgumentError), (2, -1, ArgumentError), (2.5, 0, TypeError)]
)
def test_wrong_numbers_start_nothing(n, warmup, error):
    with pytest.raises(error):
        profiler(["touch", "ran"], [FAULTS]).repeat(n, warmup=warmup)
    assert not Path("ran").exists()
