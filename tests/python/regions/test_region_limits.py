"""Regions when descriptors, disk space or names run out, and what they cost in memory."""

import json
import os
from pathlib import Path

import pytest
from helpers import PERFLOOM, execute, needs_no_pmu, output_of, unwrapped
from region_helpers import FAULTS, calls, has_faults, record, recorded, script, touch

from profiler import (
    ProfilerWarning,
    UnknownEventError,
    UnsupportedEventError,
    load,
    region,
    regions,
)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def damaged(words):
    with pytest.warns(ProfilerWarning, match=words):
        recording = load("run")
    assert not recording.complete
    return recording.regions


def test_an_inactive_region_opens_and_maps_nothing():
    code = """
        def state():
            files = [line.split()[-1] for line in open("/proc/self/maps") if "/" in line]
            return files, os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"), os.listdir()
        before = state()
        with region("a"):
            region.end("b")
            assert state() == before
        with regions([FAULTS], scope="thread") as r, region("c"):
            assert state()[1] != before[1]
        with region("d"):
            assert state()[1:] == before[1:]
        print(*r)
    """
    assert output_of(script(code)) == "c\n"


@pytest.mark.parametrize(("limit", "lowest"), [(1024, 512), (100, 50)])
def test_descriptors_stay_out_of_the_way(limit, lowest):
    code = f"""
        resource.setrlimit(resource.RLIMIT_NOFILE, ({limit}, {limit}))
        before = set(os.listdir("/proc/self/fd"))
        with regions([FAULTS, "task-clock"]):
            print(*sorted(set(os.listdir("/proc/self/fd")) - before))
    """
    assert output_of(script(code)) == f"{lowest} {lowest + 1}\n"


CROWD = """
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    barrier, turn = threading.Barrier(24), threading.Lock()
    def work():
        with turn, region("a"):
            touch(500)
        barrier.wait()
    crew = [threading.Thread(target=work) for _ in range(24)]
    [thread.start() for thread in crew]
    [thread.join() for thread in crew]
"""


def test_a_thread_without_descriptors_has_calls_and_seconds_but_no_counts():
    assert record(script(CROWD), "--region-scope", "thread").returncode == 0
    found = damaged("ulimit -n")["a"]
    threads = found.per_thread.values()
    refused = [each for each in threads if not has_faults(each, 500)]
    assert (found.calls, found.status[FAULTS]) == (24, "estimated")
    assert 0 < len(refused) < 24
    for each in refused:
        assert (each.totals, each.status) == ({FAULTS: None}, {FAULTS: "not-counted"})
        assert (each.seconds > 0, "ulimit -n" in each.reasons[FAULTS]) == (True, True)


def test_a_process_without_enough_descriptors_says_why():
    code = """
        from profiler import ProfilerError
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        for _ in range(24):
            threading.Thread(target=time.sleep, args=[100], daemon=True).start()
        try:
            regions([FAULTS]).start()
        except ProfilerError as error:
            print(error)
        with region("a"):
            pass
    """
    assert "ulimit -n" in record(script(code)).stdout
    found = damaged("ulimit -n")["a"]
    assert (found.calls, found.totals) == (1, {FAULTS: None})
    assert "ulimit -n" in found.reasons[FAULTS]


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_a_program_that_closes_all_descriptors_loses_only_the_counts_of_that_moment(scope):
    code = """
        with region("before"):
            touch(1000)
        with region("during"):
            os.closerange(3, 1024)
            time.sleep(0.001)
        for _ in range(10000):
            with region("after"):
                touch(1)
    """
    found = recorded(script(code), "--region-scope", scope)
    assert calls(found) == {"before": 1, "during": 1, "after": 10000}
    assert (has_faults(found["before"], 1000), has_faults(found["after"], 10000)) == (True, True)
    assert found["during"].totals == {FAULTS: None}
    assert "closed the counters" in found["during"].reasons[FAULTS]


