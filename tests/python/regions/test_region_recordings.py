"""Regions in a recording: which processes find it, and what outlasts them."""

import os
import signal
import struct
from pathlib import Path

import pytest
from helpers import (
    IS_ROOT,
    PARANOID,
    PERFLOOM,
    descendant,
    needs_no_pmu,
    output_of,
    process,
    unwrapped,
    wait_for,
)
from region_helpers import FAULTS, calls, has_faults, record, recorded, script, touch

from profiler import ProfilerWarning, RecordingError, load, profiler, region, regions

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FAMILY = """
    import multiprocessing, subprocess
    def work(name):
        with region(name):
            touch(1000)
    if __name__ == "__main__" and sys.argv[1:]:
        work(sys.argv[1])
    elif __name__ == "__main__":
        work("parent")
        for method in ("fork", "spawn", "forkserver"):
            child = multiprocessing.get_context(method).Process(target=work, args=[method])
            child.start()
            child.join()
        subprocess.run([sys.executable, __file__, "subprocess"], env={}, cwd="/", check=True)
        os.execv(sys.executable, [sys.executable, __file__, "exec"])
"""


@pytest.mark.usefixtures("stops_service")
@pytest.mark.parametrize("way", ["record", "stream", "detach"])
def test_every_descendant_writes_its_regions(way):
    perf = profiler(script(FAMILY), [FAULTS])
    if way == "record":
        record(script(FAMILY))
    elif way == "stream":
        perf.stream(output="run").wait()
    else:
        perf.detach("run").wait()
    recording = load("run")
    found = recording.regions
    names = ["parent", "fork", "spawn", "forkserver", "subprocess", "exec"]
    assert (recording.complete, recording.returncode) == (True, 0)
    assert calls(found) == dict.fromkeys(names, 1)
    assert [name for name in names if not has_faults(found[name], 1000)] == []
    pids = [pid for name in names for pid in found[name].per_process]
    assert (len(set(pids)), pids[0]) == (5, pids[-1])


def test_one_thread_before_and_after_an_exec_is_not_taken_for_two():
    code = """
        with region("a"):
            pass
        if not sys.argv[1:]:
            os.execv(sys.executable, [sys.executable, __file__, "again"])
    """
    found = recorded(script(code))
    assert calls(found) == {"a": 2}
    assert "several threads" not in unwrapped(str(found))


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(3)", 3),
        ("os.execv('/bin/true', ['true'])", 0),
        ("os.kill(os.getpid(), signal.SIGKILL)", 128 + signal.SIGKILL),
        ("ctypes.string_at(0)", 128 + signal.SIGSEGV),
    ],
)
def test_what_was_marked_survives_a_sudden_end(ending, status):
    code = f"""
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        region.begin("open")
        for _ in range(10000):
            with region("step"):
                pass
        with region("last"):
            touch(1000)
        {ending}
    """
    assert record(script(code)).returncode == status
    found = load("run").regions
    assert calls(found) == {"open": 1, "step": 10000, "last": 1}
    assert has_faults(found["last"], 1000)
    assert found["open"].unfinished == 1
    assert found["open"].seconds > found["step"].seconds + found["last"].seconds
    assert found["open"].status[FAULTS] in ("estimated", "not-counted")


def test_a_clean_exit_counts_open_regions_to_the_end_and_leaves_no_tail():
    found = recorded(script("region.begin('open'); touch(5000)"))
    assert (found["open"].unfinished, found["open"].totals[FAULTS] >= 5000) == (1, True)
    assert not list(Path("run.loom").glob("*.tail"))


def steps():
    data = Path("steps").read_bytes() if Path("steps").exists() else b""
    return struct.unpack("l", data)[0] if data else 0


