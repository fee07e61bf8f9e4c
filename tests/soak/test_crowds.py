"""Targets with thousands of threads or short children are counted exactly."""

import os
import resource
import subprocess
import threading

import pytest
from helpers import require_event, wait_for
from region_helpers import FAULTS, WRITES, write

from profiler import StackSampling, load, profiler, region, regions, trace

from .forks import check_recordings

EACH = 7


@pytest.fixture
def writes(watched_address):
    require_event(name := f"mem:{watched_address}:w:u")
    return name


@pytest.fixture
def descriptors_for():
    """Raises this process's limit, or skips."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)

    def grant(count):
        if hard < count + 1024:
            pytest.skip(f"{count} counters need a higher `ulimit -Hn` than {hard}")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    yield grant
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.parametrize("step", ["crowd", "threads", "children"])
@pytest.mark.parametrize("stacks", [False, True])
def test_a_program(workload, writes, amount, step, stacks):
    count = amount(1000, 5000)
    perf = profiler(workload(step, count, "writes", EACH), [writes, FAULTS], stdin=os.devnull)
    sampling = stacks and StackSampling(writes, period=1, stack_size=512)
    rows = [row[0] for row in perf.stream(0.001, output="run", stacks=sampling)]
    recording = load("run")
    assert (recording.complete, recording.returncode) == (True, 0)
    assert rows == sorted(rows)
    assert rows[-1] == recording.totals[writes] == count * EACH
    if stacks:
        found = recording.stacks
        # The kernel's count of what it lost includes its records of new threads.
        assert found.samples <= count * EACH <= found.samples + found.lost
        assert found.lost or found["writes"].own_samples == count * EACH
        assert found.lost or len(found.per_thread) == count
    assert check_recordings() == 1


def test_a_running_process(workload, writes, spawn, amount, descriptors_for):
    count = amount(1000, 4000)
    descriptors_for(2 * count)
    process = spawn(workload("crowd", count, "writes", EACH), stdin=subprocess.PIPE)
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > count, "the threads")
    perf = profiler(pid=process.pid, events_groups=[writes, FAULTS], per_thread=True)
    with perf.stream(0.01) as stream:
        process.stdin.close()
        stream.wait()
    assert stream.totals[writes] == count * EACH
    assert sorted(each[writes] for each in stream.per_thread.values()) == [0] + [EACH] * count


def test_the_regions_of_short_children(marked, amount):
    count, pages = amount(200, 3000), 10
    script = f'for i in $(seq {count // 2}); do "$@" & "$@"; wait; done'
    profiler(["sh", "-c", script, "sh", *marked("nest", pages)], [FAULTS]).stream(
        output="run"
    ).wait()
    recording = load("run")
    inner = recording.regions["inner"]
    assert recording.complete
    assert (inner.calls, len(inner.per_process)) == (count, count)
    assert 2 * pages * count <= inner.totals[FAULTS] <= 3 * pages * count
    assert check_recordings() == 1


def in_crowd(count, work):
    gathering = threading.Barrier(count)
    threads = [threading.Thread(target=work, args=[gathering]) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def work_in_region(gathering):
    with region("work"):
        gathering.wait()
        write(EACH)


def test_the_regions_and_calls_of_threads(amount, descriptors_for):
    count = amount(300, 3000)
    require_event(WRITES)
    descriptors_for(count)
    with regions([WRITES], scope="thread") as result, trace("run", include="region_helpers"):
        in_crowd(count, work_in_region)
    assert (result["work"].calls, result["work"].totals[WRITES]) == (count, count * EACH)
    assert len(result["work"].per_thread) == count
    assert load("run").calls["region_helpers:write"].calls == count
    assert check_recordings() == 1
