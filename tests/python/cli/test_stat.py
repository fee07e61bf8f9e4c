"""perfloom stat: its formats, its streams, its exit status and its signals."""

import csv
import fcntl
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import (
    FAULT_NOISE,
    HAS_PMU,
    PATIENCE,
    PERFLOOM,
    announced,
    descendant,
    descendants,
    execute,
    output_of,
    perfloom,
    process,
    unwrapped,
    wait_for,
)

from profiler import profiler

#: No machine counts this: context switches happen in kernel mode.
NEVER = "context-switches:u"
EVENTS = ["-e", "task-clock,page-faults"]


@pytest.fixture(scope="module")
def busy(workload):
    return workload("pages", 5000, "spin", 40)


@pytest.fixture(scope="module")
def faults(busy):
    return pytest.approx(profiler(busy, ["page-faults"]).run()[-1][0], abs=FAULT_NOISE)


def stat(*arguments, **options):
    result = perfloom("stat", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def test_totals_and_rates(busy, faults):
    result = stat("--", *busy)
    assert result.stdout == ""
    count = re.search(r"^ *([\d,]+) +page-faults .*/s", result.stderr, re.MULTILINE)[1]
    assert int(count.replace(",", "")) == faults
    assert re.search(r"task-clock .*CPUs", result.stderr)
    assert "context-switches" in result.stderr
    assert HAS_PMU or not re.search(r"\d +instructions", result.stderr)


def test_intervals_as_text(busy, faults):
    lines = stat(*EVENTS, "-I", "2ms", "--", *busy).stderr.splitlines()
    assert lines[0].split()[0] == "time"
    rows = [line.replace(",", "").split() for line in lines[1 : lines.index("")]]
    assert len(rows) > 1
    assert sum(int(row[2]) for row in rows) == faults


def test_totals_as_csv(busy, faults):
    text = stat("--csv", "-e", f"faults,{NEVER},software/config=2,config1=0/", *busy).stderr
    counted, refused, with_comma = csv.DictReader(text.splitlines())
    assert (counted["event"], int(counted["count"]), counted["status"]) == (
        "faults",
        faults,
        "exact",
    )
    assert (refused["count"], refused["status"]) == ("", "unsupported")
    assert "kernel mode" in refused["note"]
    assert with_comma["count"] == counted["count"]


def test_intervals_as_csv(busy, faults, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("old results\n" * 10_000)
    result = stat("--csv", "-I", "1", "-e", f"faults,{NEVER}", "-o", path, "--", *busy)
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header[:3] == ["time", "faults", NEVER]
    assert sum(int(row[1]) for row in rows) == faults
    assert {row[2] for row in rows} == {""}
    times = [float(row[0]) for row in rows]
    assert times == sorted(set(times))
    assert "kernel mode" in unwrapped(result.stderr)


@pytest.mark.parametrize("interval", [[], ["-I", "100us"], ["-I", "1h"]], ids=str)
def test_json(busy, faults, interval):
    report = json.loads(stat("--json", *interval, "-e", f"faults,{NEVER}", "--", *busy).stderr)
    assert (report["command"], report["returncode"], report["complete"]) == (busy, 0, True)
    assert report["events"]["faults"]["count"] == faults
    assert report["events"][NEVER]["count"] is None
    assert ("rows" in report) == bool(interval)
    if interval:
        assert report["columns"][:3] == ["time", "faults", NEVER]
        assert sum(row[1] for row in report["rows"]) == report["events"]["faults"]["count"]


@pytest.mark.parametrize("options", [[], ["--csv"], ["--json"], ["-I", "1ms"]], ids=str)
def test_the_targets_streams_are_its_own(options, tmp_path):
    command = ["--", "sh", "-c", "cat; echo error >&2"]
    assert stat(*options, *command, input="input\n").stdout == "input\n"
    result = stat(*options, *EVENTS, "-o", tmp_path / "report", *command, input="input\n")
    assert (result.stdout, result.stderr) == ("input\n", "error\n")
    assert "page-faults" in (tmp_path / "report").read_text()


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_output_to_standard_output_on_request(name, tmp_path):
    with (tmp_path / "log").open("w") as log:
        print("before", file=log, flush=True)
        stat("--json", "-o", name, "true", stdout=log, capture_output=False)
    before, report = (tmp_path / "log").read_text().split("\n", 1)
    assert (before, json.loads(report)["returncode"]) == ("before", 0)


def test_a_file_under_dev_is_replaced_like_any_other_and_each_rank_has_its_own():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for _ in range(2):
            stat("-o", f"{folder}/a.json", "true")
        assert json.loads(Path(folder, "a.json").read_text())["returncode"] == 0
        rank = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}
        stat("-o", f"{folder}/a.json", "true", env=os.environ | rank)
        assert len(os.listdir(folder)) == 2


def test_the_targets_options_are_its_own():
    words = ["-e", "--json", "--", "-o", "x", "--help"]
    for separator in ([], ["--"]):
        assert stat(*separator, "printf", "%s ", *words).stdout.split() == words


@pytest.mark.parametrize("env", [{}, {"LANG": "C", "ODD": "a=b\n"}], ids=str)
def test_the_target_inherits_what_it_would_from_the_shell(program, tmp_path, env):
    def inherited(*prefix):
        script = 'trap "" HUP; exec "$@" >out 2>/dev/null <&- 7</dev/zero'
        output_of(["/bin/sh", "-c", script, "sh", *prefix, program("inherited")], **place)
        return (tmp_path / "out").read_text().splitlines()

    place = {"env": env, "cwd": tmp_path}
    assert inherited(*PERFLOOM, "stat", "-o", "report", "--") == inherited()


@pytest.mark.parametrize(
    ("steps", "status"), [(["exit", 43], 43), (["exit", 2], 2), (["crash", "-"], 139)]
)
def test_it_exits_with_the_targets_status(workload, steps, status):
    result = perfloom("stat", "--", *workload(*steps))
    assert result.returncode == status
    assert "page-faults" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--", "/etc/passwd"], 126, "/etc/passwd"),
        (["--", "/usr"], 126, "/usr"),
        ([], 125, "no command"),
        (["-e", "page-fualts", "true"], 125, "page-faults"),
        (["-e", NEVER, "true"], 125, "kernel mode"),
        (["--strict", "-e", f"faults,{NEVER}", "true"], 125, "kernel mode"),
        (["-I", "1us", "true"], 125, "10 microseconds"),
        (["--csv", "--json", "true"], 125, "--csv"),
        (["--no-such-option", "true"], 125, "--no-such-option"),
        (["-o", "/absent/report", "true"], 125, "/absent/report"),
        (["-o", "/dev/full", "true"], 125, "No space"),
    ],
    ids=str,
)
def test_failures_have_their_own_status(arguments, status, words):
    result = perfloom("stat", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in unwrapped(result.stderr)
    assert "Traceback" not in result.stderr


def test_a_run_that_fails_to_start_changes_no_file(tmp_path):
    (tmp_path / "old").write_text("results")
    for name in ("old", "new"):
        assert perfloom("stat", "-o", tmp_path / name, "no-such-program").returncode == 127
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "results"}


