"""However a run is cut short, the rows are kept and no process or descriptor is left."""

import json
import os
import signal
import subprocess
import threading
from itertools import islice

import pytest
from helpers import (
    PATIENCE,
    announced,
    descendant,
    descendants,
    descriptors,
    io_of,
    process,
    python,
    wait_for,
)

from profiler import DaemonError, profiler

EVENTS = ["task-clock", "page-faults"]

CALLER = """
    import json, sys
    from profiler import profiler

    perf = profiler(sys.argv[1:], ["task-clock", "page-faults"])
    try:
        perf.run(0.001)
    except KeyboardInterrupt as interruption:
        assert interruption.data is perf.data
        print(json.dumps([len(perf.data), perf.data.totals, perf.data.returncode]))
"""


class Family:
    """Four processes in three generations and four sessions, which never end by themselves."""

    def __init__(self, workload, folder, *first):
        self._pids = folder / "pids"
        steps = ["pages", 1000, *first, "twin", "-", "twin", "-", "announce", self._pids]
        self.command = workload(*steps, "await", folder / "never")

    def wait(self):
        return announced(self._pids, 4)

    def assert_is_gone(self):
        assert [process(pid) for pid in self.wait()] == [None] * 4
        assert descendants() == []


@pytest.fixture
def family(workload, tmp_path):
    return Family(workload, tmp_path)


@pytest.fixture
def stubborn(workload, tmp_path):
    return Family(workload, tmp_path, "ignore", int(signal.SIGTERM), "ignore", int(signal.SIGINT))


@pytest.fixture
def meanwhile():
    """Runs an action in another thread."""
    threads = []

    def start(action):
        threads.append(threading.Thread(target=action))
        threads[-1].start()

    yield start
    for thread in threads:
        thread.join()


def test_timeout(family):
    data = profiler(family.command, EVENTS).run(0.01, timeout=1)
    assert (data.timed_out, data.complete, data.returncode) == (True, True, -signal.SIGTERM)
    assert data.seconds >= 1
    assert len(data) > 1
    assert data.totals["page-faults"] >= 1000
    assert "timed out" in str(data)
    family.assert_is_gone()


def test_timeout_kills_what_ignores_it(stubborn):
    data = profiler(stubborn.command, EVENTS).run(timeout=1)
    assert (data.timed_out, data.returncode, len(data)) == (True, -signal.SIGKILL, 1)
    stubborn.assert_is_gone()


@pytest.mark.parametrize("timeout", [1e-9, 0.1])
@pytest.mark.parametrize("steps", [["raise", 19], ["children", 10**9, "spin", 1]], ids=str)
def test_timeout_ends_a_stopped_or_forking_target(workload, steps, timeout):
    data = profiler(workload(*steps), EVENTS).run(0, timeout=timeout)
    assert data.timed_out
    assert descendants(zombies=True) == []


def test_timeout_needs_no_reader(workload, tmp_path):
    with profiler(workload("await", tmp_path / "never"), EVENTS).stream(timeout=0.05) as stream:
        wait_for(lambda: process(stream.pid) is None, "the timeout")
        assert len(list(stream)) == 1
    assert stream.timed_out


@pytest.mark.parametrize("timeout", [3600, float("inf")])
def test_a_timeout_that_is_not_reached(workload, timeout):
    data = profiler(workload("exit", 3), EVENTS).run(timeout=timeout)
    assert (data.timed_out, data.returncode) == (False, 3)


def test_breaking_out_of_a_stream(family):
    before = descriptors()
    for _ in profiler(family.command, EVENTS).stream(0.001):
        family.wait()
        break
    family.assert_is_gone()
    assert descriptors() == before
    assert descendants(zombies=True) == []


def test_leaving_a_with_block_makes_the_totals_final(stubborn):
    before = descriptors()
    with profiler(stubborn.command, EVENTS).stream(0.001) as stream:
        stubborn.wait()
    stubborn.assert_is_gone()
    assert descriptors() == before
    assert (stream.complete, stream.timed_out, stream.returncode) == (True, False, -signal.SIGKILL)
    assert stream.totals["page-faults"] >= 1000
    stream.close()
    stream.send_signal(signal.SIGTERM)
    assert list(stream) == []


