"""A process can measure for ever, from any number of threads."""

import ctypes
import gc
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from random import Random

import pytest
from helpers import descendants, descriptors, wait_for
from region_helpers import FAULTS

from profiler import LaunchError, UnknownEventError, load, profiler

from .activities import START_FAULTS

THREADS = 16
STAGES = 5
#: Of the C heap. The least that a run could lose is one block of 32.
BYTES_A_RUN = 16
SLACK_BYTES, SLACK_OBJECTS = 8 << 10, 200


class _Heap(ctypes.Structure):
    _fields_ = [("figures", ctypes.c_size_t * 10)]


def heap_in_use():
    """Unlike the resident size, this hides no leak in memory that was freed earlier."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if not mallinfo:
        pytest.skip("the size of the heap comes from mallinfo2, of glibc 2.33")
    mallinfo.restype = _Heap
    figures = mallinfo().figures
    return figures[4] + figures[7]  # hblkhd and uordblks


def held():
    gc.collect()
    return heap_in_use(), sys.getallocatedblocks()


def measure_once(workload, chance, name):
    pages = chance.choice([0, 250])
    perf = profiler(workload("pages", pages), [FAULTS, "task-clock"], stdout=os.devnull)
    period, way = chance.choice([None, 0.0002, 0.01]), chance.randrange(20)
    if way == 0:
        with pytest.raises(LaunchError):
            profiler(["/absent"], [FAULTS]).run(period)
    elif way == 1:
        with pytest.raises(UnknownEventError):
            profiler(workload(), ["page-fualts"]).run(period)
    elif way == 2:
        profiler(workload("await", "never"), [FAULTS]).stream(period)  # and dropped
    elif way == 3:
        assert profiler(workload("await", "never"), [FAULTS]).run(period, timeout=1e-4).timed_out
    else:
        if way == 4:
            result = perf.run(every=(FAULTS, 50))
        elif way == 5:
            perf.stream(period, output=name).wait()
            result = load(name)
            shutil.rmtree(result.path)
        else:
            result = perf.stream(period).wait() if way < 10 else perf.run(period)
        assert (result.complete, result.returncode) == (True, 0)
        assert pages < result.totals[FAULTS] < pages + START_FAULTS


@pytest.mark.parametrize("threads", [1, THREADS])
def test_runs_leave_nothing(workload, chance, amount, threads):
    def measure(runs, seed, name):
        own = Random(seed)
        for _ in range(runs):
            measure_once(workload, own, name)

    def measure_in_all(runs):
        shares = [(runs // threads, chance.random(), f"run{i}") for i in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            for future in [pool.submit(measure, *share) for share in shares]:
                future.result()
        # What malloc keeps for a thread counts as in use, until that thread is quite gone.
        wait_for(lambda: set(os.listdir("/proc/self/task")) <= tasks, "the threads to end")
        return held()

    runs, open_before, tasks = (
        amount(240, 10_000),
        descriptors(),
        set(os.listdir("/proc/self/task")),
    )
    states = [measure_in_all(64), *(measure_in_all(runs // STAGES) for _ in range(STAGES))]
    heap, objects = ([b - a for a, b in pairwise(figures)] for figures in zip(*states, strict=True))
    print(f"The stages of {runs} runs took {heap} bytes of heap, and {objects} objects")
    # A leak shows in every stage. Python's table of interned strings may double in one.
    assert min(heap) < SLACK_BYTES + BYTES_A_RUN * runs / STAGES
    assert min(objects) < SLACK_OBJECTS + runs / STAGES / 10
    assert descriptors() == open_before
    assert descendants(zombies=True) == []
    assert os.listdir() == []
