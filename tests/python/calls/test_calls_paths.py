"""Traced calls as weighted paths: --callers, --by, folded and pprof."""

import pstats
import re
from collections import Counter
from pathlib import Path

import numpy
import pytest
from builder.core import (
    MS,
    PID,
    Probe,
    column,
    flat_calls,
    probing,
    write_marks,
    write_rows,
    write_sampler,
)
from builder.ranks import write_ring
from call_helpers import app, record, run
from exported import peak_of_export
from exported_stacks import RUN, Pprof, folded, go_pprof, needs_go
from helpers import perfloom, unwrapped
from native_helpers import compiled
from streams import BEGIN, CALL, PYTHON_FUNCTION, REGION_END, RETURN

from profiler import load
from profiler._cli.main import main

pytestmark = pytest.mark.usefixtures("in_tmp_path")

#: Each is the millisecond, and what happens then. The region "load" overlaps the first fib.
THREADS = {
    PID: "0 main, 10 +load, 10 parse, 15 leaf, 20 ., 30 ., 40 fib, 45 -load, 50 fib, 55 fib, 60 ., "
    "70 ., 80 ., 90 leaf, 92 ., 100 .",
    PID + 1: "20 worker, 30 leaf, 50 ., 60 .",
}
PATHS = {
    "main": 38,
    "main;fib": 20,
    "main;fib;fib": 15,
    "main;fib;fib;fib": 5,
    "main;leaf": 2,
    "main;parse": 15,
    "main;parse;leaf": 5,
    "worker": 20,
    "worker;leaf": 20,
}


def write_known():
    settings = probing(calls=True)
    write_sampler(RUN, column("events"), [[0, 100 * MS, 100 * MS, 0, 1]], probes=settings)
    probe = Probe(settings)

    def head(word):
        if word == ".":
            return RETURN
        if word[0] in "+-":
            return 8 * probe.name(word[1:]) + (BEGIN if word[0] == "+" else REGION_END)
        return 8 * probe.name(word, "/src/app.py", len(word), PYTHON_FUNCTION) + CALL

    for lane, (tid, story) in enumerate(THREADS.items()):
        marks = [(int(ms) * MS, head(word)) for ms, word in map(str.split, story.split(", "))]
        probe.marks(marks, lane=lane, tid=tid, is_last=True)
    probe.write(RUN)


@pytest.fixture
def report(capfd, monkeypatch):
    """Returns the text from the title of the paths on, or for a failure the message."""
    monkeypatch.setenv("COLUMNS", "100")

    def run_report(*arguments, fails=False):
        status = main(["report", str(RUN), *arguments])
        out, err = capfd.readouterr()
        assert (status, out if fails else err) == (125 if fails else 0, "")
        return (
            unwrapped(err) if fails else out[re.search(r"^(Calls|Stacks)\b", out, re.M).start() :]
        )

    return run_report


def parts(text):
    """For each part its functions, with their calls and their own and total microseconds."""
    found = {}
    for label, rows in re.findall(r"^(.*): <?[\d.]+%, .* calls?\n?((?:.+\n)*)", text, re.M):
        cells = re.findall(r"^ *([\d,]+) +([\d.]+) +([\d.]+)  (\S+)", rows, re.M)
        found[label] = {
            name: tuple(int(re.sub(r"[.,]", "", figure)) for figure in figures)
            for *figures, name in cells
        }
    return found


def sums(weights):
    """From paths, each function's own and total. A recursion counts once."""
    own, total = Counter(), Counter()
    for path, weight in weights.items():
        names = path.split(";")
        own[names[-1]] += weight
        for name in set(names):
            total[name] += weight
    return {name: (own[name], total[name]) for name in total}


def table_of(calls):
    return {
        name: (round(function.exclusive.seconds * 1e9), round(function.seconds * 1e9))
        for name, function in calls.items()
        if function.seconds
    }


def without_process(weights):
    found = Counter()
    for path, weight in weights.items():
        found[path.partition(";")[2]] += weight
    return found


def test_callers_have_seconds_and_calls(report):
    write_known()
    assert report("--callers", "leaf").splitlines() == [
        "Calls: 0.140000 s in 9 calls",
        "",
        "leaf",
        "  /src/app.py:4",
        "  3 calls, own 0.027000 s (19.3%), total 0.027000 s (19.3%)",
        "",
        "Callers",
        "   14.3%  0.020000 s  1 call   < worker",
        "    3.6%  0.005000 s  1 call   < parse < main",
        "    1.4%  0.002000 s  1 call   < main",
    ]


def test_a_recursion_counts_once_and_a_region_is_no_caller(report):
    write_known()
    assert report("--callers", "fib").splitlines()[4:] == [
        "  3 calls, own 0.040000 s (28.6%), total 0.040000 s (28.6%)",
        "",
        "Callers",
        "   28.6%  0.040000 s  1 call   < main",
        "  ... and 2 calls within these, by recursion",
        "",
        "Callees",
        "   14.3%  0.020000 s  2 calls  fib",
    ]
    assert "   71.4%  0.100000 s  1 call   (none)" in report("--callers", "main")
    assert "has calls. Did you mean parse?" in report("--callers", "pasre", fails=True)