@pytest.mark.parametrize("period", [None, 0])
def test_closing_a_stream_from_another_thread(workload, period):
    for _ in range(15):
        stream = profiler(workload("spin", 600_000), [["task-clock"] * 30]).stream(period)
        closer = threading.Timer(0.02, stream.close)
        closer.start()
        times = [row.time for row in stream]
        closer.join()
        assert times == sorted(set(times))
        assert (stream.complete, stream.returncode) == (True, -signal.SIGTERM)
        assert descendants(zombies=True) == []


def test_closing_a_stream_from_a_signal_handler(family, meanwhile):
    with profiler(family.command, EVENTS).stream() as stream:
        previous = signal.signal(signal.SIGUSR1, lambda *_: stream.close())
        try:
            meanwhile(lambda: family.wait() and os.kill(os.getpid(), signal.SIGUSR1))
            list(stream)
        finally:
            signal.signal(signal.SIGUSR1, previous)
    assert stream.returncode == -signal.SIGTERM
    family.assert_is_gone()


def test_ctrl_c_to_the_caller_alone(family, spawn):
    caller = spawn(python(CALLER, *family.command), stdout=subprocess.PIPE)
    family.wait()
    caller.send_signal(signal.SIGINT)
    rows, totals, returncode = json.loads(caller.communicate(timeout=PATIENCE)[0])
    assert rows >= 1
    assert totals["page-faults"] >= 1000
    assert returncode == -signal.SIGTERM
    family.assert_is_gone()


def test_ctrl_c_at_a_terminal(family, at_terminal):
    caller, keyboard = at_terminal(python(CALLER, *family.command), stdout=subprocess.PIPE)
    family.wait()
    keyboard.write(b"\x03")
    rows, totals, returncode = json.loads(caller.communicate(timeout=PATIENCE)[0])
    assert rows >= 1
    assert totals["page-faults"] >= 1000
    assert returncode == -signal.SIGINT
    family.assert_is_gone()


def test_a_target_can_read_the_terminal(at_terminal):
    command = python(CALLER, "sh", "-c", "read line; echo got $line")
    caller, keyboard = at_terminal(command, stdout=subprocess.PIPE)
    keyboard.write(b"typed\n")
    assert caller.communicate(timeout=PATIENCE)[0] == "got typed\n"


def test_ctrl_c_twice(spawn, workload, tmp_path):
    ready, out = tmp_path / "ready", tmp_path / "out"
    command = workload("catch", 15, "announce", ready, "await", tmp_path / "never")
    with out.open("w") as file:
        caller = spawn(python(CALLER, *command), stdout=file)
    announced(ready)
    caller.send_signal(signal.SIGINT)
    wait_for(out.read_text, "the target to catch SIGTERM")
    caller.send_signal(signal.SIGINT)
    caller.wait(PATIENCE)
    assert descendants() == []


def test_an_orphan_gets_sigterm_though_the_grace_is_cut_short(spawn, workload, tmp_path):
    ready, out = tmp_path / "ready", tmp_path / "out"
    command = workload("catch", 15, "announce", ready, "await", tmp_path / "never")
    with out.open("w") as file:
        caller = spawn(
            python(CALLER, "sh", "-c", '("$@" &); exec "$@"', "-", *command), stdout=file
        )
    announced(ready, 2)
    os.kill(descendant("perfloomd"), signal.SIGTERM)
    caught = wait_for(out.read_text, "the target to catch SIGTERM").splitlines()[0]
    caller.kill()
    wait_for(lambda: not descendants(), "all processes to end")
    assert out.read_text().splitlines() == [caught] * 2


def test_any_exception_from_a_handler_keeps_the_rows(family, meanwhile):
    perf = profiler(family.command, EVENTS)
    previous = signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
    try:
        meanwhile(lambda: family.wait() and os.kill(os.getpid(), signal.SIGUSR1))
        with pytest.raises(ZeroDivisionError):
            perf.run(0.001)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert perf.data[-1][1] >= 1000
    family.assert_is_gone()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_the_caller_is_killed(family, spawn, number):
    caller = spawn(python(CALLER, *family.command))
    family.wait()
    caller.send_signal(number)
    assert caller.wait(PATIENCE) == -number
    wait_for(lambda: not descendants(), "all processes to end")
    family.assert_is_gone()


