"""A selection in every format, as that format's own reader sees it."""

import csv
import io
import json
import pstats
from pathlib import Path

import h5py
import numpy
import pytest
from builder.core import MS, PID, START_NS, write_marks, write_rows
from builder.stacks import Entry, Hit, Task, write
from export_readers import Cube, Trace
from exported import needs_otf2, otf2
from exported_stacks import Contexts, Pprof, by_path, folded, needs_go, perfetto_samples
from helpers import perfloom, unwrapped
from selecting import exporting
from streams import CALL, RETURN

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SPAN = "--from", "25ms", "--to", "0.05"
WORKER = Task(tid=101, name="worker")


@pytest.fixture
def traced():
    """main runs from 10 to 90 ms, and calls first from 20 to 30 and second from 40 to 60. Another
    thread is in first up to 26 ms. The row at n ms has counted n more."""
    ms = numpy.arange(1, 101)
    folder = write_rows(Path("run.loom"), ms * MS, ms.cumsum(), has_calls=True)
    marks = [(10, CALL, 0), (20, CALL, 1), (30, RETURN, 0), (40, CALL, 2), (60, RETURN, 0)]
    threads = [*marks, (90, RETURN, 0)], [(1, CALL, 1), (26, RETURN, 0)]
    write_marks(folder, ["main", "first", "second"], [numpy.array(t) * [MS, 1, 1] for t in threads])


@pytest.fixture
def sampled():
    hits = [Hit(ms, "main;first" if ms < 30 else "main;second") for ms in range(100)]
    hits += [Hit(ms + 0.5, "run", task=WORKER) for ms in range(40, 60)]
    write(Path("run.loom"), hits, regions=[Entry("solve", 20, 35), Entry("solve", 55, 65)])


