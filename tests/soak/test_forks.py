"""A fork during a measurement neither hangs nor spoils it, whichever thread forks, and when."""

import os
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import PATIENCE, descendant, descendants
from region_helpers import FAULTS

from profiler import DaemonError, load, profiler, region, regions, trace

from .activities import ACTIVITIES, Programs, step
from .forks import Fork, check_recordings

MOST_FORKS = 40


@contextmanager
def forking(chance, errand):
    """Another thread forks meanwhile. Each fork runs the errand, and then lives to the end."""
    forks, is_over = [], threading.Event()
    release, holder = os.pipe()

    def live():
        os.close(holder)
        errand()
        os.read(release, 1)

    def keep_forking():
        while len(forks) < MOST_FORKS and not is_over.wait(chance.uniform(0, 0.002)):
            forks.append(Fork(live))

    thread = threading.Thread(target=keep_forking)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        os.close(holder)
        os.close(release)
        outcomes = [each.outcome() for each in forks]
    assert [each for each in outcomes if each.kind != "right"] == []


def mark():
    with region("in a fork"):
        pass


@pytest.mark.parametrize("name", ["run", "stream", "save", "own_regions", "calls", "job"])
def test_another_thread_forks(workload, marked, chance, amount, name):
    programs = Programs(*workload(), *marked())
    for _ in range(amount(1, 30)):
        with forking(chance, mark):
            ACTIVITIES[name](programs)
        assert check_recordings() == (name != "run")


def test_no_fork_hides_the_death_of_the_daemon(workload, chance, amount):
    perf = profiler(workload("await", "never"), [FAULTS])
    for _ in range(amount(10, 200)):
        with forking(chance, lambda: None):
            time.sleep(chance.uniform(0, 0.002))
            stream = perf.stream()
            os.kill(descendant("perfloomd"), signal.SIGKILL)
            began = time.monotonic()
            with pytest.raises(DaemonError, match="killed by signal 9"):
                stream.wait()
            assert time.monotonic() < began + PATIENCE / 2
        while keepers := descendants(zombies=True):
            os.waitpid(keepers[0].pid, 0)


def test_a_fork_may_use_and_close_what_it_inherits(workload, chance, amount):
    def measure_own():
        assert profiler(workload(), [FAULTS]).run().returncode == 0

    def run_all(errands):
        for errand in errands:
            errand()

    def mark_and_call():
        with region("step"):
            step()

    for _ in range(amount(3, 100)):
        perf = profiler(workload("pages", 500, "await", "go"), [FAULTS])
        stream = perf.stream(0.001, output="rows")
        errands = [measure_own, mark_and_call, stream.close, stream.stop]
        with regions([FAULTS], output="regions") as own, trace("calls") as tracing:
            errands += own.stop, tracing.stop
            chance.shuffle(errands)
            with region("around"):
                assert Fork(run_all, errands).outcome() == ("right", "")
            mark_and_call()
        Path("go").touch()
        assert stream.wait().returncode == 0
        os.unlink("go")
        assert (own["around"].calls, own["step"].calls) == (1, 1)
        assert load("rows").complete
        assert load("regions").regions["step"].per_process[os.getpid()].calls == 1
        assert load("calls").calls["soak.activities:step"].per_process[os.getpid()].calls == 1
    assert check_recordings() == 3
