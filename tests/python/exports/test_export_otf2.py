"""OTF2 archives, as otf2-print reads them."""

import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import exported
import pytest
from exported import FIB_CALLS, Otf2, app, needs_otf2, otf2, peak_of_export, run
from helpers import HAS_PMU, execute, output_of, perfloom, python, require_event
from region_helpers import WRITES

from profiler import ProfilerError, load
from profiler._outputs import exports

pytestmark = [needs_otf2, pytest.mark.usefixtures("in_tmp_path")]

FIB = "with trace(include=['fib']): fib({})"


def test_threads_are_locations_and_processes_share_their_regions():
    before = time.time()
    run(exported.FAMILY)
    trace = otf2()
    fibs = [
        sum(count for path, count in paths.items() if path[-1] == "__main__:fib")
        for paths in trace.paths.values()
    ]
    assert sorted(fibs) == [FIB_CALLS[5], FIB_CALLS[10], FIB_CALLS[15]]
    assert any(p[("__main__:main", "solve", "__main__:leaf")] == 1 for p in trace.paths.values())
    assert len(trace.definitions["LOCATION_GROUP"]) == 2
    assert ["Master thread" in d for d in trace.definitions["LOCATION"]].count(True) == 2
    fib = trace.region("__main__:fib")
    assert re.search(
        r'Role: FUNCTION, Paradigm: "?USER.*app.py" <\d+>, Begin: 5,', fib, re.IGNORECASE
    )

    (clock,) = trace.definitions["CLOCK_PROPERTIES"]
    ticks, offset, length = map(int, re.findall(r": (\d+)", clock)[:3])
    times = [event.time for event in trace.events]
    assert (ticks, offset, offset + length) == (10**9, min(times), max(times))
    assert 0 < time.monotonic() - offset / 1e9 < time.time() - before


def test_namesakes_in_different_places_are_different_regions():
    run("one = lambda: 1\ntwo = lambda: 2\nwith trace(include=['<lambda>']): one(), two(), one()")
    assert sorted(Counter(event.rest for event in otf2().of("ENTER")).values()) == [1, 2]


def test_native_functions_are_the_compilers():
    Path("app.c").write_text("void work(void) {}\nint main(void) { work(); work(); return 0; }")
    output_of(["cc", "-finstrument-functions", "app.c", "-o", "app"])
    assert perfloom("record", "-e", "page-faults", "--calls", "--", "./app").returncode == 0
    trace = otf2()
    assert trace.entries() == {"main": 1, "work": 2}
    assert "COMPILER" in trace.region("work")


def test_parameters_and_switches_keep_their_types():
    run(exported.PARAMETERS)
    _, signed, unsigned, text, off, on, _ = otf2().events
    assert (signed.kind, signed.name) == ("PARAMETER_INT64", "size")
    assert signed.rest.endswith(f"Value: {-(2**63)}")
    assert (unsigned.kind, unsigned.name) == ("PARAMETER_UINT64", "size")
    assert unsigned.rest.endswith(f"Value: {2**64 - 1}")
    assert (text.kind, text.name) == ("PARAMETER_STRING", "mode")
    assert rf'"a\x00b{"x" * 200}"' in text.rest
    assert [(e.kind, e.rest) for e in (off, on)] == [
        ("MEASUREMENT_ON_OFF", "Mode: OFF"),
        ("MEASUREMENT_ON_OFF", "Mode: ON"),
    ]


def test_a_parameter_may_have_more_texts_than_are_remembered():
    run("with trace():\n  for i in range(20000): _native.tracer_parameter('p', f'<{i}>', False)")
    values = [re.search(r'"<(\d+)>"', event.rest)[1] for event in otf2().of("PARAMETER_STRING")]
    assert values == [str(number) for number in range(20000)]


def test_each_enter_and_leave_follows_its_counters():
    require_event(WRITES)
    run(exported.COUNTED)
    events = otf2().events
    metrics, steps = events[::2], events[1::2]
    assert [metric.time for metric in metrics] == [step.time for step in steps]
    assert [metric.count - metrics[0].count for metric in metrics] == [0, 4, 7, 7, 10, 16]


def test_regions_alone_come_with_the_samplers_rows():
    events = "page-faults" if HAS_PMU else "page-faults,cycles"
    command = app("with region('a'):\n  with region('b'): pass")
    assert perfloom("record", "-e", events, "-I", "2ms", "--", *command).returncode == 0
    trace, samples = otf2(), load("run.loom").samples
    assert trace.paths == {0: {("a",): 1, ("a", "b"): 1}}
    assert not any("cycles" in member for member in trace.definitions["METRIC_MEMBER"])
    assert len(trace.definitions["LOCATION_GROUP"]) == 1
    rows = [event for event in trace.events if event.location == 1]
    assert [row.count for row in rows] == [row[0] for row in samples]
    (span, _) = load("run.loom").regions.spans()
    ends = trace.of("LEAVE")[0].time - rows[0].time
    assert ends == round((span.end - samples.times[0]) * 1e9)


