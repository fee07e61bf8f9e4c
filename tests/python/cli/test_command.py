"""The command line as people type it, and the subcommands that run no target."""

import json
import os
import re
import subprocess
import sysconfig
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import HAS_PMU, PARANOID, PERFLOOM, execute, output_of, perfloom, python, unwrapped

from profiler import list_events
from profiler._cli.main import main
from profiler._cli.options.values import event_list, percentage


@pytest.fixture
def stat(tmp_path):
    """The JSON report for some options. It runs in this process, as there are many to try."""

    def run(*options):
        assert main(["stat", "--json", "-o", str(tmp_path / "report"), *options, "true"]) == 0
        return json.loads((tmp_path / "report").read_text())

    return run


@pytest.mark.parametrize(
    ("typed", "groups"),
    [
        ("a", [["a"]]),
        ("a:u,{b,c}", [["a:u"], ["b", "c"]]),
        (" a , { b , c } , d ,", [["a"], ["b", "c"], ["d"]]),
        ("a\r\n{b,\r\nc}\r\n", [["a"], ["b", "c"]]),
        ("{a,b}:u,{c}", [["a:u", "b:u"], ["c"]]),
        ("cpu/event=1,umask=2/u,a", [["cpu/event=1,umask=2/u"], ["a"]]),
        ("{p/x=1,y=2/,q/z/}:k", [["p/x=1,y=2/k", "q/z/k"]]),
        ("mem:0x10/8:w,MEM:0x20/4,p/x/", [["mem:0x10/8:w"], ["MEM:0x20/4"], ["p/x/"]]),
        ("sched:sched_switch,perf::A:u=1", [["sched:sched_switch"], ["perf::A:u=1"]]),
    ],
)
def test_event_lists_are_grouped_as_in_perf(typed, groups):
    assert event_list(typed) == groups


def test_event_options_add_up(stat):
    report = stat(
        "-e", "{faults,task-clock}:u", "--event", "cpu-clock", "-efaults", "--events=faults"
    )
    assert list(report["events"]) == ["faults:u", "task-clock:u", "cpu-clock", "faults", "faults#2"]
    assert all(event["count"] > 0 for event in report["events"].values())


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        *((text, 0.01) for text in ("10", "10ms", "10 ms", "10MS", "10msec", ".01s", "1e-2s")),
        *((text, 1e-5) for text in ("0", "10us", "10µs", "10μs", "10usec", "10000ns", "0.01")),
        *((text, 120) for text in ("2m", "2min", "2 minutes", "120sec", "120 secs", "120 seconds")),
        ("1.5s", 1.5),
        ("1 hour", 3600),
    ],
)
def test_durations(stat, typed, seconds):
    assert stat("-I", typed)["sample_period"] == seconds


@pytest.mark.parametrize(
    ("option", "typed"),
    [
        *(("-I", text) for text in ("", "fast", "nan", "1,5ms", "10 parsecs", "10mss", "10ss")),
        *(("-e", text) for text in ("{a,b", "a}", "{{a}}", "{a}{b}")),
        ("--timeout", "soon"),
    ],
)
def test_a_malformed_value_is_quoted(stat, capsys, option, typed):
    with pytest.raises(SystemExit, match="125"):
        stat(option, typed)
    assert repr(typed) in unwrapped(capsys.readouterr().err)


@pytest.mark.parametrize("typed", ["", ",", "{}", "faults,{ }"])
def test_an_empty_event_list(stat, capsys, typed):
    with pytest.raises(SystemExit, match="125"):
        stat("-e", typed)
    assert "empty" in capsys.readouterr().err


def listed(*arguments):
    text = output_of([*PERFLOOM, "list", *arguments])
    return set(re.findall(r"^  (\S+)  ", text, re.MULTILINE))


def test_list_shows_what_can_be_counted():
    events = list_events()
    shown, everything = listed(), listed("--all")
    assert {event.name for event in events if event.supported} <= shown
    assert everything >= {event.name for event in events}
    assert HAS_PMU or "instructions" in everything - shown


def test_list_with_a_pattern():
    shown = listed("FAULT")
    assert "page-faults" in shown
    assert "task-clock" not in shown
    result = perfloom("list", "page-fualts")
    assert (result.returncode, result.stdout) == (1, "")
    assert "page-faults" in result.stderr


def test_list_as_json():
    entries = json.loads(output_of([*PERFLOOM, "list", "--json"]))
    assert [(entry["name"], entry["reason"]) for entry in entries] == [
        (event.name, event.reason) for event in list_events()
    ]


@pytest.mark.parametrize("arguments", [["list", "--all"], ["doctor"]], ids=str)
def test_a_closed_pipe_is_no_crash(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        result = perfloom(*arguments, capture_output=False, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, "")


def test_doctor():
    text = unwrapped(output_of([*PERFLOOM, "doctor"]))
    assert f"perf_event_paranoid at {PARANOID}" in text
    assert "yes Software events" in text
    assert ("no hardware PMU" in text) != HAS_PMU


@pytest.mark.skipif(PARANOID != 2, reason="perf_event_paranoid is not 2")
def test_doctor_tells_an_ordinary_user_what_to_change(as_ordinary_user):
    code = """
        import contextlib, io
        with contextlib.redirect_stdout(io.StringIO()) as text:
            result = sys.modules["profiler._cli.main"].main(["doctor"]), text.getvalue()
    """
    status, text = as_ordinary_user(code)
    assert status == 0
    assert "no Kernel mode" in unwrapped(text)
    assert "sysctl kernel.perf_event_paranoid=1" in unwrapped(text)


def test_the_script_and_the_module_are_one_command():
    script = Path(sysconfig.get_path("scripts"), "perfloom")
    assert output_of([script, "--help"]) == output_of([*PERFLOOM, "--help"])
    assert output_of([script, "--version"]).split() == ["perfloom", version("perfloom")]
    assert execute([script, "stat", "sh", "-c", "exit 43"]).returncode == 43


@pytest.mark.parametrize("command", ["stat", "top", "list", "doctor"])
def test_help_has_an_example(command):
    assert command in output_of(PERFLOOM)
    assert f"\n  perfloom {command}" in output_of([*PERFLOOM, command, "--help"])


def test_an_unknown_subcommand():
    result = perfloom("stats")
    assert (result.returncode, result.stdout) == (125, "")
    assert "stats" in result.stderr


@pytest.mark.parametrize(
    ("words", "start"),
    [
        ("-o out.csv", "event,count"),
        ("-o out.JSON", "{"),
        ("-o out.json -r 2", "{"),
        ("-o out.json --csv", "event,count"),
        ("-o out.txt", "\ntrue"),
    ],
)
@pytest.mark.usefixtures("in_tmp_path")
def test_the_ending_of_stat_s_output_chooses_the_format(words, start):
    assert main(["stat", *words.split(), "true"]) == 0
    assert Path(words.split()[1]).read_text().startswith(start)


@pytest.mark.parametrize(("typed", "share"), [("0", 0), ("0.05%", 0.0005), ("1", 0.01)])
def test_percentages_that_leave_no_doubt(typed, share):
    assert percentage(typed) == pytest.approx(share)


def test_the_version_is_looked_up_when_it_is_asked_for():
    code = "import sys, profiler; print('importlib.metadata' in sys.modules, profiler.__version__)"
    assert output_of(python(code)).split() == ["False", version("perfloom")]