@pytest.mark.parametrize("rotate", [None, 4096])
def test_a_recording_is_whole_while_it_is_written_and_after_a_kill(marked, rotate):
    perf = profiler(marked("endless", 3_000_000), [FAULTS], region_events=[])
    with perf.stream(output="run", rotate=rotate) as stream:
        wait_for(steps, "the first step")
        while (before := steps()) < 2_000_000:
            found = load("run").regions
            assert found.problems == []
            assert before <= found["step"].calls <= steps() + 1
        os.kill(descendant("marked"), signal.SIGKILL)
        stream.wait()
    assert load("run").regions["step"].calls - steps() in (0, 1)


def test_parts_that_start_while_a_recording_is_read_are_not_missed():
    code = """
        region("first")(touch)(1)
        if not os.fork():
            for number in range(2):
                for _ in range(10000):
                    with region("step"):
                        pass
                open(f"made{number}", "w").close()
                wait_for_file(f"go{number}")
            os._exit(0)
        os.wait()
    """
    with profiler(script(code), [FAULTS]).stream(output="run", rotate=4096) as stream:
        wait_for(Path("made0").exists, "the first steps")
        spans = load("run").regions.spans()
        first = next(spans)
        Path("go0").touch()
        wait_for(Path("made1").exists, "more steps")
        count = sum(span.name == "step" for span in (first, *spans))
        Path("go1").touch()
        stream.wait()
    if first.name != "first":
        pytest.skip("the pids wrapped around, so the child was read first")
    assert count == 20000


def test_spans_are_on_the_clock_of_the_samples():
    code = """
        time.sleep(0.1)
        with region("outer"), region("fill"):
            touch(20000)
        time.sleep(0.1)
        print(os.getpid())
    """
    pid = int(record(script(code), "-I", "1ms").stdout)
    recording = load("run")
    fill, outer = recording.regions.spans()
    assert (fill.name, fill.pid, fill.tid) == ("fill", pid, pid)
    assert 0.1 < outer.begin <= fill.begin < fill.end <= outer.end < recording.seconds - 0.1
    assert fill.end - fill.begin == pytest.approx(recording.regions["fill"].seconds)
    rows = list(zip(recording.samples.times, recording.samples, strict=True))
    before = max(row[0] for time, row in rows if time < fill.begin)
    after = min(row[0] for time, row in rows if time > fill.end + 0.02)
    assert after - before >= 20000


def test_the_program_has_the_environment_and_the_descriptors_that_it_would_have():
    code = """
        with region("a"):
            in_thread(region(os.getpid))
            print([os.open(".", os.O_RDONLY) for _ in range(20)], sorted(os.environ.items()))
            sys.stdout.flush()
            os.system("ls /proc/self/fd")
    """
    for scope in ("process", "thread"):
        assert record(script(code), "--region-scope", scope).stdout == output_of(script(code))
        assert calls(load("run").regions) == {"a": 1, "getpid": 1}


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ([], [FAULTS]),
        (["--region-events", "none"], []),
        (["--region-events", "task-clock,minor-faults"], ["task-clock", "minor-faults"]),
    ],
)
def test_regions_may_count_other_events_than_the_rows(marked, options, columns):
    assert recorded(marked("nest", 1), *options)["outer"].columns == columns
    assert load("run").columns == [FAULTS]


def test_a_misspelt_region_event_is_refused_before_the_program_runs():
    result = record(["touch", "ran"], "--region-events", "page-fualts")
    assert (result.returncode, os.listdir()) == (125, [])
    assert "page-fualts" in result.stderr


@needs_no_pmu
@pytest.mark.parametrize("option", ["--region-events", "--call-events"])
@pytest.mark.parametrize("others", [[], ["-e", "cycles"], ["-r", "2"]])
def test_a_region_event_that_cannot_be_counted_is_explained_once(option, others):
    result = record(["true"], option, f"cycles,{FAULTS}", *others)
    assert (result.returncode, unwrapped(result.stderr).count("no hardware PMU")) == (0, 1)


@needs_no_pmu
def test_a_region_event_that_cannot_be_counted_warns_at_the_start():
    perf = profiler(["true"], [FAULTS], region_events=["cycles", FAULTS])
    with pytest.warns(ProfilerWarning, match="Cannot count cycles"):
        perf.stream(output="run").wait()


