"""When perfloom is told to end, nothing that it started lives on."""

import os
import signal
from pathlib import Path

import pytest
from helpers import PERFLOOM, announced, descendants, python, wait_for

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


#: The first two runs leave work behind, and the third waits.
SERIES = 'echo >>runs; [ $(wc -l <runs) = 3 ] && exec "$@"; setsid "$@" >/dev/null 2>&1 &'
EVENTS = ["page-faults", "task-clock", "cpu-migrations"]


def series(way, command):
    perf = f"import profiler; profiler.profiler({command!r}, {EVENTS})"
    return {
        "record": [*PERFLOOM, "record", "-r", "2", "--warmup", "1", "--", *command],
        "stat": [*PERFLOOM, "stat", "-r", "3", "--", *command],
        "groups": [*PERFLOOM, "stat", "--run-per-group", "-e", ",".join(EVENTS), "--", *command],
        "repeat": python(f"{perf}.repeat(3)"),
        "run_per_group": python(f"{perf}.run_per_group()"),
    }[way]


@pytest.mark.parametrize(
    ("way", "number"),
    [
        ("record", signal.SIGTERM),
        ("stat", signal.SIGHUP),
        ("groups", signal.SIGINT),
        ("repeat", signal.SIGINT),
        ("run_per_group", signal.SIGINT),
    ],
)
def test_what_earlier_runs_left_ends_with_a_series(spawn, workload, way, number):
    recorder = spawn(series(way, wrapped(workload, SERIES)))
    announced(Path("pid"), 3)
    recorder.send_signal(number)
    recorder.wait()
    assert descendants() == []


def test_sigkill_to_the_whole_group_ends_those_that_have_left_it(spawn, workload):
    script = f'(trap "" TERM; exec setsid "$@" >/dev/null 2>&1) & {SERIES}'
    recorder = spawn(series("repeat", wrapped(workload, script)), start_new_session=True)
    announced(Path("pid"), 6)
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    wait_for(lambda: not descendants(), "all to end")


@pytest.mark.parametrize("way", ["stat", "repeat"])
def test_a_series_that_ends_by_itself_leaves_the_background_alone(spawn, workload, way):
    assert spawn(series(way, wrapped(workload, '"$@" >/dev/null 2>&1 &'))).wait() == 0
    assert {left.pid for left in descendants()} == set(announced(Path("pid"), 3))
    Path("go").touch()
    wait_for(lambda: not descendants(), "the background to end")


def test_sigterm_to_the_whole_group_ends_the_run_of_a_caller_that_lives_on(spawn, workload):
    code = f"""
        import profiler, signal
        signal.signal(signal.SIGTERM, lambda *_: None)
        profiler.profiler({wrapped(workload, 'exec setsid "$@"')!r}, {EVENTS}).run()
    """
    caller = spawn(python(code), start_new_session=True)
    announced(Path("pid"))
    os.killpg(caller.pid, signal.SIGTERM)
    assert (caller.wait(20), descendants()) == (0, [])


def test_the_program_keeps_a_group_that_is_orphaned(spawn):
    """The kernel does not stop such a group, as no shell would let it go on."""
    code = (
        "import os, signal as s; os.kill(os.getpid(), s.SIGTSTP); print(os.getpgrp(), os.getsid(0))"
    )
    with open("out", "w") as out:
        command = [*PERFLOOM, "stat", "--", *python(code)]
        recorder = spawn(command, start_new_session=True, stdout=out)
    assert (recorder.wait(20), Path("out").read_text().split()) == (0, [str(recorder.pid)] * 2)


def status(process):
    return Path(f"/proc/{process.pid}/status").read_text()
