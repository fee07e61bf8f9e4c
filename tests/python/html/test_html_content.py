"""What goes into the page: the reduction, and recordings of every kind. No browser is needed."""

import os
import random
import re
import sys
from pathlib import Path

import builder.stacks
import numpy
import pytest
from builder.core import MS, flat_calls, write_marks, write_rows
from builder.stacks import Entry, Hit
from helpers import execute, perfloom, python, unwrapped, wait_for
from html_helpers import Bar, Content, content_of, record_ring
from streams import BEGIN, CALL, MPI_FUNCTION, REGION_END, RETURN, ROWS, has_rows, parts, records

from profiler import load, profiler
from profiler._cli.main import main

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MOST_BYTES = 10**7
RUN = Path("run.loom")


def with_calls(names, threads, end_ns):
    return write_marks(write_rows(RUN, [end_ns], [1], has_calls=True), names, threads)


def test_a_span_has_the_exact_times_of_calls_and_counts_a_recursion_once():
    marks = [
        *((0, CALL, 0), (10, CALL, 1), (20, CALL, 1), (25, BEGIN, 2), (30, RETURN, 0)),
        *((40, RETURN, 0), (70, REGION_END, 2), (90, RETURN, 0)),
    ]
    marks = [(ms * MS, *rest) for ms, *rest in marks]
    page = content_of(with_calls(["main", "deep", "across"], [marks], 100 * MS))
    assert page.rows("functions")["deep"][:3] == [2, 0.030, 0.030]
    span = 15 * MS, 50 * MS
    assert page.sums("functions", "own", *span) == {"main": 10 * MS, "deep": 25 * MS}
    assert page.sums("functions", "total", *span) == {"main": 35 * MS, "deep": 25 * MS}
    assert page.sums("functions", "times", *span) == {"main": 0, "deep": 1}
    assert page.sums("regions", "total", *span) == {"across": 25 * MS}
    assert page.sums("regions", "times") == {"across": 1}
    assert page.paths("calls") == {
        ("main",): 60 * MS,
        ("main", "deep"): 20 * MS,
        ("main", "deep", "deep"): 10 * MS,
    }
    # The region overlaps two returns, and is still one bar.
    assert page.lanes("regions") == {"main thread": [[Bar("across", 25 * MS, 70 * MS, 1, 45 * MS)]]}


def test_many_calls_are_joined_and_a_long_one_keeps_its_bar():
    count, slow = 400_000, 123_456
    lengths = numpy.random.default_rng(1).integers(100, 900, count)
    lengths[slow] = 2 * MS
    ends = numpy.cumsum(lengths + 100)
    marks = flat_calls(ends - lengths, ends, numpy.arange(count) == slow)
    page = content_of(with_calls(["quick", "slow"], [marks], ends[-1]))
    ((bars,),) = page.lanes("calls").values()
    assert 10_000 < len(bars) <= 50_000
    assert Bar("slow", ends[slow] - 2 * MS, ends[slow], 1, 2 * MS) in bars
    assert (sum(bar.visits for bar in bars), sum(bar.busy for bar in bars)) == (count, sum(lengths))
    grain = page.timeline["groups"][2]["grain"]
    assert max(bar.end - bar.begin for bar in bars if bar.visits > 1) < grain
    assert page.sums("functions", "times") == {"quick": count - 1, "slow": 1}


def test_many_functions_with_long_names_fit_and_no_time_is_lost():
    count, hot = 16_000, 15_900
    chance = random.Random(3)
    names = [chance.randbytes(450).hex() for _ in range(count)]
    names[hot] = "hot"
    indexes = numpy.tile(numpy.arange(count), 10)
    lengths = numpy.where(indexes == hot, MS, 1000)
    ends = numpy.cumsum(lengths + 10)
    page = content_of(with_calls(names, [flat_calls(ends - lengths, ends, indexes)], ends[-1]))
    assert page.size < MOST_BYTES
    assert max(map(len, page.names)) == 200
    assert page.rows("functions")["hot"][:2] == [10, 0.010]
    assert page.tables["functions"]["more"] == count - len(page.tables["functions"]["rows"]) > 0
    tree = page.flames["calls"]
    assert sum(tree["own"]) == sum(tree["cells"]["own"]) == sum(lengths)
    kept = 15_000 - 1  # The root is one of the nodes.
    assert page.paths("calls")["[others]",] == (count - kept) * 10 * 1000
    assert page.timeline["slice"] > page.timeline["bin"]