@pytest.mark.parametrize(("scope", "pages"), [("process", 3000), ("thread", 1000)])
def test_the_scope_reaches_the_program(scope, pages):
    command = script("with region('a'): touch(1000); in_thread(lambda: touch(2000))")
    profiler(command, [FAULTS], region_scope=scope).stream(output="run").wait()
    assert has_faults(load("run").regions["a"], pages)


def test_the_nearest_recording_gets_the_regions(marked):
    inner = [*PERFLOOM, "record", "-e", FAULTS, "-o", "inner", "--", *marked("repeat", 3)]
    assert (calls(recorded(inner)), calls(load("inner").regions)) == ({}, {"step": 3})
    stat = [*PERFLOOM, "stat", "-e", FAULTS, "--", *marked("repeat", 2)]
    assert calls(recorded(stat)) == {"step": 2}


def test_a_measurement_in_a_recorded_program_takes_nothing_away():
    code = """
        with regions(["task-clock"]) as r, region("a"):
            touch(1000)
        assert calls(r) == {"a": 1}
    """
    assert has_faults(recorded(script(code))["a"], 1000)


def test_a_process_that_was_attached_to_writes_no_regions(spawn):
    child = spawn(script("wait_for_file('go'); region(os.getpid)()"))
    with profiler(pid=child.pid, events_groups=[FAULTS]).stream(output="run") as stream:
        Path("go").touch()
        stream.wait()
    assert (child.wait(), calls(load("run").regions)) == (0, {})


@pytest.mark.skipif(not IS_ROOT, reason="changing the user needs root")
@pytest.mark.parametrize("before", [0, 1])
def test_a_process_that_changes_its_user_keeps_its_counts(before):
    code = f"""
        work = region(touch)
        for _ in range({before}): work(1000)
        os.setuid(65534)
        work(1000)
    """
    found = recorded(script(code))
    assert calls(found) == {"touch": before + 1}
    assert has_faults(found["touch"], 1000 * (before + 1))


@pytest.mark.parametrize("keep", [None, 2])
def test_each_process_rotates_its_own_parts(marked, keep):
    options = ["--rotate", "4096", *(["--keep", str(keep)] if keep else [])]
    both = f"{' '.join(marked('nest', 1000))}; {' '.join(marked('repeat', 50000))}"
    found = recorded(["sh", "-c", both], *options)
    (pid,) = found["step"].per_process
    parts = list(Path("run.loom").glob(f"probe-{pid}-*.stream"))
    assert has_faults(found["outer"], 3000)
    assert ("rotated away" in str(found), "without a begin" in str(found)) == (bool(keep), False)
    if keep:
        assert (len(parts), 0 < found["step"].calls < 10000) == (2, True)
    else:
        assert (len(parts) > 10, found["step"].calls) == (True, 50000)


def test_a_new_recording_under_the_same_name_has_only_its_own_regions(marked):
    for count in (1, 2, 3):
        record(marked("die", count))
        assert calls(load("run").regions) == {"step": count}
    assert calls(load("run.loom.old").regions) == {"step": 2}


ORPHAN = """
    if os.fork():
        wait_for_file("marked")
        os._exit(0)
    for _ in range(10000):
        with region("early"):
            pass
    with region("crew"):
        open("marked", "w").close()
    wait_for_file("go")
    count = int(sys.argv[1])
    barrier = threading.Barrier(count or 1)
    crew = [threading.Thread(target=region("crew")(barrier.wait)) for _ in range(count)]
    [thread.start() for thread in crew]
    [thread.join() for thread in crew]
    for _ in range(50000):
        with region("late"):
            pass
    touch(10000)
    open("done", "w").close()
"""


