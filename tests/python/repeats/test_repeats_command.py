"""`stat -r` and `record -r`, and what the other commands do with such a recording."""

import csv
import json
import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest
from helpers import (
    FAULT_NOISE,
    PATIENCE,
    PERFLOOM,
    announced,
    descendants,
    perfloom,
    unwrapped,
    wait_for,
)
from repeat_helpers import in_turn

from profiler import ProfilerWarning, Recording, load, load_repeats
from profiler._cli.main import main

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FAULTS = "page-faults"


@pytest.fixture
def run(capfd):
    """As `perfloom`, but in this process, which is much quicker."""

    def command(*words):
        capfd.readouterr()
        return subprocess.CompletedProcess(words, main(words), *capfd.readouterr())

    return command


@pytest.fixture
def stat(run):
    return partial(run, "stat", "-e", FAULTS, "-o", "-")


@pytest.fixture
def record(run):
    return partial(run, "record", "-e", FAULTS)


def test_stat_gives_the_figures_as_json_and_csv(stat, workload):
    command = in_turn(*(workload("pages", count) for count in [9000, 1000, 3000] * 2))
    found = json.loads(stat("-r", "2", "--warmup", "1", "--json", "--", *command).stdout)
    counts = [one["events"][FAULTS]["count"] for one in found["runs"]]
    assert found["events"][FAULTS]["mean"] == sum(counts) / 2
    assert sum(found["events"][FAULTS]["interval"]) == pytest.approx(sum(counts))
    assert counts[1] - counts[0] == pytest.approx(2000, abs=FAULT_NOISE)
    text = stat("-r", "2", "--warmup", "1", "--csv", "--", *command).stdout
    elapsed, faults = csv.DictReader(text.splitlines())
    assert (elapsed["event"], elapsed["unit"], faults["runs"]) == ("elapsed", "s", "2")
    assert float(faults["deviation"]) == pytest.approx(2000 / 2**0.5, abs=FAULT_NOISE)
    assert float(faults["high"]) - float(faults["mean"]) == pytest.approx(12_706, rel=0.02)


def test_stat_gives_the_mean_timeline(stat, workload):
    words = "-r", "2", "-I", "2ms", "--", *workload("pages", 3000, "spin", 10)
    found = json.loads(stat("--json", *words).stdout)
    assert found["columns"] == ["time", f"{FAULTS}.mean", f"{FAULTS}.deviation", f"{FAULTS}.runs"]
    whole = sum(mean * runs for _, mean, _, runs in found["rows"])
    assert whole == pytest.approx(2 * found["events"][FAULTS]["mean"])
    assert stat("--csv", *words).stdout.startswith(",".join(found["columns"]) + "\n0.002,")
    assert stat(*words).stdout.split()[:5] == ["time", "runs", FAULTS, "0.002000", "2"]


def test_stat_goes_on_after_a_failure_and_exits_with_it(stat, workload):
    result = stat("-r", "3", "--", *in_turn(["true"], workload("exit", 7), ["true"]))
    assert result.returncode == 7
    assert "2 runs, exit status 0" in result.stdout
    assert "Left out of the figures: run 2 (exit status 7)" in result.stdout


@pytest.mark.parametrize("close_fds", [True, False], ids=["fork", "posix_spawn"])
def test_each_run_gets_all_of_a_file_and_our_signal_state(close_fds):
    Path("in").write_text("text\n")
    command = ["sh", "-c", "cat; exec grep ^Sig[BI] /proc/self/status"]
    with open("in") as source:
        once = perfloom("stat", "--", *command, stdin=source, close_fds=close_fds).stdout
    with open("in") as source:
        thrice = perfloom("stat", "-r", "3", "--", *command, stdin=source, close_fds=close_fds)
    assert thrice.stdout == once * 3


def test_ctrl_c_ends_all_runs_even_if_the_program_exits_with_0(at_terminal, workload):
    handles_it = ["sh", "-c", "trap 'exit 0' INT; echo $$ >pid; while :; do sleep 0.01; done"]
    command = in_turn(workload("pages", 1), handles_it)
    words = [*PERFLOOM, "record", "-r", "5", "--", *command]
    child, keyboard = at_terminal(words, stderr=subprocess.PIPE)
    announced(Path("pid"))
    # The recorder passes signals on from the moment at which it has more than one thread.
    wait_for(lambda: len(os.listdir(f"/proc/{child.pid}/task")) > 1, "the recorder")
    keyboard.write(b"\x03")
    said = unwrapped(child.communicate(timeout=PATIENCE)[1])
    assert child.returncode == 128 + signal.SIGINT
    assert "Of 5 planned runs, there are only 2" in said
    assert load_repeats("run.loom").left_out == {1: "interrupted"}