def test_more_paths_than_memory_is_given_for_keep_their_time():
    side = 750
    inner = flat_calls(10 * numpy.arange(side), 10 * numpy.arange(side) + 7, numpy.arange(side))
    rounds = (numpy.vstack([[(0, CALL, n)], inner, [(10 * side, RETURN, 0)]]) for n in range(side))
    marks = numpy.vstack([own + numpy.array([10 * side * n, 0, 0]) for n, own in enumerate(rounds)])
    page = content_of(with_calls([f"f{n}" for n in range(side)], [marks], 10 * side**2))
    assert sum(page.paths("calls").values()) == 10 * side**2
    assert max(map(len, page.paths("calls"))) == 2
    assert set(page.sums("functions", "own").values()) == {10 * side}


def test_a_deep_recursion_that_lasts_gets_long_slices_and_keeps_its_time():
    depth, end = 20_000, 10_000 * MS
    marks = [*((n, CALL, 0) for n in range(depth)), *((end + n, RETURN, 0) for n in range(depth))]
    page = content_of(with_calls(["deep"], [marks], end + depth))
    length = page.timeline["slice"]
    assert 10 * MS < length < 1000 * MS
    assert page.sums("functions", "total", length, 3 * length) == {"deep": 2 * length}
    assert page.sums("functions", "own") == {"deep": end + depth - 1}


def test_threads_and_depths_that_are_not_drawn_are_told_and_still_counted():
    nest = [*((n, CALL, 0) for n in range(30)), *((100 + n, RETURN, 0) for n in range(30))]
    page = content_of(with_calls(["deep"], [nest] * 40, MS))
    assert [len(rows) for rows in page.lanes("calls").values()] == [24] * 32
    assert "calls of 8 more threads are in the figures" in page.notes
    assert "outer 24 levels of calls" in page.notes
    assert page.sums("functions", "times") == {"deep": 30 * 40}


def test_mpi_calls_that_are_not_drawn_are_told():
    threads = [flat_calls([0], [100], [0])] * 2050
    write_marks(write_rows(RUN, [MS], [1]), ["MPI_Barrier"], threads, kind=MPI_FUNCTION)
    assert "The MPI calls of 2 more threads are in the figures" in content_of(RUN).notes


def test_sampled_figures_are_those_of_the_api_for_the_run_and_for_a_span():
    chance = random.Random(2)
    stacks = (chance.choices("abcdef", k=chance.randint(1, 6)) for _ in range(3000))
    hits = [
        Hit(n / 10, ["[cut]"] * (n % 50 == 0) + stack, chance.randint(1, 999))
        for n, stack in enumerate(stacks)
    ]
    page, whole = content_of(builder.stacks.write(RUN, hits)), load(RUN).stacks
    figures = {name: [f.own, f.total, f.own_samples] for name, f in whole.items()}
    assert {name: row[:3] for name, row in page.rows("sampled").items()} == figures
    assert page.paths("samples") == whole.paths()
    part = whole.select(begin=0.08, end=0.16)
    totals = {name: round(f.total * part.weight) for name, f in part.items()}
    assert page.sums("sampled", "total", 80 * MS, 160 * MS) == totals


def test_a_rotated_recording_starts_at_its_first_row_without_a_false_peak():
    times = 3600_000 * MS + MS * numpy.arange(101)
    page = content_of(write_rows(RUN, times, 10**9 + 5 * numpy.arange(101), rotated=True))
    assert (page.timeline["start"], page.timeline["length"]) == (times[0], 100 * MS)
    (series,) = page.timeline["series"]
    assert set(series["high"]) - {None} == {5000}
    assert "earliest rows are not here" in page.notes
    assert page.summary["totals"][0]["value"] == "1,000,000,500"


def test_ranks_on_other_clocks_share_the_axis_and_absent_ones_are_told():
    for rank in (0, 2):
        clock = {
            "clock": rank + 1,
            "start_ns": (5 + rank) * 10**9,
            "boot_ns": 10**18 - rank * 10**9,
        }
        entries = [Entry("solve", 1, 2 + rank)]
        builder.stacks.write_rank(RUN, rank, 3, [Hit(9, "main")], regions=entries, **clock)
    page = content_of(RUN)
    assert page.lanes("regions") == {
        "rank 0": [[Bar("solve", MS, 2 * MS, 1, MS)]],
        "rank 2": [[Bar("solve", MS, 4 * MS, 1, 3 * MS)]],
    }
    assert page.rows("regions")["solve"][-2:] == [0.5, 2]
    assert not page.summary["isComplete"]
    assert "Absent: rank 1." in page.notes

    assert main(["report", "run.loom", "--rank", "2", "--html", "2.html"]) == 0
    alone = Content(Path("2.html"))
    assert ([*alone.lanes("regions")], alone.ranks) == (["rank 2"], None)