@pytest.mark.parametrize(
    ("threads", "options"), [(0, []), (5, []), (0, ["--rotate", "4096"])], ids=str
)
def test_an_orphan_that_outlives_the_recording_stops_writing_and_leaves_it_whole(
    marked, threads, options
):
    command = script(ORPHAN, threads)
    assert record(command, *options, capture_output=False).returncode == 0
    with pytest.warns(ProfilerWarning, match="in the background"):
        (pid,) = load("run").regions["early"].per_process
    assert calls(recorded(marked("repeat", 1))) == {"step": 1}
    Path("go").touch()
    wait_for(lambda: process(pid).state == "Z", "the orphan to end")
    assert Path("done").exists()
    assert calls(load("run").regions) == {"step": 1}
    with pytest.warns(ProfilerWarning, match="in the background"):
        older = load("run.loom.old")
    assert (len(older.problems), older.regions["early"].calls) == (1, 10000)
    assert calls(older.regions).get("late", 0) < 10000
    for name, each in older.regions.items():
        assert each.totals[FAULTS] is None or each.totals[FAULTS] < 5000, name


def test_a_measurement_records_itself_and_its_forks():
    code = """
        with regions([FAULTS], output="own"):
            os.chdir("/")
            pid = os.fork()
            with region("a"):
                touch(1000)
            if pid:
                os.waitpid(pid, 0)
            elif sys.argv[1] == "suddenly":
                os._exit(0)
    """
    for ending in ("suddenly", "cleanly"):
        output_of(script(code, ending))
        recording = load("own")
        processes = recording.regions["a"].per_process.values()
        assert (recording.complete, recording.columns) == (True, [])
        assert [has_faults(each, 1000) for each in processes] == [True, True]


def test_a_measurement_with_an_output_has_spans_and_the_same_figures_on_disk():
    with regions([FAULTS], output="own") as r:
        with region("a"):
            touch(10)
        assert [span.name for span in r.spans()] == ["a"]
    (span,) = r.spans()
    assert 0 < span.begin < span.end < load("own").seconds
    assert str(load("own").regions) == str(r)


def test_a_measurement_that_is_killed_leaves_an_incomplete_recording(spawn):
    code = "with regions(output='own'): region(os.getpid)(); os.kill(os.getpid(), signal.SIGKILL)"
    assert spawn(script(code)).wait() == -signal.SIGKILL
    assert (load("own").complete, calls(load("own").regions)) == (False, {"getpid": 1})


def test_an_output_that_cannot_be_written_is_refused_at_the_start():
    with pytest.raises(RecordingError, match=r"missing/own\.loom"):
        regions([FAULTS], output="missing/own").start()
    with regions(output="own"), pytest.raises(RecordingError, match=r"own\.loom"):
        regions(output="own").start()


def test_an_ordinary_user_has_regions_in_memory_and_in_a_recording(
    as_ordinary_user, marked, public_folder
):
    folder = public_folder / "regions"
    folder.mkdir()
    folder.chmod(0o777)
    code = """
        with regions(["page-faults"]) as r, region("a"):
            bytearray(b"x") * (1 << 26)
        env = {"LD_LIBRARY_PATH": os.path.join(sys.path[0], "profiler/lib")}
        output = sys.argv[1] + "/run"
        profiler(sys.argv[2:], ["page-faults"], env=env).stream(output=output).wait()
        found = load(output).regions
        result = [r["a"].totals, found["inner"].totals, r["a"].notes, found["inner"].notes]
    """
    own, inner, *notes = as_ordinary_user(code, folder, *marked("nest", 1000))
    assert (own[FAULTS] > 0, 2000 <= inner[FAULTS] < 2100) == (True, True)
    assert ["user mode only" in each.get(FAULTS, "") for each in notes] == [PARANOID >= 2] * 2


@pytest.mark.parametrize("choice", [{"region_events": [FAULTS]}, {"region_scope": "thread"}])
def test_settings_for_regions_warn_where_there_is_no_recording(choice):
    perf = profiler(["true"], [FAULTS], **choice)
    for measure in perf.run, perf.run_per_group, lambda: perf.stream().wait():
        with pytest.warns(ProfilerWarning, match=r"no effect.*stream\(output="):
            measure()