def test_a_metrics_unit_has_no_prefix():
    run('with regions(["task-clock", "page-faults"], output="run.loom"), region("a"): pass')
    clock, faults = otf2().definitions["METRIC_MEMBER"]
    assert 'Base: DECIMAL, Exponent: -9, Unit: "seconds"' in clock
    assert 'Base: DECIMAL, Exponent: 0, Unit: "#"' in faults


def test_a_counter_that_is_lost_has_no_more_values():
    run("""
        import resource, warnings
        warnings.simplefilter("ignore")
        with regions(["page-faults"], output="run.loom"):
            with region("counted"): pass
            for fd in os.listdir("/proc/self/fd"):
                if "perf_event" in os.path.realpath(f"/proc/self/fd/{fd}"): os.close(int(fd))
            # Or they would be opened again.
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
            with region("lost"): pass
    """)
    assert exports.write_otf2("run.loom", "run.otf2")
    kinds = [event.kind for event in Otf2("run.otf2").events if event.location == 0]
    assert kinds == ["METRIC", "ENTER", "METRIC", "LEAVE", "ENTER", "LEAVE"]


def test_locations_share_their_empty_definitions():
    run(exported.FAMILY)
    locations = len(otf2().definitions["LOCATION"])
    links = [path.stat().st_nlink for path in Path("out/traces").glob("*.def")]
    assert links == [locations] * locations
    assert locations > 1


def test_an_empty_trace_can_be_read():
    run(exported.EMPTY)
    assert otf2().events == []


def test_a_killed_process_leaves_all_that_it_entered():
    run(exported.KILLED, -signal.SIGKILL)
    assert "killed" in " ".join(exports.write_otf2("run.loom", "run.otf2"))
    assert Otf2("run.otf2").entries() == {"__main__:main": 1, "__main__:fib": FIB_CALLS[10]}


def test_odd_names_stay_text():
    run(exported.ODD_NAMES)
    assert set(otf2().entries()) == exported.ESCAPED_NAMES
    run(exported.ODD_BYTES)
    assert exported.ESCAPED_FILE in otf2().region("__main__:odd")


def test_threads_that_take_turns_keep_their_own_events():
    run("""
        turn = threading.Barrier(8)
        def work():
            for _ in range(3):
                for _ in range(3000): leaf()
                turn.wait()
        with trace(include=["leaf", "work"]): in_threads(8, work)
    """)
    own = {("__main__:work",): 1, ("__main__:work", "__main__:leaf"): 9000}
    assert list(otf2().paths.values()) == [own] * 8


def test_many_busy_threads_need_few_files_and_little_memory():
    run("""
        turn = threading.Barrier(100)
        with trace(include=["fib"]): in_threads(100, lambda: (fib(20), turn.wait(), fib(5)))
    """)
    assert peak_of_export("otf2", "run.otf2") < 48
    definitions = output_of(["otf2-print", "-G", "run.otf2"])
    assert definitions.count(f"# Events: {2 * (FIB_CALLS[20] + FIB_CALLS[5])},") == 100


@pytest.mark.parametrize(
    ("given", "anchor"),
    [("a.otf2", "a.otf2"), ("a", "a.otf2"), ("new/", "new/traces.otf2"), (".", "traces.otf2")],
)
def test_the_output_may_be_a_folder_or_lack_its_ending(given, anchor):
    for size in (10, 5):
        run(FIB.format(size))
        result = perfloom("export", "--format", "otf2", "-o", given)
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert Otf2(anchor).entries() == {"__main__:fib": FIB_CALLS[5]}
    assert Path("app.py").exists()
    assert not list(Path().rglob(".perfloom*"))


def test_a_smaller_trace_leaves_none_of_the_earlier_locations():
    run(exported.FAMILY)
    otf2()
    run(FIB.format(5))
    otf2()
    assert sorted(os.listdir("out/traces")) == ["0.def", "0.evt"]


@pytest.mark.parametrize("name", ["a/notes.txt", "a", "a.def", "a.otf2"])
def test_what_is_not_an_archive_is_never_replaced(name):
    run(FIB.format(5))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    with pytest.raises(ProfilerError, match=r"holds something else\. Move"):
        exports.write_otf2("run.loom", "a.otf2")
    assert Path(name).read_text() == "mine"


def test_libotf2_is_loaded_only_for_the_export():
    run(FIB.format(5))
    code = """
        from profiler import trace
        from profiler._outputs import exports
        def is_loaded(): return "otf2.so" in open("/proc/self/maps").read()
        with trace("other.loom"): print(is_loaded())
        exports.write_otf2("run.loom", "run.otf2")
        print(is_loaded())
    """
    assert execute(python(code)).stdout.split() == ["False", "True"]


def test_a_build_without_the_writer_says_what_to_install(monkeypatch):
    run(FIB.format(5))
    monkeypatch.setattr(exports.otf2, "LIBRARY", os.path.abspath("absent.so"))
    with pytest.raises(ProfilerError, match="Install libotf2-trace-dev"):
        exports.write_otf2("run.loom", "run.otf2")
    assert sorted(os.listdir()) == ["app.py", "run.loom"]
