"""Sampled stacks in the two timelines, and what the exports of stacks have in common."""

import os
from collections import Counter
from pathlib import Path

import pytest
from builder.core import MS, START_NS
from builder.stacks import KERNEL, Entry, Frame, Hit, Task, write, write_rank
from export_readers import Trace, proto
from exported import needs_otf2
from exported_stacks import RUN, Contexts, Pprof, by_path, folded, needs_go, perfetto_samples
from helpers import execute, perfloom, python, unwrapped

from profiler import ProfilerError, ProfilerWarning
from profiler._outputs import exports

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WORKER, CHILD = Task(tid=101, name="worker"), Task(200, 200, "child", "child")


def at(ms):
    return START_NS + round(ms * MS)


def in_folded(is_whole):
    lines = folded(is_whole).items()
    return sum((Counter({path.partition(";")[2]: weight}) for path, weight in lines), Counter())


def in_pprof(is_whole):
    return Pprof(is_whole).weights()


def in_perfetto(is_whole):
    return by_path(perfetto_samples(Trace(is_whole)))


def in_otf2(is_whole):
    return by_path(Contexts(is_whole).samples())


each_reader = pytest.mark.parametrize(
    "weights",
    [
        in_folded,
        pytest.param(in_pprof, marks=needs_go),
        in_perfetto,
        pytest.param(in_otf2, marks=needs_otf2),
    ],
)


@each_reader
def test_ranks_add_up_with_cut_lost_and_odd_stacks(weights):
    odd = Frame("caf\xe9\udcff", "/\udcfe", "\udcfd.c")
    write_rank(RUN, 0, 3, [Hit(1, "main;a", 1), Hit(2, "[cut];a", 2, WORKER), Hit(3, [], 4)])
    write_rank(RUN, 1, 3, [], settings={"unwinding": 0})
    write_rank(RUN, 2, 3, [Hit(1, [odd], 8, Task(name="\udcff")), Hit(2, "main;a", 16, CHILD)])
    assert weights(True) == {"main;a": 17, "[cut];a": 2, "[lost]": 4, "caf\xe9\\xff": 8}


@each_reader
def test_samples_outlive_their_names(weights):
    write(RUN, [Hit(1, "main", 3), Hit(2, "main;a", 4, CHILD)])
    (RUN / "stacks.stream").unlink()
    assert weights(False) == {"[lost]": 7}


@each_reader
def test_a_run_too_short_for_a_sample_is_empty_and_says_so(weights):
    write(RUN, [])
    with pytest.warns(ProfilerWarning, match="No stack was sampled"):
        assert weights(True) == {}


def write_two_hosts():
    """Their pids are alike. The second has run 90 s longer, and starts 10 ms later."""
    hits = [Hit(1, "main"), Hit(2, "side", task=WORKER), Hit(3, "other", task=CHILD)]
    write_rank(RUN, 0, 2, hits)
    clock = {"clock": 2, "start_ns": at(90_010), "boot_ns": 10**18 - 90_000 * MS}
    write_rank(RUN, 1, 2, hits, regions=[Entry("solve", 0.5, 1.5)], **clock)


def test_perfetto_has_each_sample_on_its_thread_and_on_the_common_clock():
    write_two_hosts()
    trace = Trace()
    assert perfetto_samples(trace) == [
        sample
        for rank, start in enumerate([0, 10])
        for sample in [
            (at(start + 1), f"MPI Rank {rank}", "app", "main", MS),
            (at(start + 2), f"MPI Rank {rank}", "worker", "side", MS),
            (at(start + 3), f"child of rank {rank}", "child", "other", MS),
        ]
    ]
    (piece,), (_, sample, _) = trace.slices, trace.sessions[1].samples[0]
    assert (piece["begin"], piece["track"].thread.tid) == (at(10.5), sample.tid)


def test_perfetto_has_modules_sources_the_event_and_the_losses():
    stack = [Frame("main", file="a.c", line=3, at=9), Frame("read", "[kernel]", code=KERNEL)]
    settings = {"event": "page-faults", "period": 50}
    write(RUN, [Hit(1, stack), Hit(2, stack[:1])], settings=settings, tally={"lost": 5})
    with pytest.warns(ProfilerWarning, match="5 stack samples"):
        (session,) = Trace().sessions
    assert (session.timebase.name, session.timebase.period, session.lost) == ("page-faults", 50, 5)
    assert session.samples[0][2] == [("main", "/bin/app", "a.c", 3), ("read", "/[kernel]", None, 0)]
    modes = [sample.cpu_mode for _, sample, _ in session.samples]
    assert modes == [proto.Profiling.MODE_KERNEL, proto.Profiling.MODE_USER]


def test_a_thread_keeps_its_track_and_takes_its_last_name_across_an_exec():
    write(RUN, [Hit(1, "a", task=Task(name="sh", process_name="sh")), Hit(2, "b")])
    assert [sample[1:4] for sample in perfetto_samples(Trace())] == [
        ("app", "app", "a"),
        ("app", "app", "b"),
    ]


@needs_otf2
def test_otf2_has_each_sample_on_its_thread_and_on_the_common_clock():
    write_two_hosts()
    trace = Contexts()
    assert trace.samples() == [
        sample
        for rank, start, path in [(0, 0, "main"), (1, 10, "solve;main")]
        for sample in [
            (at(start + 1), f"MPI Rank {rank}", "Master thread", path, MS),
            (at(start + 2), f"MPI Rank {rank}", "Thread 101", "side", MS),
            (at(start + 3), f"Process 200 of rank {rank}", "Master thread", "other", MS),
        ]
    ]
    assert [len(trace.steps[rank]) for rank in range(2)] == [1, 3]
    (generator,) = trace.definitions["INTERRUPT_GENERATOR"]
    assert "Mode: TIME, Base: DECIMAL, Exponent: -9, Period: 1000000" in generator


