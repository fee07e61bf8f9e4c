"""Which threads a region counts, and what threads and forks may do meanwhile."""

import ctypes
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import PATIENCE, output_of, python, require_event, unwrapped, wait_for
from region_helpers import FAULTS, WRITES, calls, figures, has_faults, recorded, script, write

import profiler
from profiler import region, regions

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SCOPES = ["process", "thread"]


@pytest.fixture
def _may_watch():
    require_event(WRITES)


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()
    return thread.native_id


@pytest.mark.usefixtures("_may_watch")
@pytest.mark.parametrize(("scope", "writes"), [("process", 111), ("thread", 1)])
def test_the_scope_decides_whether_old_and_new_threads_count(scope, writes):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, 5).result()
        with regions([WRITES], scope=scope) as r, region("a"):
            write(1)
            pool.submit(write, 10).result()
            in_thread(write, 100)
    assert figures(r) == {"a": (1, writes, writes)}


@pytest.mark.usefixtures("_may_watch")
def test_a_thread_from_before_the_start_may_end_inside_a_region():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, 5).result()
        with regions([WRITES]) as r, region("a"):
            pool.submit(in_thread, write, 10).result()
            pool.submit(write, 1)
            pool.shutdown()
    assert figures(r) == {"a": (1, 11, 11)}


@pytest.mark.usefixtures("_may_watch")
@pytest.mark.parametrize("scope", SCOPES)
def test_threads_that_are_in_a_region_at_once(scope):
    barrier = threading.Barrier(3, timeout=PATIENCE)

    def work(count):
        with region("a"):
            barrier.wait()
            write(count)
            barrier.wait()
        return threading.get_native_id(), count if scope == "thread" else 111

    with regions([WRITES], scope=scope) as r, ThreadPoolExecutor(3) as pool:
        truth = dict(pool.map(work, [1, 10, 100]))
    threads = r["a"].per_thread
    assert figures(threads) == {tid: (1, count, count) for tid, count in truth.items()}
    assert (r["a"].calls, r["a"].totals[WRITES]) == (3, sum(truth.values()))
    assert r["a"].seconds == pytest.approx(sum(each.seconds for each in threads.values()))
    assert ("counted more than once" in unwrapped(str(r))) == (scope == "process")


@pytest.mark.usefixtures("_may_watch")
def test_a_region_ends_with_its_thread_and_no_other_can_end_it():
    with regions([WRITES], scope="thread") as r:
        in_thread(lambda: (region.begin("a"), write(7)))
        write(100)
        region.end("a")
    assert (figures(r), r["a"].unfinished) == ({"a": (1, 7, 7)}, 1)
    assert "without a begin on the same thread" in unwrapped(str(r))


@pytest.mark.usefixtures("_may_watch")
def test_a_stop_reads_the_counters_of_another_thread_that_is_in_a_region():
    with ThreadPoolExecutor(1) as pool, regions([WRITES], scope="thread") as r:
        pool.submit(lambda: (region.begin("a"), write(7))).result()
        write(100)
    assert (figures(r), r["a"].unfinished) == ({"a": (1, 7, 7)}, 1)


@pytest.mark.parametrize(("scope", "threads"), [("process", 4), ("thread", 1)])
def test_an_openmp_pool_from_before_the_start(marked_library, scope, threads):
    code = """
        library = ctypes.CDLL(sys.argv[1])
        library.share(1)
        with regions([FAULTS], scope=sys.argv[2]) as r, region("all"):
            library.share(1000)
        assert has_faults(r["all"], 1000 * int(sys.argv[3])), r
        print(json.dumps([each.totals[FAULTS] for each in r["share"].per_thread.values()]))
    """
    shares = json.loads(output_of(script(code, marked_library, scope, threads)))
    assert [1000 <= share < 1000 * threads + 300 for share in shares] == [True] * 4


