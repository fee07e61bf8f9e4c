"""`record --calls` as the program sees it, and calls in reports and exports."""

import csv
import json
import os
import sys
from pathlib import Path

import pytest
from call_helpers import app, counts, functions, own, record, recorded, size_of, traced
from helpers import PERFLOOM, execute, output_of, perfloom, unwrapped
from region_helpers import FAULTS

from profiler import ArgumentError, RecordingError, UnknownEventError, load, trace

pytestmark = pytest.mark.usefixtures("in_tmp_path")

VIEW = """
import sys
# With -X dev, Python loads that codec for the first extension module.
print(sorted(sys.modules.keys() - {"_perfloom_boot", "encodings.ascii"}))
print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys._xoptions, sys.warnoptions, __debug__)
print(__name__, sorted(globals()), sys.modules["__main__"].__dict__ is globals())
print(sys.gettrace(), sys.getprofile(), sys.getrecursionlimit())
def fails(): raise KeyError(sys._getframe(1).f_back is None)
fails()
"""


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["app.py", "-x", "two words"], []),
        (["app.py"], ["--c-calls"]),
        (["-I", "-O", "-X", "dev", "app.py"], []),
        (["-m", "app", "x"], []),
        (["-c", VIEW, "x"], []),
    ],
    ids=["script", "with C", "flags", "module", "command"],
)
def test_a_program_sees_and_prints_what_it_does_untraced(words, options):
    app(VIEW, prelude="")
    plain = execute([sys.executable, *words])
    result = record([sys.executable, *words], *options)
    assert (result.returncode, result.stdout) == (1, plain.stdout)
    assert "KeyError" in plain.stderr
    assert result.stderr.startswith(f"{plain.stderr}perfloom: ")
    assert own(functions()) == {"<module>": 1, "fails": 1}
    assert not any(name.startswith("site:") for name in functions())


def test_an_interrupt_ends_the_program_as_it_does_untraced():
    command = app("def main(): signal.raise_signal(signal.SIGINT)\nmain()")
    result = record(command)
    assert result.returncode == 130
    assert result.stderr.startswith(execute(command).stderr)
    assert load("run.loom").calls["__main__:main"].unfinished == 0


def test_a_program_may_have_a_module_called_profiler():
    Path("profiler.py").write_text("def mine(): pass")
    command = app("import profiler\nprofiler.mine()", prelude="")
    # Otherwise `python -m profiler` would find that module too.
    output_of([sys.executable, "-I", *PERFLOOM[1:], "record", "--calls", "--", *command])
    assert functions()["profiler:mine"].calls == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_pickles_what_the_script_defines(method):
    command = app(f"""
        import multiprocessing
        class Number(int): pass
        def double(number): return Number(2 * number)
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                assert pool.map(double, map(Number, range(20))) == [*range(0, 40, 2)]
    """)
    assert own(recorded(command, "--include", "double")) == {"double": 20}


def test_the_options_of_record_imply_calls_and_combine():
    command = app("def main(): repeat(300_000), fib(1), os.getpid()\nmain()")
    options = "--include main,repeat --include fib,getpid --exclude repeat --c-calls --no-timeline"
    output_of([*PERFLOOM, "record", *options.split(), "--call-events", FAULTS, "--", *command])
    found = functions()
    assert counts(found) == {"__main__:main": 1, "__main__:fib": 1, "posix:getpid": 1}
    assert found["__main__:main"].status == {FAULTS: "exact"}


def test_without_a_timeline_a_recorded_command_leaves_little():
    found = recorded(app("repeat(1_000_000)"), "--no-timeline", "--include=leaf", "-I", "10s")
    assert own(found) == {"leaf": 1_000_000}
    assert size_of() < 10_000


def test_only_native_calls_need_a_preloaded_library():
    command = ["sh", "-c", 'echo "$LD_PRELOAD"']
    env = os.environ | {"LD_PRELOAD": "libm.so.6"}
    assert record(command, "--no-native", env=env).stdout == "libm.so.6\n"
    first, second = record(command, env=env).stdout.split(":")
    assert (first, os.path.basename(second)) == ("libm.so.6", "libperfloom.so\n")
    assert "No call was recorded." in output_of([*PERFLOOM, "report"])


@pytest.fixture
def ranked():
    """Each order has another function first."""
    return traced("def main(): nap(), repeat(30)")


