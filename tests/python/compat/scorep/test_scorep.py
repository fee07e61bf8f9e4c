"""`scorep.user`, `scorep.instrumenter` and the older interface."""

import os
import re
import sys

import pytest
from helpers import execute, output_of
from scorep_helpers import attempt, entries, environment, otf2_print, paths, profiled, run, write

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MODULE = "__main__:<module>"
MARKED = """
import scorep

def plain(): pass

@scorep.user.region()
def unnamed(): pass

@scorep.user.region("named")
def named(): plain()

class Solver:
    @scorep.user.region()
    def step(self): pass

scorep.user.region_begin("pair")
with scorep.user.region("block"):
    named()
scorep.user.region_end("pair")
unnamed()
with scorep.instrumenter.enable():
    unnamed()
    Solver().step()
with scorep.instrumenter.disable():
    unnamed()
    Solver().step()
    plain()
scorep.user.parameter_int("n", 1)
print("done")
"""


@pytest.mark.parametrize("kind", ["profile", "trace", "cProfile", "cTrace"])
def test_the_trace_has_the_scripts_calls_and_nothing_of_ours(kind):
    assert run(MARKED, f"--instrumenter-type={kind}") == "done\n"
    assert paths() == [
        MODULE,
        *(
            f"{MODULE} > {path}"
            for path in (
                "__main__:Solver",
                "user:pair",
                "user:pair > user:block",
                "user:pair > user:block > user:named",
                "user:pair > user:block > user:named > __main__:named",
                "user:pair > user:block > user:named > __main__:named > __main__:plain",
                *["__main__:unnamed", *["__main__:unnamed", "__main__.Solver:step"] * 2],
            )
        ),
    ]


@pytest.mark.parametrize("option", ["--noinstrumenter", "--nopython"])
def test_without_the_instrumenter_only_what_is_marked_is_recorded(option):
    run(MARKED, option)
    expected = {"__main__:unnamed": 3, "__main__.Solver:step": 2}
    expected |= dict.fromkeys(["user:pair", "user:block", "user:named"], 1)
    assert entries() == expected
    assert profiled().items() >= expected.items()


def test_the_dummy_records_nothing():
    assert run(MARKED, "--instrumenter-type=dummy") == "done\n"
    assert paths() == []


def test_under_plain_python_nothing_happens():
    write("app.py", MARKED + "scorep.user.region_end('x')\nscorep.user.force_finalize()")
    result = execute([sys.executable, "app.py"], env=environment())
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")
    assert os.listdir() == ["app.py"]


def test_a_switch_has_its_region_only_when_it_changes_the_state():
    write("other.py", "def work(): pass")
    script = """
        from other import work
        from scorep.instrumenter import disable, enable, register, unregister

        @enable("recursion")
        def recurse(n):
            if n: recurse(n - 1)

        with enable("on"):
            work()
            with enable("on again"), disable(region_name="off"), disable("off again"):
                work()
        work()
        recurse(1)
        work()
        register()
        work()
        unregister()
        work()
    """
    run(script, "--noinstrumenter")
    assert paths() == [
        "user_instrumenter:on",
        "user_instrumenter:on > other:work",
        "user_instrumenter:on > user_instrumenter:off",
        "user_instrumenter:recursion",
        "user_instrumenter:recursion > __main__:recurse",
        "user_instrumenter:recursion > __main__:recurse > __main__:recurse",
        "other:work",
    ]


def test_the_instrumenter_stays_on_until_the_last_of_two_overlapping_blocks_ends():
    script = """
        import asyncio, scorep

        def late(): pass
        def after(): pass

        @scorep.instrumenter.enable()
        async def task(turns):
            for _ in range(turns):
                await asyncio.sleep(0)
            late()

        async def main():
            await asyncio.gather(task(1), task(5))

        asyncio.run(main())
        after()
    """
    run(script, "--noinstrumenter")
    found = entries()
    assert (found["__main__:late"], found["__main__:after"]) == (2, 0)


