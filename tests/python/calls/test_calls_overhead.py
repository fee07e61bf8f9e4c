"""The tracer's cost is taken out of sums, and stays in timelines."""

import pstats
from pathlib import Path

import pytest
from builder.core import MS, Probe, probing, write_rows
from call_helpers import NAP, app, functions, own, recorded, run, traced
from export_readers import Cube, Trace
from helpers import perfloom, unwrapped
from html_helpers import content_of
from native_helpers import compiled
from streams import BEGIN, CALL, REGION_END, RETURN, varints

from profiler import load
from profiler._outputs import exports

pytestmark = pytest.mark.usefixtures("in_tmp_path")

PYTHON, CALLBACK, GENERATOR, BUILTIN, NATIVE = range(1, 6)
TYPES = {"main": 0, "leaf": PYTHON, "steps": GENERATOR, "later": 99, "phase": 0}
IDS = {name: number for number, name in enumerate(TYPES, 1)}


def note(name, *numbers):
    return 64 * name + 4, len(varints(*numbers)), *numbers


def prices(callee, caller, unwinding=0):
    """In nanoseconds. A generator costs half of what a function does."""
    function = [round(1000 * price) for price in (callee, caller, unwinding)]
    return note(2, *function, 0, 0, 0, *(price // 2 for price in function))


def call(name, *inside):
    """Numbers are nanoseconds that pass, and tuples are marks."""
    begin, end = (BEGIN, REGION_END) if name == "phase" else (CALL, RETURN)
    return [(8 * IDS[name] + begin,), *inside, (end,)]


def written(*story):
    folder = write_rows(Path("run.loom"), [50 * MS, 100 * MS], [1, 2], has_calls=True)
    probe = Probe(probing(calls=True))
    for name, type in TYPES.items():
        probe.name(name, "app.py", 1, name != "phase", type)
    marks, now = [], 0
    for step in story:
        if isinstance(step, int):
            now += step
        else:
            marks.append((now, *step))
    probe.marks(marks, lane=1)
    probe.write(folder)
    return load(folder)


def nanoseconds(found):
    """Own and total."""
    return {
        name: (round(1e9 * each.exclusive.seconds), round(1e9 * each.seconds))
        for name, each in found.items()
    }


LOOP = [step for _ in range(1000) for step in (70, *call("leaf", 50), 25, *call("steps", 40))]
STORY = [prices(40, 30), *call("main", 500, *call("phase", *LOOP), 5 * MS)]


def test_callee_and_caller_each_pay_their_part_in_every_sum():
    recording = written(*STORY)
    total = 500 + 80_000 + 5 * MS
    expected = {"main": (total - 30_000, total), "leaf": (10_000,) * 2, "steps": (20_000,) * 2}
    assert nanoseconds(recording.calls) == expected
    assert nanoseconds(recording.regions) == {"phase": (80_000, 80_000)}
    assert recording.calls.overhead_seconds == 105_000 / 1e9
    assert "cost, 0.000105 s, is taken out" in unwrapped(perfloom("report", "run.loom").stdout)

    cube = Cube()
    assert cube.total("time", "leaf") == pytest.approx(10e-6)
    assert sum(cube.by_path("time").values()) == pytest.approx(total / 1e9)
    exports.write_pstats("run.loom", "run.pstats")
    totals = {key[2]: row[3] for key, row in pstats.Stats("run.pstats").stats.items()}
    assert (totals["main"], totals["steps"]) == pytest.approx((total / 1e9, 20e-6))


def test_timelines_keep_the_real_clock():
    (span,) = written(*STORY).regions.spans()
    assert span.end - span.begin == pytest.approx(185e-6)
    lengths = {each["name"]: each["end"] - each["begin"] for each in Trace().slices}
    assert lengths == {"main": 185_500 + 5 * MS, "phase": 185_000, "leaf": 50, "steps": 40}


def test_the_page_takes_the_cost_from_the_slices_in_which_it_fell():
    busy = [step for _ in range(10) for step in (MS, *call("leaf", MS))]
    written(prices(MS / 2, MS / 4), *call("main", *call("phase", *busy, 60 * MS)))
    page = content_of(Path("run.loom"))
    early, late = (0, 20 * MS), (20 * MS, 100 * MS)
    assert page.sums("functions", "total", *early) == {"main": 12.5 * MS, "leaf": 5 * MS}
    assert page.sums("functions", "total", *late) == {"main": 60 * MS, "leaf": 0}
    assert page.sums("regions", "own", *late) == {"phase": 60 * MS}
    assert page.paths("calls") == {("main",): 67.5 * MS, ("main", "leaf"): 5 * MS}
    assert page.lanes("regions")["main thread"][0][0].end == 80 * MS


def test_a_recording_with_no_prices_reads_as_it_is():
    calls = written(*STORY[1:]).calls
    assert (nanoseconds(calls)["leaf"], calls.overhead_seconds) == ((50_000, 50_000), 0)
    assert "taken out" not in repr(calls)


def test_fractions_of_a_nanosecond_add_up_and_an_unknown_type_is_free():
    loop = [step for _ in range(1000) for step in (10, *call("leaf", 5), *call("later", 7))]
    found = nanoseconds(written(prices(2.5, 0.25), *call("main", *loop, 1)).calls)
    assert found["later"] == (7000, 7000)
    assert found["main"][1] == 22_001 - 2750


def test_a_price_that_is_too_high_makes_nothing_negative_and_spares_a_sleep():
    found = nanoseconds(written(prices(400, 300), *STORY[1:]).calls)
    assert found["leaf"] == found["steps"] == (0, 0)
    assert 5 * MS - 2000 <= found["main"][0] == found["main"][1] <= 5 * MS


def test_what_a_short_call_could_not_pay_goes_to_its_caller_and_not_to_the_next():
    story = call("main", 100, *call("leaf", 10), *call("later", 500), 100)
    found = nanoseconds(written(prices(40, 30), *story).calls)
    assert found == {"main": (140, 640), "leaf": (0, 0), "later": (500, 500)}


def test_a_recursion_pays_on_its_way_down_and_up():
    story = []
    for _ in range(8):
        story = call("leaf", 50, *story, 50)
    found = nanoseconds(written(prices(40, 30, 10), *call("main", 100, *story, 100)).calls)
    assert found["main"] == (200 - 30 - 10, 1000 - 8 * 70 - 3 * 10)


def test_slow_work_is_taken_from_the_call_in_which_it_fell():
    story = call("main", 100, *call("later", 9 * MS, note(1, 8 * MS), 50), 100)
    found = nanoseconds(written(*story).calls)
    assert found == {"main": (200, MS + 250), "later": (MS + 50, MS + 50)}


def assert_plausible(found, count, least_ns=5):
    """No machine traces a call in less. Calls take most of the real time of such a loop."""
    assert least_ns <= 1e9 * found.overhead_seconds / count < 100_000
    assert not any("perfloom" in (function.file or "") for function in found.values())


@pytest.mark.parametrize(
    "options",
    [{}, {"c_calls": True}, {"timeline": False}, {"events": ["page-faults"]}],
    ids=["plain", "with C", "folded", "with readings"],
)
def test_a_real_trace_has_its_cost_taken_out(options):
    output = run(f"""
        def main(): repeat(100_000), nap()
        with trace(**{options!r}):
            began = time.monotonic()
            with region("all"): main()
            print(time.monotonic() - began)
    """)
    found = functions()
    assert own(found) == {"main": 1, "repeat": 1, "leaf": 100_000, "nap": 1}
    assert_plausible(found, 100_000)
    main, region = found["__main__:main"], load("run.loom").regions["all"]
    assert found["__main__:nap"].seconds >= NAP
    assert main.seconds <= region.seconds <= float(output) - 100_000 * 5e-9
    assert main.seconds + found.overhead_seconds >= NAP + 100_000 * 5e-9
    inside = [function for name, function in found.items() if "__main__" in name or "sleep" in name]
    assert sum(function.exclusive.seconds for function in inside) == pytest.approx(main.seconds)


def test_a_fork_inherits_the_prices():
    code = """
        if os.fork() == 0: repeat(300_000), os._exit(0)
        os.wait()
    """
    found = recorded(app(code))
    # Slow work alone would be far less than what the calls take.
    assert found.overhead_seconds > 300_000 * 15e-9


def test_regions_in_memory_are_without_the_cost_of_a_trace_beside_them():
    output = run("""
        from profiler import regions
        with trace(), regions() as found:
            began = time.monotonic()
            with region("all"): repeat(300_000)
            print(time.monotonic() - began - found["all"].seconds)
    """)
    assert float(output) > 300_000 * 15e-9


def test_excluded_calls_pay_where_they_cost():
    found = traced("def main(): [abs(1) for _ in range(300_000)]", c_calls=True, exclude="abs")
    assert_plausible(found, 300_000)


def test_native_calls_have_a_price():
    source = "void leaf(void) {}\nint main(void) { for (int i = 0; i < 300000; i++) leaf(); }"
    found = recorded(compiled(source))
    assert {name: function.calls for name, function in found.items()} == {
        "main": 1,
        "leaf": 300_000,
    }
    assert_plausible(found, 300_000, least_ns=10)


def test_the_programs_own_hooks_and_collector_see_nothing_of_the_calibration():
    output = run("""
        import gc
        files = set()
        def hook(frame, event, argument): files.add(frame.f_code.co_filename)
        gc.collect(), gc.disable(), gc.set_debug(gc.DEBUG_SAVEALL)
        sys.settrace(hook), sys.setprofile(hook)
        with trace(): pass
        with trace(c_calls=True): pass
        sys.settrace(None), sys.setprofile(None), gc.collect()
        files |= {each.__code__.co_filename for each in gc.garbage if hasattr(each, "__code__")}
        print("<perfloom>" in files, gc.isenabled(), signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """)
    assert output == "False False set()\n"


def test_waiting_for_a_cpu_is_the_tracers_in_its_share_and_sleep_is_not():
    output = run("""
        import subprocess
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rivals = [subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"]) for _ in "123"]
        def naps():
            for _ in range(20): repeat(1000), time.sleep(0.01)
        try:
            with trace():
                cpu = time.thread_time()
                repeat(1_000_000)
                print(time.thread_time() - cpu)
            with trace("naps"): naps()
        finally:
            for rival in rivals: rival.kill(), rival.wait()
    """)
    # It has waited three times as long as it ran, and about half of both was the tracer's.
    assert functions().overhead_seconds > float(output)
    assert functions("naps.loom")["__main__:naps"].exclusive.seconds >= 0.2