def test_timeout(workload, tmp_path):
    result = perfloom("stat", "--json", "--timeout", "50ms", *workload("await", tmp_path / "never"))
    assert result.returncode == 128 + signal.SIGTERM
    assert json.loads(result.stderr)["timed_out"]


def test_a_closed_pipe_does_not_disturb_the_target(workload):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        command = [*PERFLOOM, "stat", "-I", "1", "-o", "-", *workload("spin", 100, "exit", 43)]
        result = execute(command, capture_output=False, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (43, "")


def test_a_full_pipe_that_does_not_block_loses_nothing(workload, spawn, tmp_path):
    """Targets such as Node.js and ssh switch the stream that they share with us to that mode."""
    ready = tmp_path / "ready"
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    target = workload("announce", ready, "spin", 200)
    command = spawn([*PERFLOOM, "stat", "--json", "-I", "100us", *target], stderr=writing)
    os.close(writing)
    with open(reading) as pipe:
        (pid,) = announced(ready)
        wait_for(lambda: process(pid) is None, "the target's end")
        assert json.load(pipe)["complete"]
    assert command.wait(PATIENCE) == 0


@pytest.fixture
def waiting(workload, spawn, tmp_path):
    """Starts the command on a target that takes `steps`, and then waits for the file `go`."""

    def start(*steps, launcher=spawn):
        ready, report = tmp_path / "ready", tmp_path / "report"
        target = workload("pages", 1000, *steps, "announce", ready, "await", tmp_path / "go")
        command = [*PERFLOOM, "stat", "--json", "-I", "1ms", "-o", report, *EVENTS, "--", *target]
        started = launcher(command, stdout=subprocess.PIPE)
        announced(ready)
        wait_for(lambda: report.read_text().count("\n") > 2, "the first rows")
        return started

    return start


def final_report(command, folder):
    command.wait(PATIENCE)
    report = json.loads((folder / "report").read_text())
    assert report["events"]["page-faults"]["count"] > 0
    return command.returncode, report["returncode"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_goes_to_the_target_and_the_report_is_written(waiting, tmp_path, number):
    command = waiting()
    command.send_signal(number)
    assert final_report(command, tmp_path) == (128 + number, -number)


def test_a_target_that_handles_the_signal_runs_on(waiting, tmp_path):
    command = waiting("catch", int(signal.SIGTERM))
    for _ in range(2):
        command.terminate()
        assert int(command.stdout.readline()) == signal.SIGTERM
    (tmp_path / "go").touch()
    assert final_report(command, tmp_path) == (0, 0)


def test_ctrl_c_at_a_terminal_reaches_the_target_once(waiting, at_terminal, tmp_path):
    command, keyboard = waiting("catch", 2, "catch", 10, launcher=at_terminal)
    keyboard.write(b"\x03")
    assert int(command.stdout.readline()) == signal.SIGINT
    command.send_signal(signal.SIGUSR1)  # It would queue behind a second SIGINT.
    assert int(command.stdout.readline()) == signal.SIGUSR1
    (tmp_path / "go").touch()
    assert final_report(command, tmp_path) == (0, 0)
    assert command.stdout.read() == ""


def test_a_killed_daemon_leaves_a_report_that_parses(waiting, tmp_path):
    command = waiting()
    os.kill(descendant("perfloomd"), signal.SIGKILL)
    assert final_report(command, tmp_path) == (125, None)
    wait_for(lambda: not descendants(), "the keeper to finish exiting")