def test_a_report_sorts_and_limits_the_functions(ranked):
    def shown(*options):
        lines = output_of([*PERFLOOM, "report", *options]).splitlines()
        return [line.split() for line in lines if "__main__:" in line or "more function" in line]

    assert shown()[0][3] == "__main__:nap"
    assert shown("--sort", "total")[0][3] == "__main__:main"
    first, rest = shown("--sort", "calls", "-n", "1")
    assert (first[0], first[3:]) == ("30", ["__main__:leaf", "app.py:3"])
    assert " ".join(rest) == "... and 3 more functions"
    assert len(shown("-n", "0")) == 4
    assert repr(ranked) in repr(load("run.loom"))


def test_csv_and_json_have_each_function(ranked):
    text = output_of([*PERFLOOM, "export", "--calls", "-f", "csv"])
    ranked.to_csv("calls.csv")
    assert Path("calls.csv").read_text() == text
    document = json.loads(output_of([*PERFLOOM, "export", "-f", "json"]))
    for rows in (list(csv.DictReader(text.splitlines())), document["functions"]):
        assert {row["function"]: int(row["calls"]) for row in rows} == counts(ranked)
        for row in rows:
            function = ranked[row["function"]]
            assert (row["file"], int(row["line"])) == (function.file, function.line)
            assert float(row["seconds.exclusive"]) == pytest.approx(function.exclusive.seconds)


def test_hdf5_has_each_function(ranked):
    h5py = pytest.importorskip("h5py")
    output_of([*PERFLOOM, "export", "-o", "run.h5"])
    with h5py.File("run.h5") as file:
        table = file["functions"]
        assert dict(zip(table["function"].asstr(), table["calls"], strict=True)) == counts(ranked)


def test_pandas_has_each_function(ranked):
    pytest.importorskip("pandas")
    assert ranked.to_pandas()["calls"].to_dict() == counts(ranked)
    assert ranked.to_pandas(per_thread=True).index.names == ["function", "pid", "tid"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["record", "--calls", "-p", str(os.getpid())], "only in a program that perfloom starts"),
        (["record", "--no-timeline", "--rotate", "1M", "true"], "Give only one of the two"),
        (["record", "--call-events", "no-such-event", "true"], "no-such-event"),
        (["record", "--call-events", FAULTS, "--region-events", FAULTS, "true"], "not allowed"),
        (["report", "--sort", "size"], "own"),
        (["report", "-n", "-1"], "-n"),
        (["export", "--calls", "--regions"], "not allowed"),
    ],
    ids=["attach", "rotate", "event", "two lists", "sort", "limit", "two tables"],
)
def test_the_command_refuses_bad_options(words, message):
    result = perfloom(*words)
    assert result.returncode != 0
    assert message in unwrapped(result.stderr)
    assert "Traceback" not in result.stderr
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"output": 5}, TypeError, "path"),
        ({"output": "missing/run"}, RecordingError, "folder that exists"),
        ({"include": 5}, TypeError, "include"),
        ({"exclude": [len]}, TypeError, "exclude"),
        ({"include": "a\0b"}, ArgumentError, "include"),
        ({"exclude": "x," * 1000 + "x"}, ArgumentError, "more than 1,000 patterns"),
        ({"events": ["no-such-event"]}, UnknownEventError, "no-such-event"),
    ],
)
def test_a_trace_refuses_bad_arguments_and_leaves_nothing(options, error, message):
    with pytest.raises(error, match=message):
        trace(**options).start()
    assert "PERFLOOM_TRACE" not in os.environ
    assert os.listdir() == []


def test_a_running_trace_and_its_recording_cannot_be_started_again():
    code = """
        from profiler import ProfilerError
        with trace("run", include="leaf") as tracing:
            for again in (tracing, trace()):
                try: again.start()
                except ProfilerError as error: print(type(error).__name__)
            print(os.environ["PERFLOOM_TRACE"] == tracing.path == os.path.abspath("run.loom"))
            leaf()
        tracing.stop()
    """
    assert output_of(app(code)).split() == ["ArgumentError", "RecordingError", "True"]
    assert own(functions()) == {"leaf": 1}


def test_record_says_at_once_that_it_found_no_calls():
    assert "No call was recorded." in record(["true"]).stderr
    assert "No call" not in record([sys.executable, "-c", "pass"]).stderr
