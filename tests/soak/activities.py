"""Each way to use perfloom, once, in the working folder, and on work whose true counts are known.

An activity returns if its result is right. It raises a ProfilerError, or a Shortfall if the result
says what it lacks. A wrong result that says nothing fails an assertion.
"""

import mmap
import os
import subprocess
import warnings
from typing import NamedTuple

from region_helpers import FAULTS

from profiler import StackSampling, load, profiler, region, regions, service, trace

from .forks import Shortfall, command

PAGES = 1000
STEPS = 3000
#: The page faults of starting a small C program, at most.
START_FAULTS = 200
#: It gives some pages of rows, however busy the machine is.
EACH_FAULT = FAULTS, 1
EVENTS = [FAULTS, "task-clock", "minor-faults"]

# Mapped beforehand, as there may be no address space left.
_fresh = mmap.mmap(-1, PAGES * mmap.PAGESIZE, mmap.MAP_PRIVATE)
_fresh.madvise(mmap.MADV_NOHUGEPAGE)


class Programs(NamedTuple):
    workload: str
    marked: str

    def faults(self):
        return [self.workload, "pages", str(PAGES), "spin", "3"]


def _require_whole(result):
    if said := [*result.reasons.values(), *getattr(result, "problems", [])]:
        raise Shortfall(" ".join(said))


def _check_faults(result):
    _require_whole(result)
    assert (result.complete, result.returncode) == (True, 0), result
    assert PAGES <= result.totals[FAULTS] <= PAGES + START_FAULTS, result


def _check_calls(recording, table, name):
    _require_whole(recording)
    assert name in table, f"{name} is missing, and nothing says so"
    _require_whole(table[name])
    assert table[name].calls == STEPS, table


def run(programs):
    _check_faults(profiler(programs.faults(), EVENTS, stdout=subprocess.DEVNULL).run(0.001))


def every(programs):
    data = profiler(programs.faults(), EVENTS).run(every=(FAULTS, 100))
    _check_faults(data)
    assert len(data) - 1 + data.missed == data.totals[FAULTS] // 100, data


def attach(programs):
    perf = profiler(programs.faults(), EVENTS, pid=os.getpid(), per_thread=True)
    data = perf.run(0.001)
    _require_whole(data)
    assert data.complete, data
    assert os.getpid() in data.per_thread, data


def stream(programs):
    perf = profiler(programs.faults(), EVENTS)
    _check_faults(perf.stream(every=EACH_FAULT, output="run", rotate=4096).wait())
    _check_faults(load("run"))


def save(programs):
    _check_faults(load(profiler(programs.faults(), EVENTS).run(every=EACH_FAULT).save("run")))


def record(programs):
    command("record", "-e", ",".join(EVENTS), "--every", f"{FAULTS}=1", "--", *programs.faults())
    _check_faults(load("run"))


def stacks(programs):
    sampling = StackSampling(f"{FAULTS}:u", period=10, stack_size=1024)
    profiler(programs.faults(), EVENTS).stream(0.001, output="run", stacks=sampling).wait()
    recording = load("run")
    _check_faults(recording)
    if recording.stacks.lost:
        raise Shortfall(repr(recording.stacks))
    assert "pages" in recording.stacks, recording.stacks
    assert abs(recording.stacks["pages"].own_samples - PAGES // 10) <= os.cpu_count(), (
        recording.stacks
    )


def marks(programs):
    """Regions of the target."""
    profiler([programs.marked, "repeat", str(STEPS)], EVENTS).stream(0.001, output="run").wait()
    recording = load("run")
    _check_calls(recording, recording.regions, "step")


def own_regions(programs):
    _fresh.madvise(mmap.MADV_DONTNEED)
    with regions(EVENTS, output="run") as result:
        with region("touch"):
            for offset in range(0, len(_fresh), mmap.PAGESIZE):
                _fresh[offset] = 1
        for _ in range(STEPS):
            with region("step"):
                pass
    _require_whole(result["touch"])
    assert result["touch"].totals[FAULTS] >= PAGES, result
    recording = load("run")
    _check_calls(recording, recording.regions, "step")


def step():
    pass


def calls(programs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with trace("run"):
            for _ in range(STEPS):
                step()
    if caught:
        raise Shortfall(caught[0].message)
    recording = load("run")
    _check_calls(recording, recording.calls, f"{__name__}:step")


def job(programs):
    try:
        ended = profiler(programs.faults(), EVENTS).detach("run", every=EACH_FAULT).wait()
    finally:
        service.stop()
    if ended.error:
        raise Shortfall(ended.error)
    _check_faults(ended)
    _check_faults(load("run"))


def _exporting(name):
    def export(programs):
        command("export", os.environ["SOAK_SOURCE"], "--format", name, "-o", "out")
        assert os.listdir()

    return export


MEASURING = [run, every, attach, stream, save, record, stacks, marks, own_regions, calls, job]
FORMATS = ["csv", "json", "hdf5", "otf2", "cubex", "pstats", "perfetto", "folded", "pprof"]
ACTIVITIES = {each.__name__: each for each in MEASURING} | {f: _exporting(f) for f in FORMATS}