@needs_otf2
def test_otf2_counts_the_frames_that_are_new():
    first, second = (Frame("main", file="a.c", line=1, at=line) for line in (2, 3))
    distances = [
        ([first, "a", "b"], 4),
        ([first, "a", "b"], 1),
        ([first, "a", "c", "d"], 3),
        ([first, "a"], 1),
        ([second, "a"], 2),  # It has returned, and was called from another line.
        ([first], 1),
        (["other"], 2),
    ]
    hits = [Hit(ms, stack, 1 + 2 * ms) for ms, (stack, _) in enumerate(distances)]
    write(RUN, hits, settings={"event": "cycles", "unit": None})
    trace = Contexts()
    (steps,) = trace.steps.values()
    assert [step[3] for step in steps] == [distance for _, distance in distances]
    assert [sample.weight for sample in trace.samples()] == [hit.weight for hit in hits]
    (generator,) = trace.definitions["INTERRUPT_GENERATOR"]
    assert "Mode: COUNT, Base: DECIMAL, Exponent: 0, Period: 7" in generator
    assert "Paradigm: SAMPLING" in trace.region("main")
    assert 'Source code location: "a.c:2"' in trace.definitions["CALLING_CONTEXT"][0]


@needs_otf2
def test_otf2_nests_samples_in_the_regions_of_any_number_of_threads():
    tasks = [Task(tid=100 + number) for number in range(7)]
    spans = [("outer", 1.5, 5.5), ("inner", 3.5, 4.5)]
    hits = [Hit(ms, "main;a", task=task) for ms in range(1, 7) for task in tasks]
    write(RUN, hits, regions=[Entry(*span, task) for span in spans for task in tasks])
    steps = [
        ("sample", at(1), "main;a", 3),
        ("enter", at(1.5), "outer", 2),
        ("sample", at(2), "outer;main;a", 3),
        ("sample", at(3), "outer;main;a", 1),
        ("enter", at(3.5), "outer;inner", 2),
        ("sample", at(4), "outer;inner;main;a", 3),
        ("leave", at(4.5), "outer;inner", None),
        ("sample", at(5), "outer;main;a", 3),
        ("leave", at(5.5), "outer", None),
        ("sample", at(6), "main;a", 3),
    ]
    trace = Contexts()
    assert list(trace.steps.values()) == [steps] * len(tasks)
    assert len(trace.definitions["LOCATION_GROUP"]) == 1


@pytest.mark.parametrize("options", [["a.folded"], ["a.pprof"], ["a.csv", "--stacks"]])
def test_a_recording_without_stacks_is_refused(options):
    write(RUN, [], settings={"unwinding": 0})
    result = perfloom("export", "-o", *options)
    assert result.returncode != 0
    assert "Record it again with -g" in unwrapped(result.stderr)
    assert os.listdir() == ["run.loom"]


def test_csv_has_the_sampled_functions():
    stack = ["main", Frame("=sum", file="a.c", line=7)]
    write_rank(RUN, 0, 2, [Hit(1, stack, 3), Hit(2, "main", 1)])
    write_rank(RUN, 1, 2, [Hit(1, "main", 4, WORKER)])
    assert perfloom("export", "-f", "csv", "--stacks").stdout.splitlines() == [
        "function,module,file,line,kind,own,total,own_samples,total_samples",
        "main,/bin/app,,,native,0.625,1.0,2,3",
        "'=sum,/bin/app,a.c,7,native,0.375,0.375,1,1",
    ]
    rows = perfloom("export", "-f", "csv", "--stacks", "--per-thread").stdout.splitlines()
    assert [row.partition(",/bin")[0] for row in rows[1:]] == [
        "'=sum,0,100,100",
        "main,0,100,100",
        "main,1,100,101",
    ]


def test_different_events_are_not_added_up():
    write_rank(RUN, 0, 2, [Hit(1, "main")])
    write_rank(RUN, 1, 2, [Hit(1, "main")], settings={"event": "cycles", "unit": None})
    for export in (exports.write_folded, exports.write_pprof):
        with pytest.raises(ProfilerError, match=r"\(cpu-clock, cycles\).* --rank"):
            export(RUN, "a")
    assert [session.timebase.name for session in Trace().sessions] == ["cpu-clock", "cycles"]


@pytest.mark.parametrize(
    ("options", "is_written"),
    [
        (["-o", "a.cubex"], False),
        (["-o", "a.pstats"], False),
        (["-o", "a.json"], True),
        (["-o", "a.csv", "--calls"], True),
    ],
)
def test_formats_of_calls_point_to_those_of_stacks(options, is_written):
    write(RUN, [Hit(1, "main")])
    result = perfloom("export", *options)
    assert (result.returncode == 0, os.path.exists(options[1])) == (is_written, is_written)
    assert "export it as folded or pprof" in unwrapped(result.stderr)


@pytest.mark.parametrize("name", ["folded", "pprof"])
def test_a_failed_write_is_explained_and_keeps_the_earlier_output(name):
    write(RUN, [Hit(1, f"main;function{number}") for number in range(20)])
    Path("a").write_text("earlier")
    code = f"""
        import resource
        from profiler import ProfilerError
        from profiler._outputs import exports
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))
        try: exports.write_{name}("run.loom", "a")
        except ProfilerError as error: print(error)
    """
    assert "File too large. Raise `ulimit -f`" in execute(python(code)).stdout
    assert (sorted(os.listdir()), Path("a").read_text()) == (["a", "run.loom"], "earlier")