def test_a_decorated_generator_or_coroutine_is_in_its_region_while_it_runs():
    script = """
        import asyncio, inspect, scorep

        @scorep.user.region("numbers")
        def numbers():
            "Some."
            with scorep.user.region("body"):
                pass
            yield 1

        @scorep.user.region("task")
        async def task():
            with scorep.user.region("body"):
                return 2

        print(*numbers(), asyncio.run(task()), inspect.iscoroutinefunction(task), numbers.__doc__)
    """
    assert run(script, "--noinstrumenter") == "1 2 True Some.\n"
    assert {path for path in paths() if "body" in path} == {
        "user:numbers > user:body",
        "user:task > user:body",
    }


@pytest.mark.parametrize("options", [[], ["--noinstrumenter"]])
def test_a_decorated_function_has_one_definition_with_the_instrumenter_on_and_off(options):
    script = """
        import scorep
        @scorep.user.region()
        def foo(): pass
        foo()
        with scorep.instrumenter.disable():
            foo()
        with scorep.instrumenter.enable():
            foo()
    """
    run(script, *options)
    (definition,) = re.findall(r'^REGION .* Name: "__main__:foo".*', otf2_print("-G"), re.MULTILINE)
    assert "app.py" in definition
    assert entries()["__main__:foo"] == profiled()["__main__:foo"] == 3


def test_an_end_without_a_begin_is_reported_once_and_marked():
    script = """
        import scorep.user
        with scorep.user.region("outer"):
            for _ in range(2):
                scorep.user.region_end("lost")
        scorep.user.region_begin("never ended")
    """
    result = attempt(script, "--noinstrumenter")
    assert result.returncode == 0
    assert re.fullmatch(r"scorep: The region 'user:lost' was ended .*\n", result.stderr)
    assert paths() == ["user:outer", *["user:outer > error_region"] * 2, "user:never ended"]
    assert re.search(r'Parameter: "leave-region" <\d+>, Value: "user:lost"', otf2_print())


def test_parameters_keep_their_type_and_a_bad_one_does_not_end_the_script():
    script = """
        from scorep.user import *
        with region("r"):
            parameter_int("a", -2**63)
            parameter_uint("b", 2**64 - 1)
            parameter_string("c", "größe")
            parameter_uint("negative", -1)
            parameter_int("text", "1")
    """
    result = attempt(script)
    assert result.returncode == 0
    assert re.findall(r"parameter '(\w+)' is left out", result.stderr) == ["negative", "text"]
    assert re.findall(r'PARAMETER_(\w+) .*Parameter: "(\w+)".*Value: (\S+)', otf2_print()) == [
        ("INT64", "a", str(-(2**63))),
        ("UINT64", "b", str(2**64 - 1)),
        ("STRING", "c", '"größe"'),
    ]


def test_while_recording_is_off_nothing_is_recorded():
    script = """
        import scorep
        instrumenter, user = scorep.instrumenter, scorep.user
        def hidden(): pass
        def shown(): pass
        user.region_begin("before")
        user.disable_recording()
        user.region_end("before")
        with instrumenter.enable(), user.region("hidden"):
            hidden()
            user.parameter_int("hidden", 1)
        user.region_begin("hidden")
        user.enable_recording()
        user.region_end("hidden")
        shown()
    """
    run(script)
    assert paths() == [MODULE, f"{MODULE} > user:before", f"{MODULE} > __main__:shown"]
    assert "hidden" not in otf2_print()
    assert re.findall(r"MEASUREMENT_ON_OFF .*Mode: (\w+)", otf2_print()) == ["OFF", "ON"]


def test_the_instrumenter_file_marks_a_module_beside_the_script():
    write("library.py", "def outer(): inner()\ndef inner(): pass")
    write("second.py", "def top(): below()\ndef below(): pass")
    marks = """
        import library, scorep, second
        scorep.user.instrument_module(library)
        scorep.user.instrument_module(library)
        second.top = scorep.user.instrument_function(second.top, scorep.instrumenter.enable)
    """
    write("elsewhere/marks.py", marks)
    script = "import library, second\nlibrary.outer()\nsecond.top()\nsecond.below()"
    run(script, "--noinstrumenter", "--instrumenter-file=elsewhere/marks.py")
    assert paths() == [
        "library:outer",
        "library:outer > library:inner",
        "second:top",
        "second:top > second:below",
    ]