def test_the_caller_is_killed_while_a_fork_of_it_lives(stubborn, spawn):
    code = """
        import os, signal, sys
        from profiler import profiler

        stream = profiler(sys.argv[1:], ["task-clock"]).stream(0.001)
        if pid := os.fork():
            print(pid, flush=True)
        signal.pause()
    """
    caller = spawn(python(code, *stubborn.command), stdout=subprocess.PIPE)
    fork = int(caller.stdout.readline())
    stubborn.wait()
    caller.kill()
    wait_for(lambda: [member.pid for member in descendants()] == [fork], "all but the fork to end")
    os.kill(fork, signal.SIGKILL)
    wait_for(lambda: not descendants(), "the fork to end")


@pytest.mark.parametrize("victim", ["perfloomd", "perfloom-keeper"])
def test_a_process_of_ours_is_killed_during_a_run(family, meanwhile, victim):
    def kill():
        family.wait()
        daemon = descendant("perfloomd")
        # Rows are sent within 50 ms, and each tick is a read.
        start = io_of(daemon)["syscr"]
        wait_for(lambda: io_of(daemon)["syscr"] > start + 600, "rows to be sent")
        os.kill(descendant(victim), signal.SIGKILL)

    perf = profiler(family.command, EVENTS)
    before = descriptors()
    meanwhile(kill)
    with pytest.raises(DaemonError, match=f"{victim}.* killed") as caught:
        perf.run(0.001)
    data = caught.value.data
    assert data is perf.data
    assert len(data) > 1
    assert data[-1] == list(data.totals.values())
    assert data[-1][1] >= 1000
    assert (data.complete, data.returncode) == (False, None)
    assert "incomplete" in str(data)
    wait_for(lambda: not descendants(), "the keeper to finish exiting")
    family.assert_is_gone()
    assert descriptors() == before


@pytest.mark.parametrize("victim", ["perfloomd", "perfloom-keeper"])
def test_a_process_of_ours_is_killed_during_a_stream(stubborn, victim):
    with profiler(stubborn.command, EVENTS).stream(0.001) as stream:
        stubborn.wait()
        rows = list(islice(stream, 5))
        os.kill(descendant(victim), signal.SIGKILL)
        with pytest.raises(DaemonError, match=victim):
            rows.extend(stream)
        assert [process(pid) for pid in stubborn.wait()] == [None] * 4
    assert rows[-1] == list(stream.totals.values())
    wait_for(lambda: not descendants(), "the keeper to finish exiting")


def test_sigterm_to_the_daemon_ends_the_run_in_order(family):
    with profiler(family.command, EVENTS).stream(0.001) as stream:
        family.wait()
        os.kill(descendant("perfloomd"), signal.SIGTERM)
        *_, last = stream
    assert (stream.complete, stream.returncode) == (True, -signal.SIGTERM)
    assert last[1] >= 1000
    family.assert_is_gone()


@pytest.mark.timeout(20)
@pytest.mark.parametrize("victim", ["perfloomd", "perfloom-keeper"])
def test_closing_does_not_hang_on_a_stopped_process_of_ours(family, victim):
    with profiler(family.command, EVENTS).stream(0.001) as stream:
        family.wait()
        pid = descendant(victim)
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: process(pid).state == "T", "the stop")
    assert stream.returncode == -signal.SIGTERM
    family.assert_is_gone()


def test_the_time_of_descendants_that_nobody_waited_for_is_reported(workload, tmp_path):
    mark = tmp_path / "mark"
    steps = workload("spin", 100, "announce", mark, "await", tmp_path / "never")
    with profiler(["sh", "-c", '"$@"; :', "sh", *steps], ["task-clock"]).stream() as stream:
        announced(mark)
    end = stream._facts().end
    assert end["user_ns"] + end["system_ns"] > 90e6
