"""Hardware counts of regions, read from the registers and through the kernel."""

import contextlib
import ctypes
import json
import platform
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from profiler import profiler, region, regions

from .machine import CROWD, IN_GUEST, LONG, MEDIUM, estimate_of, ordinary_user, setting

PAIR = [["instructions:u", "cycles:u"]]
#: More than Python executes to call a C function inside a region, even the first time.
OVERHEAD = 20_000


@pytest.fixture(scope="module")
def spin(programs):
    """100 instructions a round. It releases the GIL."""
    function = ctypes.CDLL(str(programs / "libspin.so")).spin
    function.argtypes, function.restype = [ctypes.c_uint64], None
    function(1)
    return function


def user_access(is_allowed):
    if IN_GUEST:
        return setting("perf_user_access", int(is_allowed))
    if is_allowed != (platform.machine() == "x86_64"):
        pytest.skip("only the guest may change whether counters can be read directly")
    return contextlib.nullcontext()


@pytest.fixture(params=["direct", "through the kernel"])
def is_direct(request):
    with user_access(request.param == "direct"):
        yield request.param == "direct"


def reads():
    return int(Path("/proc/thread-self/io").read_text().partition("syscr:")[2].split()[0])


def about(rounds):
    slack = OVERHEAD if IN_GUEST else OVERHEAD + rounds / 100
    return pytest.approx(100 * rounds + OVERHEAD / 2, abs=slack - OVERHEAD / 2)


def test_two_regions_differ_by_exactly_their_work(spin, is_direct):
    def measure(rounds):
        with regions(PAIR, scope="thread") as r:
            for _ in range(3):  # The first ones also bind symbols and fill caches.
                r._take()
                with region("work"):
                    spin(rounds)
        assert set(r["work"].status.values()) == {"exact"}
        return r["work"].totals

    for _ in range(10):  # Python specialises code that it runs often.
        measure(MEDIUM // 100)
    short, long = measure(MEDIUM // 100), measure(MEDIUM)
    assert long["instructions:u"] == about(MEDIUM)
    extra = long["instructions:u"] - short["instructions:u"]
    # The varints of a begin are written inside its region, and vary in length.
    assert extra == pytest.approx(99 * MEDIUM, abs=200 if IN_GUEST else MEDIUM / 100)
    if IN_GUEST:
        assert long["cycles:u"] == pytest.approx(2 * long["instructions:u"], abs=200)


def test_each_reading_is_one_read_or_none(is_direct):
    with regions(PAIR, scope="thread"):
        before = reads()
        for _ in range(500):
            with region("empty"):
                pass
        made = reads() - before
    assert made == pytest.approx(0 if is_direct else 1000, abs=10)


def test_a_count_beyond_the_width_of_the_register(spin):
    rounds = 2**32 // 100 + MEDIUM
    with user_access(True), regions(["instructions:u"], scope="thread") as r, region("long"):
        spin(rounds)
    assert r["long"].totals == {"instructions:u": about(rounds)}


def test_inner_regions_are_in_the_inclusive_count_alone(spin, is_direct):
    with regions(PAIR, scope="thread") as r:
        with region("warm"):
            spin(1)
        with region("outer"):
            spin(MEDIUM // 10)
            with region("warm"):
                spin(MEDIUM // 5)
    outer = r["outer"]
    assert outer.totals["instructions:u"] == about(3 * MEDIUM // 10)
    assert outer.exclusive.totals["instructions:u"] == about(MEDIUM // 10)
    if IN_GUEST:
        assert outer.metrics["ipc"] == pytest.approx(0.5, rel=1e-3)


def test_threads_that_share_a_cpu_are_kept_apart(spin, is_direct):
    def work(share):
        with region("work"):
            spin(share * MEDIUM // 4)

    threads = [threading.Thread(target=work, args=(share,)) for share in (1, 2, 3)]
    with regions(["instructions:u"], scope="thread") as r:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    counts = [r["work"].per_thread[t.native_id].totals["instructions:u"] for t in threads]
    assert counts == [about(share * MEDIUM // 4) for share in (1, 2, 3)]


def test_the_process_scope_has_a_thread_that_existed_before(spin):
    go = threading.Event()
    worker = threading.Thread(target=lambda: go.wait() and spin(MEDIUM))
    worker.start()
    with regions(["instructions:u"]) as r, region("all"):
        go.set()
        worker.join()
    assert r["all"].totals["instructions:u"] == pytest.approx(100 * MEDIUM, rel=0.01)


def test_groups_that_take_turns_are_estimated(spin, is_direct):
    with regions(CROWD, scope="thread") as r:
        with region("short"):
            pass
        for _ in range(100):
            with region("long"):
                spin(LONG // 100)
    assert set(r["long"].status.values()) == {"estimated"}
    assert list(r["long"].totals.values()) == [estimate_of(100 * LONG)] * 2 * len(CROWD)
    absent = [key for key, total in r["short"].totals.items() if total is None]
    assert 0 < len(absent) < 2 * len(CROWD)
    assert {r["short"].status[key] for key in absent} == {"not-counted"}
    assert "no turn on the PMU" in r["short"].reasons[absent[0]]
    assert "~" in repr(r["long"])


@pytest.mark.guest
def test_an_ordinary_user_reads_directly(spin):
    r = regions(["instructions"], scope="thread")
    with user_access(True), ordinary_user(2), r, region("work"):
        spin(MEDIUM)
    assert r["work"].totals == {"instructions": about(MEDIUM)}
    assert r["work"].user_only == ["instructions"]


ENTRIES = f"""
import sys
from profiler import region, regions
with regions({PAIR}, scope="thread"):
    for _ in range(int(sys.argv[1])):
        {{}}
"""


@pytest.mark.guest
def test_entering_and_leaving_makes_no_system_call():
    """`./dev bench` shows what this prints."""
    subprocess.run(["mount", "-t", "tracefs", "none", "/sys/kernel/tracing"], check=True)

    def each(statement):
        def totals(entries):
            command = [sys.executable, "-S", "-c", ENTRIES.format(statement), f"{entries:06}"]
            events = ["raw_syscalls:sys_enter", "syscalls:sys_enter_read", "instructions:u"]
            return profiler(command, events, env=env).run()[-1]

        return [
            (many - few) / 20_000 for few, many in zip(totals(1000), totals(21_000), strict=True)
        ]

    env = {"PYTHONPATH": ":".join(sys.path), "PYTHONHASHSEED": "0"}
    try:
        # The runs must start alike. The loader aligns a library to 64 KiB with munmap(), and saves
        # one such call at a random address that is aligned already, as one in 16 is.
        with setting("randomize_va_space", 0), user_access(True):
            (calls, _, direct), (*_, loop) = each("with region('a'): pass"), each("pass")
        with setting("randomize_va_space", 0), user_access(False):
            calls_otherwise, reads, _ = each("with region('a'): pass")
    finally:
        subprocess.run(["umount", "/sys/kernel/tracing"], check=True)
    print("region-cost:", json.dumps({"calls": calls, "instructions": direct - loop}))
    assert calls == 0
    # Two reads, and after each pause of the thread one check that the descriptor is still ours.
    # The shorter run, which is subtracted, may have had more pauses.
    assert reads == 2
    assert calls_otherwise < 2.01
