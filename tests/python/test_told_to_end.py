"""When perfloom is told to end, nothing that it started lives on."""

import os
import signal
from pathlib import Path

import pytest
from helpers import PERFLOOM, announced, descendants, wait_for

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def wrapped(workload, script):
    return ["sh", "-c", script, "sh", *workload("announce", "pid", "await", "go")]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT])
@pytest.mark.parametrize("command", ["record", "stat"])
def test_the_children_of_a_wrapper_end_with_it(spawn, workload, command, number):
    script = 'ulimit -c 0; trap "exit 7" INT QUIT; "$@" & setsid "$@" & wait'
    recorder = spawn([*PERFLOOM, command, "--", *wrapped(workload, script)])
    announced(Path("pid"), 2)
    recorder.send_signal(number)
    assert recorder.wait() == (7 if number in (signal.SIGINT, signal.SIGQUIT) else 128 + number)
    assert descendants() == []
    assert command == "stat" or load("run").complete


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_sigint_ends_scripts_that_wait_for_their_command(spawn, workload, shell):
    script = f"""{shell} -c '"$@"; touch went-on' inner "$@"; touch went-on"""
    recorder = spawn([*PERFLOOM, "record", "--", shell, *wrapped(workload, script)[1:]])
    announced(Path("pid"))
    recorder.send_signal(signal.SIGINT)
    assert (recorder.wait(20), descendants(), Path("went-on").exists()) == (130, [], False)


def test_a_child_that_ignores_sigterm_is_killed(spawn, workload):
    command = wrapped(workload, '(trap "" TERM; exec "$@") & wait')
    recorder = spawn([*PERFLOOM, "record", "--", *command])
    announced(Path("pid"))
    recorder.terminate()
    assert (recorder.wait(), descendants()) == (143, [])


def test_ctrl_c_ends_the_background_jobs_of_a_script(at_terminal, workload):
    recorder, keyboard = at_terminal([*PERFLOOM, "record", "--", *wrapped(workload, '"$@" & wait')])
    announced(Path("pid"))
    keyboard.write(b"\x03")
    assert (recorder.wait(), descendants()) == (130, [])


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_that_asks_for_no_end_leaves_the_background_alone(spawn, workload, number):
    script = 'trap "" USR1; "$@" & until [ -e leave ]; do sleep 0.01; done'
    recorder = spawn(["nohup", *PERFLOOM, "record", "--", *wrapped(workload, script)])
    (pid,) = announced(Path("pid"))
    os.kill(recorder.pid, number)
    wait_for(
        lambda: "SigPnd:\t0000000000000000\nShdPnd:\t0000000000000000" in status(recorder), "it"
    )
    Path("leave").touch()
    assert (recorder.wait(), [left.pid for left in descendants()]) == (0, [pid])
    Path("go").touch()
    wait_for(lambda: not descendants(), "the background to end")


def status(process):
    return Path(f"/proc/{process.pid}/status").read_text()