def test_by_thread_and_process(report):
    write_known()
    assert parts(report("--by", "thread")) == {
        "thread 100": {
            "fib": (3, 40_000, 40_000),
            "main": (1, 38_000, 100_000),
            "parse": (1, 15_000, 20_000),
            "leaf": (2, 7_000, 7_000),
        },
        "thread 101": {"worker": (1, 20_000, 40_000), "leaf": (1, 20_000, 20_000)},
    }
    by_calls = parts(report("--by", "process", "--sort", "calls", "-n", "2"))
    assert by_calls == {"process 100": {"fib": (3, 40_000, 40_000), "leaf": (3, 27_000, 27_000)}}


def test_by_time_divides_a_call_and_counts_it_where_it_began(report):
    write_known()
    spans = parts(report("--by", "25ms", "--thread", "101"))
    assert spans == {
        "0 to 0.025 s": {"worker": (1, 5_000, 5_000)},
        "0.025 to 0.05 s": {"leaf": (1, 20_000, 20_000), "worker": (0, 5_000, 25_000)},
        "0.05 to 0.075 s": {"worker": (0, 10_000, 10_000)},
    }
    assert len(parts(report("--by", "time"))) == 10
    assert [*parts(report("--by", "20ms", "--from", "55ms", "--to", "85ms"))] == [
        "0.055 to 0.075 s",
        "0.075 to 0.085 s",
    ]
    assert "limit is 10,000" in report("--by", "1us", fails=True)


def test_by_region_takes_all_threads_of_its_process(report):
    write_known()
    assert parts(report("--by", "region", "-n", "0")) == {
        "region load": {
            "leaf": (2, 20_000, 20_000),
            "parse": (1, 15_000, 20_000),
            "main": (0, 10_000, 35_000),
            "worker": (1, 10_000, 25_000),
            "fib": (1, 5_000, 5_000),
        }
    }


def test_folded_has_each_path_with_its_own_nanoseconds():
    write_known()
    assert without_process(folded()) == {path: ms * MS for path, ms in PATHS.items()}
    assert folded(per_thread=True)["[unknown];[unknown]-101;worker;leaf"] == 20 * MS
    span = perfloom("export", "-f", "folded", "--from", "52ms", "--to", "56ms", "--thread", "100")
    assert span.stdout.splitlines() == [
        "[unknown];main;fib;fib 3000000",
        "[unknown];main;fib;fib;fib 1000000",
    ]


@needs_go
def test_pprof_has_calls_and_wall_time():
    write_known()
    profile = Pprof()
    assert profile.types == ["calls/count", "wall/nanoseconds"]
    assert profile.weights() == {path: ms * MS for path, ms in PATHS.items()}
    assert profile.weights("tid")["101", "worker;leaf"] == 20 * MS
    assert re.search(r"^ +40ms 28.57% \S+ +40ms 28.57%  fib$", go_pprof("-top"), re.M)
    assert re.search(r"^ +3 33.33% .* leaf$", go_pprof("-top", "-sample_index=calls"), re.M)
    assert perfloom("export", "-o", "run.pprof", "--from", "52ms", "--to", "54ms").returncode == 0
    assert re.search(r"^ +2ms 50.00% \S+ +2ms 50.00%  fib$", go_pprof("-top"), re.M)


def test_mpi_calls_by_rank(report):
    write_ring(RUN, 2, 3)
    assert parts(report("--by", "rank")) == {
        "rank 1": {"MPI_Sendrecv": (3, 6_000, 6_000), "MPI_Allreduce": (3, 3_000, 3_000)},
        "rank 0": {"MPI_Sendrecv": (3, 3_000, 3_000), "MPI_Allreduce": (3, 3_000, 3_000)},
    }
    assert folded(per_rank=True)["rank-1;[unknown];MPI_Sendrecv"] == 6 * MS
    assert sums(without_process(folded())) == table_of(load(RUN).calls)


PROGRAM = """
    def inside():
        with region("work"):
            fib(12)
            repeat(500)
    def never_returns():
        inside()
        sys.stdout.flush()
        END
    thread = threading.Thread(target=repeat, args=[700])
    thread.start()
    thread.join()
    if not os.fork():
        fib(5)
        os._exit(0)
    os.wait()
    never_returns()
"""


