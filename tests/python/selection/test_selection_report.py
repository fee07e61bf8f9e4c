"""A selection in the text report and on the page."""

import re
import sys
from pathlib import Path

import numpy
import pytest
from browser import Report, chromium
from builder.core import MS, PID, write_marks, write_rows
from builder.ranks import write_ring
from builder.stacks import Entry, Hit, write
from helpers import perfloom, unwrapped
from streams import BEGIN, CALL, REGION_END, RETURN

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SPAN = "--from", "25ms", "--to", "50ms"

PHASES = """
import time
from profiler import region

def nap(): time.sleep(0.02)
def early(): nap()
def late(): nap()

for phase, count in (early, 3), (late, 5):
    with region(phase.__name__):
        for _ in range(count):
            phase()
"""


def write_run(folder):
    """The row at n ms has counted n more. main runs from 10 to 90 ms, and solve from 40 to 60."""
    ms = numpy.arange(1, 101)
    write_rows(folder, ms * MS, ms.cumsum(), has_calls=True)
    marks = [(10, CALL, 0), (40, BEGIN, 1), (60, REGION_END, 1), (90, RETURN, 0)]
    threads = marks, [(70, CALL, 2), (80, RETURN, 0)]
    write_marks(folder, ["main", "solve", "other"], [numpy.array(t) * [MS, 1, 1] for t in threads])


def report(*options):
    result = perfloom("report", "run.loom", *options)
    assert (result.returncode, result.stderr) == (0, "")
    return unwrapped(result.stdout)


def test_every_part_of_a_report_is_of_the_span():
    write_run(Path("run.loom"))
    said = report(*SPAN)
    for text in (
        "25 rows, complete Selected from 0.025 s, up to 0.05 s",
        "24 ms 49 ms",
        f"{sum(range(25, 50))} events",
        "25 ms in 25 rows, from 0.024000 to 0.049000 s",
        "solve 1 0.010000",
        "0 0.025000 0.025000 main",
    ):
        assert text in said
    assert "other" not in said
    assert "user" not in said


def test_the_rows_are_left_out_for_a_thread_or_a_region():
    write_run(Path("run.loom"))
    for options, line in [
        (("--thread", str(PID + 1)), "1 0.010000 0.010000 other"),
        (("--region", "solve"), "0 0.020000 0.020000 main"),
    ]:
        said = report(*options)
        assert line in said
        assert "The rows of counts and their totals are left out" in said
        assert " events " not in said


def test_each_of_several_runs_has_its_own_span():
    for number in 1, 2:
        write_run(Path(f"run.loom/run-{number}.loom"))
    Path("run.loom/planned-2").touch()
    said = report(*SPAN)
    assert re.search(rf"events {sum(range(25, 50))}\b", said)
    assert re.search(r"solve (10 ms|0\.010)", said)
    assert "are left out" in report("--region", "solve")
    assert "the recording ends at 0.1 s" in report("--from", "1")


def test_ranks_are_compared_in_the_span():
    write_ring("run.loom", 2, 20)
    said = report("--from", "20ms", "--to", "60ms")
    assert "page-faults 8 " in said
    assert "The totals are of the 8 rows in the span" in said
    assert "MPI_Sendrecv 20 " in said


def test_a_span_past_the_end_is_named():
    write_run(Path("run.loom"))
    assert report("--from", "3").endswith("the recording ends at 0.1 s. Give an earlier --from.")


def test_folded_regions_are_left_out_beside_stacks():
    hits = [Hit(ms, "main") for ms in range(100)]
    write(Path("run.loom"), hits, regions=[Entry("solve", 1, 2)], folded=True)
    said = report(*SPAN)
    assert "Record again without --no-timeline" in said
    assert "25 samples" in said
    assert "solve" not in said


def test_the_page_shows_only_what_is_selected(tmp_path):
    write_run(Path("run.loom"))
    for name, options in ("span", SPAN), ("region", ("--region", "solve")):
        assert perfloom("report", "run.loom", "--html", f"{name}.html", *options).returncode == 0
    with chromium(tmp_path) as browser:
        page = Report(browser, tmp_path / "span.html")
        assert page.axis() == pytest.approx([25, 50])
        assert str(sum(range(25, 50))) in page.text("#summary")
        assert [row[0] for row in page.rows("functions")] == ["main"]
        assert not page.faults
        page = Report(browser, tmp_path / "region.html")
        assert "totals are left out" in page.page.text_content("#summary")
        assert str(sum(range(101))) not in page.text("body").replace(",", "")
        assert not page.faults


@pytest.fixture
def phases():
    Path("app.py").write_text(PHASES)
    assert perfloom("record", "--calls", "--", sys.executable, "app.py").returncode == 0
    return load("run.loom")


def test_the_phases_of_a_real_program(phases):
    early, late = phases.regions.spans()
    by_time = phases.calls.select(begin=late.begin, end=late.end)
    by_region = phases.calls.select(region="late")
    for calls in by_time, by_region:
        assert (calls["__main__:nap"].calls, calls["__main__:late"].calls) == (5, 5)
        assert "__main__:early" not in calls
        assert calls["__main__:nap"].seconds >= 0.099
    middle = (early.begin + early.end) / 2
    halves = phases.calls.select(end=middle), phases.calls.select(begin=middle)
    for name, whole in phases.calls.items():
        parts = [half[name] for half in halves if name in half]
        if parts:
            assert sum(part.calls for part in parts) == whole.calls
            assert sum(part.seconds for part in parts) == pytest.approx(whole.seconds, abs=1e-8)
    overhead = sum(half.overhead_seconds for half in halves)
    assert overhead == pytest.approx(phases.calls.overhead_seconds, abs=1e-8)
    assert phases.regions.select(region="late")["late"].totals == phases.regions["late"].totals


def test_a_folded_recording_refuses_a_span():
    Path("app.py").write_text(PHASES)
    assert perfloom("record", "--no-timeline", "--", sys.executable, "app.py").returncode == 0
    result = perfloom("report", "run.loom", *SPAN)
    assert result.returncode != 0
    assert "without --no-timeline" in unwrapped(result.stderr)
    calls = load("run.loom").calls.select(process=Path(sys.executable).name)
    assert calls["__main__:nap"].calls == 8


def test_a_thread_name_that_was_not_recorded_says_where_names_come_from():
    write_run(Path("run.loom"))
    by_name, by_id = (perfloom("report", "run.loom", "--thread", t) for t in ("worker", "1"))
    assert "Only stack samples (-g) tell" in unwrapped(by_name.stderr)
    assert "Choose from" in by_id.stderr
    assert "-g" not in by_id.stderr


def test_pstats_advises_to_select_more_only_if_there_is_more():
    ms = numpy.arange(1, 101)
    write_rows(Path("rows.loom"), ms * MS, ms)
    write_run(Path("run.loom"))
    untraced, traced = (
        unwrapped(perfloom("export", name, "--to", "5ms", "-o", "run.pstats").stderr)
        for name in ("rows.loom", "run.loom")
    )
    assert "--calls" in untraced
    assert "Select more" not in untraced
    assert "Select more" in traced