def test_a_failing_instrumenter_file_stops_the_run():
    write("marks.py", "\nimport absent")
    result = attempt("print('ran')", "--instrumenter-file", "marks.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.findall(r'File ".*/(.*)", line (\d+)', result.stderr) == [("marks.py", "2")]
    assert "the script was not run" in result.stderr


def test_force_finalize_writes_at_once():
    script = """
        import os, scorep
        def before(): pass
        def after(): pass
        scorep.user.reregister_exit_handler()
        before()
        scorep.user.force_finalize()
        with scorep.user.region("late"), scorep.instrumenter.enable():
            after()
        scorep.register()
        scorep.user.force_finalize()
        os._exit(0)
    """
    run(script)
    assert entries() == {MODULE: 1, "__main__:before": 1}
    assert sorted(os.listdir()) == ["app.py", "exp"]


def test_register_starts_a_measurement_under_plain_python():
    script = """
        import multiprocessing.util, time, scorep

        def early(): pass
        def work(): pass
        def child():
            time.sleep(0.2)
            work()

        early()
        scorep.register()
        scorep.register()
        if __name__ == "__main__":
            scorep.user_region_begin("old", "app.py", 1)
            scorep.user_parameter_int("a", -1)
            scorep.user_parameter_uint("b", 1)
            scorep.user_parameter_string("c", scorep.__version__)
            work()
            scorep.user_region_end("old")
            scorep.user_disable_recording()
            work()
            scorep.user_enable_recording()
            multiprocessing.get_context("spawn").Process(target=child).start()
    """
    write("app.py", script)
    output_of([sys.executable, "app.py"], env=environment())
    assert paths()[:2] == ["user:old", "user:old > __main__:work"]
    assert entries()["__main__:work"] == 2
    assert otf2_print().count("PARAMETER_") == 3
    assert sorted(os.listdir()) == ["app.py", "exp"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_have_the_parents_options_filter_and_instrumenter_file(method):
    write("library.py", "def helper(): pass\ndef traced(): pass")
    write(
        "marks.py", "import library, scorep\nlibrary.helper = scorep.user.region()(library.helper)"
    )
    write("filter", "SCOREP_REGION_NAMES_BEGIN EXCLUDE *:noise SCOREP_REGION_NAMES_END")
    script = f"""
        import library, multiprocessing, scorep

        @scorep.user.region()
        def work(n):
            library.helper()
            library.traced()
            with scorep.instrumenter.enable("on"), scorep.user.region("noise"):
                library.traced()
            return n * n

        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(work, range(4)))
    """
    options = "--noinstrumenter", "--instrumenter-file=marks.py"
    assert run(script, *options, SCOREP_FILTERING_FILE="filter") == "[0, 1, 4, 9]\n"
    names = ["__main__:work", "library:helper", "user_instrumenter:on", "library:traced"]
    assert entries() == dict.fromkeys(names, 4)


def test_threads_reloads_and_subprocesses_are_traced():
    write("library.py", "def work(): pass")
    script = """
        import importlib, library, subprocess, sys, threading
        threading.Thread(target=library.work).start()
        importlib.reload(library).work()
        subprocess.run([sys.executable, "-c", "import library; library.work()"], check=True)
    """
    run(script)
    found = entries()
    assert (found["library:work"], found["library:<module>"]) == (3, 3)
    assert not [name for name in found if name.startswith(("scorep", "profiler", "_perf", "site"))]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [f"{MODULE} > user:r > outer > inner"]),
        (["--noinstrumenter"], ["user:r > outer > inner"]),
        (["--nocompiler"], []),
    ],
)
def test_instrumented_native_code_is_recorded(options, expected):
    write("native.c", "void inner(void) {}\nvoid outer(void) { inner(); }")
    output_of(["cc", "-shared", "-fPIC", "-finstrument-functions", "native.c", "-o", "native.so"])
    script = """
        import ctypes, scorep
        outer = ctypes.CDLL("./native.so").outer
        with scorep.user.region("r"):
            outer()
        scorep.user.disable_recording()
        outer()
    """
    run(script, *options)
    assert [path for path in paths() if path.endswith("> inner")] == expected