@pytest.mark.parametrize(
    ("end", "options"),
    [
        ("pass", []),
        ("pass", ["--no-timeline"]),
        ("os._exit(0)", ["--c-calls"]),
        ("os._exit(0)", ["--no-timeline"]),
        ("os.kill(os.getpid(), signal.SIGKILL)", []),
    ],
)
def test_the_paths_of_a_real_program_add_up_to_its_table_exactly(end, options, report):
    record(app(PROGRAM.replace("END", end)), "--include", "__main__,posix", *options)
    recording = load(RUN)
    assert recording.stacks is None
    lines = perfloom("export", "-f", "folded").stdout.splitlines()
    weights = {path: int(weight) for path, _, weight in (line.rpartition(" ") for line in lines)}
    assert sums(without_process(weights)) == table_of(recording.calls)
    callers = report("--callers", "leaf", "-n", "0")
    assert "1,200 calls, own" in callers
    assert re.search(r" 500 calls +< __main__:inside < __main__:never_returns", callers)
    assert "The tracer's own cost" in callers
    if "--no-timeline" in options:
        assert "--no-timeline" in report("--by", "time", fails=True)
        assert "--no-timeline" in report("--by", "region", fails=True)
    else:
        assert parts(report("--by", "region"))["region work"]["__main__:leaf"][0] == 500
        spans = parts(report("--by", "time", "-n", "0")).values()
        assert sum(span.get("__main__:leaf", [0])[0] for span in spans) == 1200


def test_a_trace_has_paths_too(report):
    run("with trace():\n    repeat(40)")
    assert re.search(r" 40 calls +< __main__:repeat$", report("--callers", "leaf"), re.M)
    assert sums(without_process(folded())) == table_of(load(RUN).calls)
    spans = parts(report("--by", "time")).values()
    assert sum(span.get("__main__:leaf", [0])[0] for span in spans) == 40


@needs_go
def test_native_calls_are_in_their_program():
    code = "void leaf(void) {}\nint main(void) { for (int i = 0; i < 7; i++) leaf(); }"
    compiled(code)
    record(["./app"])
    calls = {tuple(lines[0][0] for _, lines in at): n for n, _, at, _ in Pprof().samples}
    assert calls == {("main",): 1, ("leaf", "main"): 7}
    assert go_pprof("-top").startswith("File: app\nType: wall\n")


def test_with_both_the_samples_are_the_default(report):
    assert record(app("sum(range(5_000_000))\nrepeat(3)"), "-g").returncode == 0
    sampled = report("--by", "thread")
    assert sampled.startswith("Stacks: ")
    assert "For the traced calls instead, add --calls." in sampled
    assert "  3 calls, own" in report("--callers", "__main__:leaf", "--calls")
    assert "_PyEval_EvalFrameDefault" in perfloom("export", "-f", "folded").stdout
    traced = perfloom("export", "-f", "folded", "--calls").stdout
    assert "__main__:<module>" in traced
    assert "_PyEval_EvalFrameDefault" not in traced


def test_what_is_missing_is_named(report):
    write_rows(RUN, [MS], [1])
    assert "-g or --calls" in report("--by", "thread", fails=True)
    assert "-g or --calls" in unwrapped(perfloom("export", "-f", "folded").stderr)
    assert "no traced calls" in report("--by", "thread", "--calls", fails=True)
    Path("run.loom").rename("rows.loom")
    write_known()
    assert "no sampled stacks" in report("--no-inline", fails=True)
    assert "no sampled stacks" in perfloom("export", "-f", "folded", "--stacks").stderr


def test_pstats_takes_no_region_for_a_call_of_its_namesake():
    run("""
        def work():
            with region("__main__:work"):
                leaf()
        with trace():
            work()
    """)
    assert perfloom("export", "-o", "run.pstats").returncode == 0
    calls = {
        name: figures[:2] for (_, _, name), figures in pstats.Stats("run.pstats").stats.items()
    }
    assert calls["work"] == calls["leaf"] == (1, 1)


def test_pstats_adds_up_a_function_that_ran_under_two_module_names():
    record(app('repeat(3)\nif __name__ == "__main__":\n    import app'))
    assert {"__main__:leaf", "app:leaf"} <= {*load(RUN).calls}
    assert perfloom("export", "-o", "run.pstats").returncode == 0
    stats = pstats.Stats("run.pstats").stats
    (leaf,) = (figures for (_, _, name), figures in stats.items() if name == "leaf")
    assert leaf[:2] == (6, 6)
    assert [(caller[2], edge[:2]) for caller, edge in leaf[4].items()] == [("repeat", (6, 6))]


def test_a_recording_without_any_call_says_so(report):
    write_rows(RUN, [MS], [1], has_calls=True)
    assert "No call was recorded." in report("--callers", "main")
    export = perfloom("export", "-f", "folded")
    assert (export.returncode, export.stdout) == (0, "")
    assert "No call was recorded." in export.stderr


def test_memory_follows_the_paths_and_not_the_calls():
    peaks = []
    for count in 1000, 2_000_000:
        write_rows(RUN, [10 * count], [1], has_calls=True)
        begins = 10 * numpy.arange(count)
        write_marks(RUN, ["a", "b"], [flat_calls(begins, begins + 4, begins // 10 % 2)])
        peaks.append(peak_of_export("folded", "run.folded"))
        assert without_process(folded()) == {"a": 2 * count, "b": 2 * count}
    assert peaks[1] < 1.2 * peaks[0]
