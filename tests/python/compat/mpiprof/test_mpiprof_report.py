"""The sum of MPIProfiler's files, from made-up ones with known figures."""

import json
import os
import resource
from pathlib import Path

import pytest
from helpers import output_of, python, unwrapped
from mpi_helpers import mpiexec

from profiler import ProfilerError
from profiler._cli.reports.mpiprof_report import describe, wants

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def content(rank, size=2, seconds=1.0, name="allreduce", file="app.py", **others):
    site = {"file": file, "line": 7, "function": "solve", "count": 3, "total_time": seconds}
    sums = {"count": 3, "total_time": seconds, "sites": [site | {"since_last_call": 0.25}]}
    totals = {"total_mpi_time": seconds, "total_non_mpi_time": 4 - seconds}
    return {"rank": rank, "size": size, "run": "a", **totals, "operations": {name: sums}, **others}


def store(value, path=None):
    path = Path(path or f"mpiprof.stats.{value['rank']}.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return str(path)


def lines(*paths):
    return [unwrapped(line) for line in describe(list(paths)).splitlines() if line]


def refusal(*paths):
    with pytest.raises(ProfilerError) as caught:
        describe(list(paths))
    return str(caught.value)


def test_the_ranks_are_summed_up():
    paths = [store(content(0, 3)), store(content(1, 3, 3.0)), store(content(2, 3, 0.5, "Send"))]
    assert lines(*paths) == [
        "MPIProfiler statistics of 3 of 3 ranks",
        "seconds minimum mean maximum on rank imbalance",
        "inside MPI 0.500000 1.500000 3.000000 1 100.0%",
        "outside MPI 1.000000 2.500000 3.500000 2 40.0%",
        "37.5% of the time was in MPI.",
        "operation calls ranks total s minimum mean maximum on rank imbalance",
        "allreduce 6 2 4.000000 1.000000 2.000000 3.000000 1 50.0%",
        "Send 3 1 0.500000 0.500000 0.500000 0.500000 2 0.0%",
        "calls ranks total s before s operation called from",
        "6 2 4.000000 0.500000 allreduce app.py:7 solve",
        "3 1 0.500000 0.250000 Send app.py:7 solve",
    ]


def test_real_ranks_are_summed_up_and_two_launches_are_told_apart():
    script = """
        import sys
        from mpi4py import MPI
        from mpiprof import MPIProfiler
        comm = MPIProfiler(MPI.COMM_WORLD)
        comm.allreduce(1), comm.allreduce(2)
        comm.write_statistics(sys.argv[1])
    """
    for pattern in ("a{rank}.json", "b{rank}.json"):
        assert mpiexec(2, python(script, pattern)).returncode == 0
    assert lines("a?.json")[-1].startswith("4 2 ")
    assert lines("a?.json")[-1].endswith(" allreduce <string>:6 <module>")
    assert "different runs" in refusal("a0.json", "b1.json")


def test_files_patterns_and_folders_are_alike():
    paths = [store(content(rank), f"a[1]/mpiprof.stats.{rank}.json") for rank in range(2)]
    store("{}", "a[1]/settings.json")
    for rank in range(2):
        store(content(rank), f"b/MPIprofile.{rank}.out")
    store("{}", "b/settings.json")
    for given in (["a[1]"], [*paths, "a[1]/"], ["b/*.out"], ["b/MPIprofile.{rank}.out"], ["b"]):
        assert wants(given)
        assert describe(given) == describe(paths)


def test_recordings_and_other_files_are_not_wanted():
    store(content(0), "run.loom/mpiprof.stats.0.json")
    store("", "run.loom/samples-000000.stream")
    store("{}", "other/settings.json")
    os.mkfifo("pipe")
    for path in ("run.loom", "run", "*.loom", "other", "pipe", "run.loom/samples-000000.stream"):
        assert not wants([path])
    assert wants(["mpiprof.stats.*.json"])
    assert "that the script calls write_statistics()" in refusal("mpiprof.stats.*.json")


def test_absent_ranks_are_named_and_not_taken_for_zero():
    found = lines(store(content(1, 1 << 24)), store(content(4, 1 << 24)))
    assert found[1] == "Absent, and in none of the figures: 0, 2-3, 5-16777215"
    assert found[3].startswith("inside MPI 1.000000 1.000000 1.000000")


def test_what_a_file_lacks_is_not_shown_as_zero():
    sums = {"count": 3, "total_time": 0.01, "sites": []}
    found = lines(store({"rank": 0, "size": 1, "operations": {"allreduce": sums}}))
    assert found[2].startswith("inside MPI 0.010000")
    assert found[3].startswith("outside MPI - - -")
    assert lines(store(content(0, 1, operations={})))[-1] == "No MPI call was made."


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (content(0), "a.json and b.json are both from rank 0"),
        (content(1, 4), "a.json and b.json are from different runs, with 2 and 4 ranks"),
        (content(1, run="b"), "a.json and b.json are from different runs. Name only"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(second, message):
    assert message in refusal(store(content(0), "a.json"), store(second, "b.json"))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("", "not whole JSON"),
        (json.dumps(content(0))[:-9], "not whole JSON"),
        ("[" * 100_000, "not whole JSON"),
        ("[]", "'rank' is missing"),
        ('{"rank": 0, "rank": 1}', "the same key twice"),
        (content(True), "'rank' is missing or is not a whole number"),
        (content(2), "rank 2 in a job of 2 ranks"),
        (content(0, 10**30), "'size' is out of range"),
        (content(0, seconds=-1), "'total_time' is not a number of seconds"),
        (content(0, seconds=float("nan")), "'total_time' is not a number of seconds"),
        (content(0, operations=[]), "'operations' is missing or is not an object"),
        (content(0, operations={"send": 3}), "'count' is missing"),
        (content(0, operations={"send": {"count": 3}}), "'total_time' is missing"),
        (content(0, file=None), "'file' is missing or is not a text"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_fault(value, cause):
    message = refusal(store(content(1)), store(value, "bad.json"))
    assert message.startswith("bad.json is damaged")
    assert cause in message


def test_hostile_text_does_not_reach_the_terminal():
    text = "\x1b[2J\n\ud800"
    report = describe([store(content(0, name=text, file="x" * 10_000 + text))])
    assert report.count("\\x1b[2J\\n\\ud800") == 3
    assert all(line.isprintable() and len(line) < 200 for line in report.split("\n"))
    assert refusal(store("", "\x1b.json")).startswith("\\x1b.json")


def test_ten_thousand_files_need_few_descriptors():
    for rank in range(10_000):
        store(content(rank, 10_000, file=f"{rank}.py"))
    report = output_of(
        python("from profiler._cli.reports.mpiprof_report import describe; print(describe(['.']))"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert "allreduce 30,000 10,000 10,000.000000" in unwrapped(report)
    assert report.endswith("... and 9,985 more sites\n")
