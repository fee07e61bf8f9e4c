"""SIGKILL reaches each party at random moments. All else ends, and what was recorded opens."""

import ctypes
import os
import select
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import PATIENCE, descendants, process, wait_for
from region_helpers import FAULTS

from profiler import StackSampling, load, profiler, region, regions, service, trace

from .activities import step
from .forks import Fork, Shortfall, check_recordings

#: Each of the eight parties gets so many.
KILLS = 8, 125
# Unlike a pid, a pidfd never comes to name a stranger. Not every build of Python has these calls.
SYSCALL, PIDFD_SEND_SIGNAL, PIDFD_OPEN = ctypes.CDLL(None).syscall, 424, 434


class Family:
    """Finds our descendants as they are born. It reads of each process only once."""

    def __init__(self):
        self._seen = set(os.listdir("/proc"))
        self._children = {}

    def child(self, parent, index=0):
        """Waits for it. None if the parent ends first."""
        deadline = time.monotonic() + PATIENCE
        while len(self._children.get(parent, [])) <= index:
            assert time.monotonic() < deadline, f"{parent} has started no child"
            if not is_alive(parent):
                return None
            for name in os.listdir("/proc"):
                if name not in self._seen and (found := process(name)):
                    self._children.setdefault(found.parent, []).append(found.pid)
                self._seen.add(name)
            os.sched_yield()
        return self._children[parent][index]

    def descend(self, pid, *indexes):
        for index in indexes:
            pid = pid and self.child(pid, index)
        return pid


def is_alive(pid):
    found = process(pid)
    return bool(found) and found.state != "Z"


def kill_some_time(pid, chance, may_end=True):
    """In the start, the middle or the end. Returns whether it was still there to be killed."""
    victim = SYSCALL(PIDFD_OPEN, pid, 0) if pid else -1
    if victim < 0:
        return False
    try:
        if chance.random() < 0.6:  # However slow the machine is, some come after the start.
            wait_for(Path("run.loom").exists, "the recording")
        time.sleep(10 ** chance.uniform(-4.5, -1))
        if may_end and chance.random() < 0.3:
            Path("go").touch()
            time.sleep(chance.uniform(0, 0.003))
        was_alive = not select.select([victim], [], [], 0)[0]
        return SYSCALL(PIDFD_SEND_SIGNAL, victim, signal.SIGKILL, None, 0) == 0 and was_alive
    finally:
        os.close(victim)


def await_the_end_of_all(but=None):
    """Orphans come to this process, and so are its to reap."""

    def are_gone():
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        return [each.pid for each in descendants(zombies=True)] in ([], [but])

    wait_for(are_gone, "every process to end")


@pytest.fixture
def rounds(amount, chance):
    """Plays until enough kills have hit. `play` returns whether one did, and the caller's outcome.

    The next round meets whatever run.loom.new a kill has left, and must cope with it.
    """

    def run(play, *explanations):
        tally = Counter()
        while tally["kills"] < amount(*KILLS):
            has_hit, outcome = play()
            is_explained = outcome.kind == "told" and any(e in outcome.text for e in explanations)
            assert outcome.kind in ("right", "killed") or is_explained, outcome.text
            Path("go").unlink(missing_ok=True)
            assert set(os.listdir()) <= {"run.loom", "run.loom.new", "run.log", "steps"}
            tally.update(kills=has_hit, recordings=check_recordings(), **{outcome.kind: 1})
            shutil.rmtree("run.loom", ignore_errors=True)
        print(dict(tally))

    return run


@pytest.fixture
def target(workload):
    """It has a child in another session, and both end once there is a file `go`."""
    return profiler(workload("pages", 100, "twin", "-", "await", "go"), [FAULTS, "task-clock"])


SAMPLING = StackSampling(f"{FAULTS}:u", period=1, stack_size=512)


def record(perf, stacks):
    result = perf.stream(0.001, output="run", rotate=4096, stacks=stacks and SAMPLING).wait()
    if not result.complete:
        raise Shortfall(f"status {result.returncode}. {' '.join(load('run').problems)}")


AT_THE_GATE = "The target was killed before it could start"
# The way from the caller to the party, by the order of birth, and what the caller may be told.
PARTIES = {
    "caller": ([], []),
    "daemon": ([0], ["perfloomd was killed by signal 9"]),
    "keeper": ([0, 0], ["perfloom-keeper, the target's parent process, was killed", AT_THE_GATE]),
    "target": ([0, 0, 0], ["status -9", AT_THE_GATE]),
    "stacks": ([0, 1], ["perfloom-stacks was killed by signal 9"]),
}


@pytest.mark.parametrize("party", PARTIES)
def test_a_party_of_a_recording(rounds, chance, target, party):
    way, explanations = PARTIES[party]

    def play():
        family = Family()
        caller = Fork(record, target, party == "stacks" or chance.random() < 0.3)
        has_hit = kill_some_time(family.descend(caller.pid, *way), chance)
        # The program outlives the unwinder, and what it put in the background outlives it.
        if party in ("target", "stacks"):
            Path("go").touch()
        outcome = caller.outcome()
        await_the_end_of_all()
        return has_hit, outcome

    rounds(play, *explanations)


def submit_and_wait(perf):
    if error := perf.detach("run", 0.001).wait().error:
        raise Shortfall(error)


def test_the_service(rounds, chance, target):
    def play():
        pid = service.start().pid
        client = Fork(submit_and_wait, target)
        has_hit = kill_some_time(pid, chance)
        wait_for(lambda: has_ended(client), "the client to end")
        outcome = client.outcome()
        service.stop()
        await_the_end_of_all()
        return has_hit, outcome

    def has_ended(client):
        """One that finds no service starts another, whose job has to end too."""
        if service.status():
            Path("go").touch()
        return not is_alive(client.pid)

    rounds(play, "The service ended", "The service is not running", "There is no job called")


def test_a_worker_of_the_service(rounds, chance, target):
    pid = service.start().pid
    held = len(os.listdir(f"/proc/{pid}/fd"))

    def play():
        family = Family()
        client = Fork(submit_and_wait, target)
        has_hit = kill_some_time(family.child(pid), chance)
        outcome = client.outcome()
        await_the_end_of_all(but=pid)
        return has_hit, outcome

    rounds(play, "The job's sampler ended")
    assert service.status().pid == pid
    wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= held, "descriptors to close")


def mark_for_ever(measurement):
    with measurement:
        while True:
            with region("step"):
                step()


def test_a_process_with_a_probe(rounds, chance, marked):
    def play_in_python():
        measurement = chance.choice([regions([FAULTS], output="run"), trace("run")])
        caller = Fork(mark_for_ever, measurement)
        return kill_some_time(caller.pid, chance, may_end=False), caller.outcome()

    def play_in_c():
        family, steps = Family(), Path("steps")
        steps.write_bytes(b"")
        caller = Fork(record, profiler(marked("endless", 10**6), [FAULTS]), False)
        has_hit = kill_some_time(family.descend(caller.pid, 0, 0, 0), chance, may_end=False)
        outcome = caller.outcome()
        await_the_end_of_all()
        if taken := int.from_bytes(steps.read_bytes(), "little"):
            assert taken <= load("run").regions["step"].calls <= taken + 1
        return has_hit, outcome

    def play():
        return play_in_python() if chance.random() < 0.5 else play_in_c()

    rounds(play, *PARTIES["target"][1])
