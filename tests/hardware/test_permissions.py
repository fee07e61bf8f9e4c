"""An ordinary user at each level of perf_event_paranoid."""

import ctypes
import os
import re
import subprocess
import sys

import pytest

from profiler import ProfilerWarning, UnsupportedEventError, list_events, profiler

from .machine import instructions, ordinary_user, setting

pytestmark = pytest.mark.guest


@pytest.mark.parametrize("name", ["instructions", "instructions:u", "task-clock"])
def test_level_3_refuses_everything_and_gives_the_remedy(loop, name):
    with ordinary_user(paranoid=3), pytest.raises(UnsupportedEventError) as caught:
        profiler(loop(1), [name]).run()
    assert "perf_event_paranoid is 3" in caught.value.args[0]
    assert "sudo sysctl kernel.perf_event_paranoid=1" in caught.value.args[0]


def test_level_3_does_not_heed_cap_perfmon_and_the_remedy_knows():
    drop_from_bounding_set, cap_sys_admin = 24, 21
    code = "from profiler import list_events; print(list_events('cycles')['cycles'].reason)"

    def reason(level):
        with setting("perf_event_paranoid", level):
            return subprocess.check_output(
                [sys.executable, "-S", "-c", code],
                preexec_fn=lambda: ctypes.CDLL(None).prctl(drop_from_bounding_set, cap_sys_admin),
                text=True,
            )

    assert reason(2) == "None\n"
    assert "CAP_SYS_ADMIN, which its root lacks" in reason(3)


def test_the_remedies_for_tracefs_work(loop):
    name = "syscalls:sys_enter_exit_group"

    def follow_remedy():
        with ordinary_user(paranoid=2):
            reason = list_events("faults")[name].reason
            command = re.search(r"`sudo (.*)`", reason)[1].replace("$(id -g)", str(os.getgid()))
        subprocess.run(command.split(), check=True)
        with ordinary_user(paranoid=2):
            assert profiler(loop(1), [name]).run().status == {name: "exact"}
        return reason

    try:
        assert "is not mounted" in follow_remedy()
        subprocess.run(["mount", "-o", "remount,gid=0,mode=700", "/sys/kernel/tracing"], check=True)
        assert "may not read" in follow_remedy()
    finally:
        subprocess.run(["umount", "/sys/kernel/tracing"], check=True)


def test_level_3_lists_nothing_as_supported():
    with ordinary_user(paranoid=3):
        events = list_events()
    assert len(events) > 50
    assert events.get_supported_events() == []


def test_level_2_counts_user_mode_and_says_so(loop):
    with ordinary_user(paranoid=2):
        data = profiler(loop(1000), [["instructions", "cycles"]]).run()
    assert data[-1] == [instructions(1000), 2 * instructions(1000)]
    assert data.user_only == ["instructions", "cycles"]
    assert "user mode only" in data.notes["instructions"]


def test_level_2_leaves_out_what_needs_the_kernel(loop):
    group = ["instructions:k", "instructions:u", "context-switches"]
    with ordinary_user(paranoid=2), pytest.warns(ProfilerWarning, match="paranoid 1 or less"):
        data = profiler(loop(1000), [group]).run()
    assert data[-1] == [None, instructions(1000), None]
    assert list(data.status.values()) == ["unsupported", "exact", "unsupported"]
    assert ":u needs no permission" in data.reasons["instructions:k"]


@pytest.mark.parametrize("paranoid", [2, 1])
@pytest.mark.parametrize("name", ["branch-misses", "branch-misses:k", "SYSTEMWIDE:branch-misses"])
def test_an_event_that_the_pmu_lacks_is_not_blamed_on_permissions(paranoid, name):
    with ordinary_user(paranoid):
        reason = list_events(name)[name].reason
    assert "PMU does not offer it" in reason


@pytest.mark.parametrize("prefix", ["", "armv8_pmuv3/"])
def test_level_2_is_told_how_to_split_a_large_group(loop, prefix):
    name = f"{prefix}inst_retired/" if prefix else "instructions"
    with ordinary_user(paranoid=2), pytest.raises(UnsupportedEventError, match="Split it"):
        profiler(loop(1), [[name] * 7]).run()


def test_level_1_counts_the_kernel_too(loop):
    with ordinary_user(paranoid=1):
        data = profiler(loop(1000), [["instructions", "instructions:u", "instructions:k"]]).run()
    both, user, kernel = data[-1]
    assert data.user_only == []
    assert user == instructions(1000)
    assert kernel > 1000
    assert both == user + kernel


def test_level_1_refuses_the_whole_machine(loop):
    with ordinary_user(paranoid=1), pytest.warns(ProfilerWarning, match="paranoid 0 or less"):
        data = profiler(loop(1000), ["SYSTEMWIDE:instructions", "instructions:u"]).run()
    assert data[-1] == [None, instructions(1000)]
    assert "kernel.perf_event_paranoid=0" in data.reasons["SYSTEMWIDE:instructions"]


def test_level_0_counts_the_whole_machine(loop):
    with ordinary_user(paranoid=0):
        data = profiler(loop(100_000), ["SYSTEMWIDE:instructions:u", "instructions:u"]).run()
    machine, target = data[-1]
    assert data.machine_wide == ["SYSTEMWIDE:instructions:u"]
    assert set(data.status.values()) == {"exact"}
    assert target == instructions(100_000)
    assert target < machine < 1.1 * target  # perfloom itself is all that runs beside it