def test_each_recorded_run_has_its_own_regions(run, record, marked):
    command = in_turn(*(marked("repeat", count) for count in (99, 10, 20, 30)))
    assert record("-r", "3", "--warmup", "1", "--", *command).returncode == 0
    repeats = load_repeats("run")
    assert [sum(r.calls for r in one.regions.values()) for one in repeats.runs] == [10, 20, 30]
    assert repeats.complete
    report = unwrapped(run("report", "--sort", "calls").stdout)
    assert "run.loom, 3 runs, complete" in report
    assert f"{next(iter(repeats.runs[0].regions))} 20 10 +-124.2% 10 30" in report
    assert "run-2.loom" in run("report", "--run", "2").stdout
    table = run("export", "--run", "3", "--regions", "-f", "csv").stdout
    assert next(csv.DictReader(table.splitlines()))["calls"] == "30"
    for words in ("export", "-f", "csv"), ("report", "--run", "4"), ("report", "--by", "thread"):
        result = run(*words)
        assert result.returncode == 125
        assert "Choose from 1-3, as in --run 1" in unwrapped(result.stderr)


def test_repeats_and_single_recordings_replace_each_other(record):
    record("--", "true")
    record("-r", "2", "--", "true")
    assert isinstance(load("run.loom.old"), Recording)
    assert record("-r", "3", "--", "./missing").returncode == 127
    assert sorted(os.listdir()) == ["run.loom", "run.loom.old"]
    record("--", "true")
    assert len(load_repeats("run.loom.old").runs) == 2
    assert record("-r", "1", "--", "true").returncode == 0
    assert isinstance(load("run.loom.old"), Recording)


@pytest.mark.parametrize("name", ["run-1.loom/notes", "planned-2", "run-x.loom/planned-1"])
def test_what_is_not_ours_stays(record, name):
    Path("run.loom", name).parent.mkdir(parents=True)
    Path("run.loom", name).write_text("mine")
    result = record("-r", "2", "--", "touch", "ran")
    assert result.returncode == 125
    assert "which perfloom did not write" in unwrapped(result.stderr)
    assert os.listdir() == ["run.loom"]
    assert Path("run.loom", name).read_text() == "mine"


def test_a_killed_recorder_leaves_its_runs_and_until_then_nobody_else_writes(
    record, spawn, workload
):
    command = in_turn(["true"], ["true"], workload("announce", "pid", "await", "never"))
    child = spawn([*PERFLOOM, "record", "-r", "4", "--", *command])
    (pid,) = announced(Path("pid"))
    assert "Another measurement is recording" in unwrapped(record("--", "true").stderr)
    wait_for(Path("run.loom/run-3.loom").exists, "the third run")
    child.kill()
    child.wait()
    repeats = load_repeats("run.loom")
    assert (repeats.complete, repeats.planned, repeats.left_out) == (False, 4, {2: "incomplete"})
    assert repeats.seconds.runs == 2
    wait_for(lambda: not descendants(), f"process {pid} to be ended")


def test_removed_and_damaged_runs_leave_the_others_their_numbers(run, record):
    record("-r", "3", "--", "true")
    shutil.rmtree("run.loom/run-1.loom")
    Path("run.loom/run-2.loom/samples-000000.stream").unlink()
    with pytest.warns(ProfilerWarning, match="Run 2: "):
        assert not load_repeats("run.loom").complete
    report = run("report").stdout
    assert "Of 3 planned runs, there are only 1" in report
    assert "--run 3" in report


def test_a_rank_is_refused_and_a_batch_script_is_not():
    rank = os.environ | {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    result = perfloom("record", "-r", "5", "--", "true", env=rank)
    assert result.returncode == 125
    assert "perfloom record -r 5 -- mpiexec" in unwrapped(result.stderr)
    script = os.environ | {"SLURM_PROCID": "0", "SLURM_JOB_ID": "7", "SLURM_NTASKS": "4"}
    assert perfloom("record", "-r", "2", "--", "true", env=script).returncode == 0
    assert load_repeats("run.loom").seconds.runs == 2


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("stat -r 0 -- true", "at least 1"),
        ("stat --warmup 1 -- true", "Add -r"),
        ("stat -r 2 --every page-faults=5 -- true", "Use -I"),
        ("record -r 2 --detach -- true", "Leave out"),
    ],
)
def test_options_that_do_not_go_together(run, words, remedy):
    result = run(*words.split())
    assert result.returncode == 125
    assert remedy in unwrapped(result.stderr)