def export(*options):
    result = perfloom("export", "run.loom", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def table(*options):
    return list(csv.DictReader(io.StringIO(export("--format", "csv", *options))))


def refusal(*options):
    result = perfloom("export", "run.loom", "-o", "refused", *options)
    assert result.returncode != 0
    assert not Path("refused").exists()
    return unwrapped(result.stderr)


def test_csv(traced):
    rows = [(float(row["time"]), int(row["events"])) for row in table(*SPAN)]
    assert rows == [(ms / 1000, ms) for ms in range(25, 50)]
    found = {row["function"]: (row["calls"], row["seconds"]) for row in table("--calls", *SPAN)}
    assert found == {"main": ("0", "0.025"), "first": ("0", "0.006"), "second": ("1", "0.01")}
    assert [row["function"] for row in table("--calls", "--thread", str(PID + 1))] == ["first"]


def test_json(traced):
    found = json.loads(export("--format", "json", *SPAN))
    assert found["rows"] == [[ms / 1000, ms] for ms in range(25, 50)]
    assert found["events"]["events"]["count"] == sum(range(25, 50))
    assert found["seconds"] == 0.025
    assert [function["seconds"] for function in found["functions"]] == [0.025, 0.006, 0.01]


def test_hdf5(traced):
    export("-o", "run.h5", *SPAN)
    with h5py.File("run.h5") as file:
        assert list(file["samples/events"]) == list(range(25, 50))
        assert file["samples/events"].attrs["total"] == sum(range(25, 50))
        assert list(file["functions/seconds"]) == [0.025, 0.006, 0.01]


def test_perfetto(traced, monkeypatch):
    exporting(monkeypatch, *SPAN)
    trace = Trace()
    slices = [(s["name"], s["begin"] - START_NS, s["end"] - START_NS) for s in trace.slices]
    expected = [("first", 25, 26), ("first", 25, 30), ("main", 25, 50), ("second", 40, 50)]
    assert sorted(slices) == [(name, begin * MS, end * MS) for name, begin, end in expected]
    (counts,) = trace.counts.values()
    assert counts == [(START_NS + ms * MS, sum(range(25, ms + 1))) for ms in range(25, 50)]


@needs_otf2
def test_otf2(traced, monkeypatch):
    exporting(monkeypatch, *SPAN)
    trace = otf2()
    assert trace.paths[0] == {("main",): 1, ("main", "first"): 1, ("main", "second"): 1}
    times = [event.time - START_NS for event in trace.events]
    assert (min(times), max(times)) == (25 * MS, 50 * MS)
    assert trace.of("METRIC")[-1].count == sum(range(25, 50))


def test_cubex(traced, monkeypatch):
    exporting(monkeypatch, *SPAN)
    cube = Cube()
    own = {("main",): 0.01, ("main", "first"): 0.005, ("main", "second"): 0.01, ("first",): 0.001}
    assert cube.by_path("time") == pytest.approx(own)
    assert cube.by_path("visits") == dict.fromkeys(own, 0) | {("main", "second"): 1}


def test_pstats(traced):
    export("-o", "run.pstats", *SPAN)
    stats = pstats.Stats("run.pstats", stream=io.StringIO())
    stats.print_stats().print_callers()
    found = {name: figures[1:4] for (_, _, name), figures in stats.stats.items()}
    assert found == {
        "main": (0, 0.01, 0.025),
        "first": (0, 0.006, 0.006),
        "second": (1, 0.01, 0.01),
    }


def test_folded_calls(traced, monkeypatch):
    exporting(monkeypatch, *SPAN)
    own = {"first": 1, "main": 10, "main;first": 5, "main;second": 10}
    assert folded() == {f"[unknown];{path}": ms * MS for path, ms in own.items()}


@pytest.mark.parametrize(
    ("options", "conditions", "samples"),
    [
        (SPAN, {"begin": 0.025, "end": 0.05}, {"main;first": 5, "main;second": 20, "run": 10}),
        (("--thread", "worker", "--to", "45ms"), {"thread": "worker", "end": 0.045}, {"run": 5}),
        (
            ("--region", "solve"),
            {"region": "solve"},
            {"main;first": 10, "main;second": 15, "run": 5},
        ),
    ],
)
@needs_otf2
def test_all_formats_have_the_samples_that_python_selects(
    sampled, monkeypatch, options, conditions, samples
):
    weights = {path: count * MS for path, count in samples.items()}
    stacks = load("run.loom").stacks.select(**conditions)
    assert {";".join(path): weight for path, weight in stacks.paths().items()} == weights
    exporting(monkeypatch, *options)
    assert folded() == {f"app;{path}": weight for path, weight in weights.items()}
    assert by_path(perfetto_samples(Trace())) == weights
    assert len(Contexts().samples()) == stacks.samples
    assert sum(int(row["own_samples"]) for row in table("--stacks", *options)) == stacks.samples


@needs_go
def test_pprof(sampled, monkeypatch):
    exporting(monkeypatch, *SPAN)
    assert Pprof().weights() == {"main;first": 5 * MS, "main;second": 20 * MS, "run": 10 * MS}


@pytest.mark.parametrize("name", ["csv", "json", "hdf5"])
def test_rows_are_not_by_thread(traced, name):
    assert "count all threads together" in refusal("--format", name, "--thread", str(PID))


def test_a_timeline_of_one_thread_has_no_rows_and_says_so(traced, monkeypatch):
    options = "--thread", str(PID + 1)
    assert "left out" in perfloom("export", "run.loom", "-o", "run.pftrace", *options).stderr
    exporting(monkeypatch, *options)
    trace = Trace()
    assert [piece["name"] for piece in trace.slices] == ["first"]
    assert not trace.counts


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--from 2", "the recording ends at 0.1 s. Give an earlier --from"),
        ("--from 30ms --to 30ms", "the span is empty"),
        ("--from 2 --to 1", "before it starts"),
        ("--from 95.1ms --to 95.2ms", "no row, sample, region or call"),
        ("--thread 7", "Choose from 100, 101"),
    ],
)
def test_nothing_is_written_of_nothing(traced, options, said):
    assert said in refusal("--format", "perfetto", *options.split())


def test_folded_regions_have_no_times_but_the_samples_beside_them_do():
    hits = [Hit(ms, "main") for ms in range(100)]
    write(Path("run.loom"), hits, regions=[Entry("solve", 1, 2)], folded=True)
    for options in "csv --regions", "json", "cubex", "pstats":
        assert "without --no-timeline" in refusal("--format", *options.split(), *SPAN)
    assert export("--format", "folded", *SPAN) == f"app;main {25 * MS}\n"
    assert [row["region"] for row in table("--regions", "--thread", "100")] == ["solve"]
