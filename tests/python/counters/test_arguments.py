"""Bad arguments give clear errors, and start nothing."""

import subprocess
from pathlib import Path

import pytest

from profiler import ArgumentError, ProfilerError, list_events, profiler

GOOD = {"program_args": ["true"], "events_groups": [["task-clock"]]}


@pytest.mark.parametrize(
    ("name", "value", "kind", "words"),
    [
        ("program_args", "/bin/sleep 1", TypeError, r"\['/bin/sleep', '1'\]"),
        ("program_args", b"true", TypeError, "one string"),
        ("program_args", Path("/bin/true"), TypeError, "must be a list"),
        ("program_args", None, TypeError, "program_args"),
        ("program_args", ["sleep", 1], TypeError, r"program_args\[1\]"),
        ("program_args", [], ArgumentError, "no program"),
        ("program_args", [""], ArgumentError, "no program"),
        ("program_args", ["true", "a\0b"], ArgumentError, "NUL"),
        ("program_args", ["true", "\ud800"], ValueError, "ud800"),
        ("events_groups", [], ArgumentError, "empty"),
        ("events_groups", [[]], ArgumentError, r"events_groups\[0\] is empty"),
        ("events_groups", [["faults"], []], ArgumentError, r"events_groups\[1\] is empty"),
        ("events_groups", [[" "]], ArgumentError, "empty event name"),
        ("events_groups", ["faults\0"], ArgumentError, "NUL"),
        ("events_groups", ["x" * 5000], ArgumentError, "limit"),
        ("events_groups", ["faults"] * 100_000, ArgumentError, "limit"),
        ("events_groups", "faults", TypeError, "one string"),
        ("events_groups", None, TypeError, "events_groups"),
        ("events_groups", [[1]], TypeError, "a name"),
        ("events_groups", [None], TypeError, r"events_groups\[0\]"),
        ("events_groups", [[["faults"]]], TypeError, "a name"),
        ("env", ["A=1"], TypeError, "mapping"),
        ("env", {"A": 1}, TypeError, "'A'"),
        ("env", {"A=B": "1"}, ArgumentError, "A=B"),
        ("cwd", 3, TypeError, "cwd"),
        ("cwd", "/absent", ProfilerError, "/absent"),
        ("cwd", "/dev/null", ProfilerError, "/dev/null"),
        ("stdin", "/absent", ArgumentError, "/absent"),
        ("stdout", "/absent/file", ArgumentError, "/absent/file"),
        ("stdout", subprocess.PIPE, ArgumentError, "pipe"),
        ("stdout", 987, ArgumentError, "stdout"),
        ("stderr", 1.5, TypeError, "stderr"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_setting(name, value, kind, words):
    with pytest.raises(kind, match=words):
        profiler(**{**GOOD, name: value}).run()


@pytest.mark.parametrize("method", ["run", "stream"])
@pytest.mark.parametrize(
    ("name", "value", "kind", "words"),
    [
        ("sample_period", float("nan"), ArgumentError, "NaN"),
        ("sample_period", 9e-6, ArgumentError, "10 microseconds"),
        ("sample_period", 1e-300, ArgumentError, "10 microseconds"),
        ("sample_period", float("inf"), ArgumentError, "sample_period"),
        ("sample_period", 10**400, ArgumentError, "sample_period"),
        ("sample_period", "0.01", TypeError, "sample_period"),
        ("sample_period", True, TypeError, "sample_period"),
        ("timeout", float("nan"), ArgumentError, "NaN"),
        ("timeout", 0, ArgumentError, "timeout"),
        ("timeout", -1, ArgumentError, "timeout"),
        ("timeout", "5", TypeError, "timeout"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_time(workload, tmp_path, method, name, value, kind, words):
    perf = profiler(workload("announce", tmp_path / "ran"), ["task-clock"])
    with pytest.raises(kind, match=words):
        getattr(perf, method)(**{name: value})
    assert not (tmp_path / "ran").exists()


def test_an_argument_error_is_both_kinds_of_error():
    assert issubclass(ArgumentError, ProfilerError)
    assert issubclass(ArgumentError, ValueError)


def test_a_flat_list_is_one_group_each():
    flat = profiler(["true"], ["task-clock", "faults", ("minor-faults", "cpu-clock")])
    nested = profiler(["true"], [["task-clock"], ["faults"], ["minor-faults", "cpu-clock"]])
    assert repr(flat) == repr(nested)
    assert flat.run().columns == ["task-clock", "faults", "minor-faults", "cpu-clock"]


def test_paths_may_be_pathlike(workload, tmp_path):
    command = (Path(workload()[0]), b"announce", Path("pid"))
    data = profiler(command, ["task-clock"], cwd=tmp_path).run()
    assert int((tmp_path / "pid").read_text()) == data.pid


def test_a_bad_signal_or_pattern():
    with profiler(**GOOD).stream() as stream, pytest.raises(ArgumentError, match="no signal 99"):
        stream.send_signal(99)
    with pytest.raises(TypeError, match="pattern"):
        list_events(5)