def test_a_call_in_which_a_rank_died_reaches_to_the_end(tmp_path):
    recording = record_ring(tmp_path, 1, hangs=True)
    page = content_of(recording)
    last = page.lanes("MPI")["rank 0"][0][-1]
    assert last.name == "MPI_Recv"
    assert last.busy / 1e9 == pytest.approx(load(recording).mpi.calls["MPI_Recv"].seconds)
    assert last.busy > 250 * MS
    assert "MPI_Recv had not returned on rank 0" in page.notes


@pytest.mark.parametrize("how", [{"sample_period": 0.002}, {"every": ("page-faults", 500)}])
def test_the_bins_of_a_saved_run_add_up_to_its_total(workload, how):
    data = profiler(workload("pages", 5000), [["page-faults"]]).run(**how)
    data.save(RUN)
    page = content_of(RUN)
    (series,) = page.timeline["series"]
    assert sum(series["counts"]) == pytest.approx(data.totals["page-faults"], abs=0.01)
    assert page.facts["Recording"] == f"run.loom, {len(data)} rows, complete"
    assert ([*page.tables], page.flames, page.ranks) == (["events"], {}, None)


@pytest.mark.parametrize(
    ("events", "names"),
    [
        (["page-faults", "task-clock"], ["CPUs used"]),
        (
            ["page-faults", "task-clock", "cpu-clock"],
            ["CPUs used (task-clock)", "CPUs used (cpu-clock)"],
        ),
    ],
)
def test_metrics_with_the_same_words_name_their_events(workload, events, names):
    profiler(workload("pages", 100), [events]).run(sample_period=0.01).save(RUN)
    assert [metric["name"] for metric in content_of(RUN).summary["metrics"]] == names


def test_damage_is_told_and_the_rest_is_drawn(capfd):
    (part,) = parts(write_rows(RUN, MS * numpy.arange(1, 60_001), numpy.arange(1, 60_001)))
    stream = bytearray(part.read_bytes())
    _, (_, start, _), _ = (record for record in records(stream) if record[0] == ROWS)
    stream[start + 100] ^= 1
    part.write_bytes(stream)
    assert main(["report", "run.loom", "--html", "run.html"]) == 0
    assert "The recording is incomplete" in unwrapped(capfd.readouterr().err)
    page = Content(Path("run.html"))
    assert page.facts["Recording"] == "run.loom, 40,000 rows, incomplete: see below"
    assert "damaged" in page.notes
    assert set(page.timeline["series"][0]["mean"]) - {None} == {1000}


def test_a_recording_that_is_still_growing_gives_a_page(spawn):
    loop = "import os, time\nwhile not os.path.exists('go'): (lambda: time.sleep(0.001))()"
    record = [sys.executable, "-m", "profiler", "record", "--calls", "-I", "1ms", "-o", RUN, "--"]
    recorder = spawn([*record, *python(loop)])
    wait_for(lambda: has_rows(RUN) and "__main__:<lambda>" in load(RUN).calls, "rows and calls")
    page = content_of(RUN)
    Path("go").touch()
    assert recorder.wait() == 0
    assert "still being written" in page.facts["Recording"]
    ends = [bars[-1].end for rows in page.lanes("calls").values() for bars in rows if bars]
    assert 0 < max(ends) <= page.timeline["length"]


def test_the_command_replaces_the_file_and_says_what_it_wrote():
    write_rows(RUN, [MS], [7])
    Path("out.html").write_text("old")
    result = perfloom("report", "run", "--html", "out.html")
    assert (result.returncode, result.stdout) == (0, "")
    assert re.fullmatch(
        r"perfloom: Wrote out.html: \d\.\d MB. Open it in a browser.\n", result.stderr
    )
    assert sorted(os.listdir()) == ["out.html", "run.loom"]
    assert "Licensed under the MIT license" in Path("out.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.loom --html out.html", "absent.loom"),
        ("run.loom run.loom --html out.html", "one recording"),
        ("run.loom --by thread --html out.html", "only the options that select apply"),
        ("run.loom --html -", "standard output"),
        ("run.loom --html nowhere/out.html", "No such file or directory"),
        ("--html run.loom", "no plain file"),
    ],
)
def test_a_refusal_leaves_the_old_page(arguments, cause, capfd):
    write_rows(RUN, [MS], [7])
    Path("out.html").write_text("old")
    assert main(["report", *arguments.split()]) == 125
    assert cause in unwrapped(capfd.readouterr().err)
    assert (Path("out.html").read_text(), sorted(os.listdir())) == ("old", ["out.html", "run.loom"])


def test_plotly_is_never_imported_and_its_absence_is_explained():
    write_rows(RUN, [MS], [7])
    code = """
        import sys
        from profiler._outputs.html import write_html
        write_html("run.loom", "out.html")
        assert not {"plotly", "numpy"} & sys.modules.keys()
        sys.modules["plotly"] = None
        write_html("run.loom", "out.html")
    """
    assert "pip install --force-reinstall plotly" in execute(python(code)).stderr