def test_a_thread_whose_counters_were_closed_does_not_read_those_of_another():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
            with regions([FAULTS], scope="thread") as r:
                region("before")(touch)(10)
                os.closerange(3, 1024)
                for pool in (one, two):
                    pool.submit(region("others")(touch), 1000).result()
                region("after")(touch)(1000)
        assert has_faults(r["others"], 2000), r
        assert has_faults(r["after"], 1000), r
    """
    output_of(script(code))


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_files_that_got_the_numbers_of_closed_counters_are_left_alone(scope):
    code = """
        region(os.getpid)()
        os.closerange(3, 1024)
        with open("mine", "w") as file:
            file.write("x" * 1000)
        files = [os.open("mine", os.O_RDWR) for _ in range(600)]
        for _ in range(10000):
            with region("after"):
                touch(1)
        print(sum(os.lseek(fd, 0, os.SEEK_CUR) for fd in files))
    """
    assert record(script(code), "--region-scope", scope).stdout == "0\n"
    assert Path("mine").read_text() == "x" * 1000
    found = load("run").regions["after"]
    assert (found.calls, has_faults(found, 10000)) == (10000, True)


@pytest.mark.parametrize("limit", [0, 1000, 100_000])
def test_a_limit_on_file_sizes_stops_the_regions_and_not_the_program(marked, limit):
    assert record(["prlimit", f"--fsize={limit}", *marked("repeat", 100_000)]).returncode == 0
    found = damaged("missing.*(ulimit -f)")
    assert calls(found).get("step", 0) in (range(1000, 50_000) if limit > 1000 else [0])


@pytest.mark.parametrize("size", ["32k", "256k"])
def test_a_full_disk_stops_the_regions_and_not_the_program(marked, size):
    os.mkdir("disk")
    private = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0), "sh", "-c"]
    mount = f"mount -t tmpfs -o size={size} tmpfs disk"
    if (trial := execute([*private, mount])).returncode:
        pytest.skip(f"no small file system can be mounted: {trial.stderr.strip()}")
    target = ["sh", "-c", '"$@"; echo $?', "sh", *marked("repeat", 200_000)]
    command = [*PERFLOOM, "record", "-e", FAULTS, "-I", "10s", "-o", "disk/run", "--", *target]
    result = execute([*private, f'{mount}; "$@"; cp -r disk/run.loom .', "sh", *command])
    assert result.stdout == "0\n"
    found = damaged("missing.*Free some space")
    assert calls(found).get("step", 0) in (range(1000, 100_000) if size == "256k" else [0])


def test_a_measurement_whose_output_fails_keeps_its_figures_and_raises_at_the_stop():
    code = """
        from profiler import RecordingError
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            with regions(output="run") as r:
                for _ in range(50_000):
                    with region("a"):
                        pass
        except RecordingError as error:
            print(r["a"].calls, error)
    """
    assert output_of(script(code)).startswith("50000 Cannot write")
    assert 0 < damaged("missing")["a"].calls < 50_000


def test_names_beyond_the_limit_share_one():
    code = """
        with regions() as r:
            for number in [*range(65536 + 10), 0]:
                with region(str(number)):
                    pass
        print(len(r), r["0"].calls, r["65535"].calls, r["(too many names)"].calls)
    """
    assert output_of(script(code)) == "65537 2 1 10\n"


@pytest.mark.parametrize("output", [None, "run"])
def test_memory_does_not_grow_with_the_calls(marked_library, output):
    code = f"""
        from profiler import load
        def peak():
            return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        def play(count):
            with regions(output={output!r}) as r:
                ctypes.CDLL(sys.argv[1]).repeat(10 * count)
                generate = region("g")(lambda: (yield))
                for number in range(count):
                    with region(f"\\0{{number % 2}}"):
                        list(generate())
            assert r["step"].calls == 10 * count
            assert {not output} or sum(1 for _ in r.spans()) == 13 * count
            return peak()
        print(json.dumps([play(20_000), play({80_000 if output else 200_000})]))
    """
    small, large = json.loads(output_of(script(code, marked_library)))
    assert large - small < 2048


def test_threads_that_end_give_back_their_descriptors_and_their_slots():
    code = """
        for _ in range(300):
            in_thread(region(os.getpid))
        import glob
        wait_for_file("run.loom")
        (tail,) = glob.glob("run.loom/*.tail")
        print(len(os.listdir("/proc/self/fd")), os.path.getsize(tail), flush=True)
        os._exit(0)
    """
    descriptors, size = map(int, record(script(code), "--region-scope", "thread").stdout.split())
    assert (descriptors < 20, size <= 20 * 32768) == (True, True)
    assert calls(load("run").regions) == {"getpid": 300}


def test_a_misspelt_event_is_refused_at_the_start():
    with pytest.raises(UnknownEventError, match="page-faults"):
        regions(["page-fualts"], output="run").start()
    assert os.listdir() == []


@needs_no_pmu
@pytest.mark.parametrize("scope", ["process", "thread"])
def test_an_unsupported_event_is_none_with_a_reason(marked, scope):
    with pytest.warns(ProfilerWarning, match="cycles"):
        r = regions(["cycles", FAULTS], scope=scope).start()
    with region("a"):
        touch(1000)
    r.stop()
    options = ["--region-events", f"cycles,{FAULTS}", "--region-scope", scope]
    for found in (r["a"], recorded(marked("nest", 500), *options)["inner"]):
        assert (found.totals["cycles"], found.status["cycles"]) == (None, "unsupported")
        assert has_faults(found, 1000)
        assert unwrapped(found.reasons["cycles"]) in unwrapped(str(found))
    for events, strict in [(["cycles", FAULTS], True), (["cycles"], False)]:
        with pytest.raises(UnsupportedEventError, match="cycles"):
            regions(events, scope=scope, strict=strict).start()