def test_no_region_lacks_the_share_of_a_thread_that_was_joined_in_it(marked):
    """The kernel hands over an ending thread's events one by one, so each place is tried."""
    events = "page-faults,minor-faults,task-clock,page-faults:u"
    found = recorded(marked("churn", 4000), "--region-events", events)
    assert len(found) == 4000
    for name, each in found.items():
        totals = each.totals
        assert min(totals[FAULTS], totals["minor-faults"], totals["page-faults:u"]) >= 40, name
    assert sum(each.totals["page-faults:u"] for each in found.values()) < 4000 * 45


@pytest.mark.parametrize("scope", SCOPES)
def test_measurements_start_and_stop_while_other_threads_mark(marked_library, scope):
    library = ctypes.CDLL(marked_library)
    library.start_marking()
    try:
        for _ in range(15):
            with regions([FAULTS], scope=scope) as r:
                wait_for(lambda r=r: r.get("busy") and r["busy"].calls > 20, "some marks")
            busy = r["busy"]
            assert (r.problems, busy.status[FAULTS]) == ([], "exact")
            assert busy.unfinished <= 4
            assert busy.totals[FAULTS] >= busy.calls - busy.unfinished
            time.sleep(0.001)
            assert r["busy"].calls == busy.calls
    finally:
        library.stop_marking()


@pytest.mark.parametrize("scope", SCOPES)
def test_a_program_forks_and_exits_while_its_threads_mark(marked, scope):
    found = recorded(marked("forks", 30), "--region-scope", scope)
    children = found["outer"].per_process
    assert [has_faults(each, 300) for each in children.values()] == [True] * 30
    (parent,) = found["busy"].per_process
    assert parent not in children


def test_a_thread_is_never_cancelled_inside_a_mark(marked):
    found = recorded(marked("cancel", 3), "--region-scope", "thread")
    assert (calls(found), found["step"].unfinished) == ({"step": 3 * 4 * 5000}, 0)


@pytest.mark.usefixtures("_may_watch")
@pytest.mark.parametrize("scope", SCOPES)
def test_a_fork_starts_afresh_and_stays_out_of_its_parent(scope):
    code = """
        with regions([WRITES], scope=sys.argv[1]) as r:
            with region("before"):
                write(1)
            region.begin("around")
            if pid := os.fork():
                os.waitpid(pid, 0)
            with region("after"):
                write(10 if pid else 100)
            region.end("around")
        note = "child processes" in r["after"].notes.get(WRITES, "")
        print(json.dumps([figures(r), "without a begin" in str(r), note]))
    """
    child, (parent, _, has_note) = map(json.loads, output_of(script(code, scope)).splitlines())
    assert child[:2] == [{"after": [1, 100, 100]}, False]
    own = 100 if has_note else 0
    assert parent == {"before": [1, 1, 1], "around": [1, 10 + own, own], "after": [1, 10, 10]}


def test_a_region_and_a_listing_never_enter_libpfm_together(tmp_path):
    """They go through different copies of our code."""
    (tmp_path / "slow.c").write_text("""
        #include <dlfcn.h>
        #include <stdatomic.h>
        #include <unistd.h>
        int pfm_initialize(void) {
            static atomic_int calls;
            if (calls++ == 0) symlink(".", "entered"), usleep(300000), symlink(".", "left");
            Dl_info library;
            dladdr(dlsym(dlopen(LIBRARY, RTLD_NOW), "pfm_find_event"), &library);
            return ((int (*)(void))dlsym(dlopen(library.dli_fname, RTLD_NOW), "pfm_initialize"))();
        }
    """)
    library = f'-DLIBRARY="{profiler._native.__file__}"'
    output_of(["cc", "-D_GNU_SOURCE", library, "-shared", "-fPIC", "slow.c", "-o", "slow.so"])
    code = """
        import os, threading, time
        from profiler import list_events, regions
        listing = threading.Thread(target=list_events, args=["faults"])
        listing.start()
        while not os.path.exists("entered"):
            time.sleep(0.001)
        with regions(["perf::PAGE-FAULTS:u=1"]):
            assert os.path.exists("left")
            listing.join()
    """
    env = os.environ | {"LD_PRELOAD": str(tmp_path / "slow.so")}
    output_of(python(code), env=env)
