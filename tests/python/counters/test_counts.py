"""Counts against programs whose true counts are known."""

import os
import resource
import shutil
import sys
from itertools import pairwise

import pytest
from helpers import (
    FAULT_NOISE,
    MAY_COUNT_KERNEL,
    announced,
    execute,
    needs_kernel_mode,
    needs_pmu,
    require_event,
)

from profiler import profiler

GETPPID = "syscalls:sys_enter_getppid"
FAMILIES = {
    "alone": ([], 1),
    "threads": (["threads", 4], 4),
    "children": (["children", 4], 4),
    "grandchildren": (["children", 2, "children", 2], 4),
    "threads of children": (["children", 2, "threads", 5], 10),
}
in_every_family = pytest.mark.parametrize(("family", "size"), FAMILIES.values(), ids=FAMILIES)


def count(command, event, period=None):
    data = profiler(command, [event], strict=True).run(period)
    assert data.returncode == 0
    assert data.status == {event: "exact"}
    assert data[-1] == [data.totals[event]]
    return data.totals[event]


@in_every_family
@pytest.mark.parametrize("period", [None, 0.001])
def test_each_fresh_page_is_one_fault(workload, family, size, period):
    idle = count(workload(*family, "pages", 0), "page-faults", period)
    busy = count(workload(*family, "pages", 20_000 // size), "page-faults", period)
    assert busy - idle == pytest.approx(20_000, abs=FAULT_NOISE * size)


@in_every_family
def test_a_breakpoint_counts_each_write(workload, watched_address, family, size):
    event = f"mem:{watched_address}:w:u"
    require_event(event)
    assert count(workload(*family, "writes", 250, "reads", 70), event, 0.001) == 250 * size


@in_every_family
def test_a_tracepoint_counts_each_call(workload, family, size):
    require_event(GETPPID)
    assert count(workload(*family, "syscalls", 1234), GETPPID, 0.001) == 1234 * size


def test_counting_goes_on_through_an_exec(workload):
    require_event(GETPPID)
    shell = ["/bin/sh", "-c", 'exec "$@"', "sh"]
    idle = count([*shell, *workload("syscalls", 0)], GETPPID)
    assert count([*shell, *workload("syscalls", 500)], GETPPID) - idle == 500


def test_columns_are_in_the_order_given(workload, watched_address):
    writes, accesses = f"mem:{watched_address}:w:u", f"mem:{watched_address}:rw:u"
    require_event(writes)
    groups = [[accesses], ["major-faults", writes], ["page-faults"]]
    data = profiler(workload("writes", 11, "reads", 22, "pages", 3000), groups).run()
    assert data.columns == [accesses, "major-faults", writes, "page-faults"]
    assert (data[-1][0], data[-1][2]) == (33, 11)
    assert data[-1][1] < 3000 <= data[-1][3]


def test_task_clock_is_the_cpu_time_in_nanoseconds(workload):
    data = profiler(workload("threads", 2, "spin", 50), ["task-clock"]).run()
    assert data.units == {"task-clock": "ns"}
    assert 0.09 <= data.totals["task-clock"] / 1e9 <= 2 * data.seconds


@needs_kernel_mode
def test_context_switches(workload):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    switches = count(workload("naps", 200), "context-switches")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    with_ours = after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw
    assert 195 <= switches <= with_ours  # The workload's 200 include those at the gate.


@needs_kernel_mode
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one CPU")
def test_migrations(workload):
    assert count(workload("migrations", 40), "cpu-migrations") >= 40


@needs_kernel_mode
def test_user_and_kernel_mode_add_up():
    # The kernel takes these faults, as it fills the fresh buffer.
    code = (
        "import mmap; m = mmap.mmap(-1, 500 * mmap.PAGESIZE); open('/dev/zero', 'rb').readinto(m)"
    )
    events = ["page-faults", "page-faults:u", "page-faults:k", "page-faults:uk"]
    data = profiler([sys.executable, "-c", code], [events]).run()
    both, user, kernel, named_both = data[-1]
    assert user + kernel == both == named_both
    assert user > 0
    assert kernel > 0
    assert data.user_only == []


@needs_pmu
def test_instructions_grow_with_the_work(workload):
    require_event("instructions:u")
    few, many = (
        profiler(workload("writes", n), ["instructions:u"]).run().totals["instructions:u"]
        for n in (10**7, 2 * 10**7)
    )
    assert few >= 10**7
    assert many / few == pytest.approx(2, rel=0.05)


def test_no_system_call_of_ours_is_counted(workload, tmp_path):
    calls = ["execve", "chdir", "rt_sigprocmask", "recvfrom", "sendto", "prctl", "perf_event_open"]
    events = [f"syscalls:sys_enter_{call}" for call in calls]
    require_event(events[0])
    folder, name = os.path.split(workload()[0])
    env = {"PATH": f"/absent:/also-absent:{folder}"}
    data = profiler([name, "spin", "20"], events, env=env, cwd=tmp_path).run(0.0001)
    assert data.totals == dict.fromkeys(events, 0)


def test_the_callers_own_faults_are_not_counted(workload, tmp_path):
    ready, go = tmp_path / "ready", tmp_path / "go"
    command = workload("announce", ready, "await", go)
    with profiler(command, ["page-faults"]).stream(0.001) as stream:
        announced(ready)
        assert execute(workload("pages", 20_000)).returncode == 0
        go.touch()
        *_, last = stream
    assert last[0] == pytest.approx(count(command, "page-faults"), abs=FAULT_NOISE)


def perf_stat(command, event):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    result = execute(["perf", "stat", "-x,", "-e", event, "--", *command])
    if result.returncode != 0:
        pytest.skip(f"perf does not work here: {result.stderr.strip()}")
    return int(result.stderr.splitlines()[-1].split(",")[0])


@pytest.mark.parametrize("steps", [[], ["pages", 5000]], ids=["idle", "busy"])
def test_faults_agree_with_perf_stat(workload, steps):
    event = "page-faults" if MAY_COUNT_KERNEL else "page-faults:u"
    theirs = min(perf_stat(workload(*steps), event) for _ in range(5))
    ours = min(count(workload(*steps), event) for _ in range(5))
    assert ours == pytest.approx(theirs, abs=5)


@pytest.mark.parametrize("kind", ["threads", "children"])
@pytest.mark.parametrize("period", [0, 0.0002])
def test_rows_never_decrease_under_churn(workload, kind, period):
    groups = [["page-faults", "task-clock", "minor-faults"], ["cpu-clock"], ["faults"]]
    data = profiler(workload(kind, 1500, "pages", 10), groups).run(period)
    assert data.returncode == 0
    assert len(data) > 1
    for column in zip(*data, strict=True):
        assert [pair for pair in pairwise(column) if pair[0] > pair[1]] == []
    assert data.totals["page-faults"] == data.totals["faults"] >= 15_000
    assert set(data.status.values()) == {"exact"}


@pytest.mark.parametrize("kind", ["threads", "children"])
def test_nothing_is_lost_or_counted_twice_under_churn(workload, kind):
    require_event(GETPPID)
    groups = [["task-clock", GETPPID], [GETPPID.upper()]]
    data = profiler(workload(kind, 1500, "syscalls", 7), groups).run(0)
    assert data[-1][1:] == [10_500, 10_500]
    assert max(max(row[1:]) for row in data) == 10_500
