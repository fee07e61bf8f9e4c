"""Other targets than a program that we start: a process, a cgroup and the whole machine."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (
    IS_ROOT,
    PARANOID,
    PATIENCE,
    PERFLOOM,
    announced,
    perfloom,
    process,
    require_event,
    wait_for,
)
from stack_helpers import each_fault, touching
from streams import has_rows

from profiler import ArgumentError, load, profiler

needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can act as two users")
needs_all_cpus = pytest.mark.skipif(
    not IS_ROOT and PARANOID > 0, reason="counting on CPUs needs root or perf_event_paranoid 0"
)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def writes(watched_address):
    """An event that counts the workload's step `writes`, and nothing else."""
    event = f"mem:{watched_address}:w:u"
    require_event(event)
    return event


@pytest.fixture
def waiting(spawn, workload):
    """Starts threads that take `steps` once the file "go" exists."""

    def start(*steps, threads=1):
        child = spawn(workload("threads", threads, "announce", "up", "await", "go", *steps))
        announced(Path("up"), threads)
        return child

    return start


@pytest.fixture
def cgroup():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    root = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    if root is None:
        pytest.skip("cgroup v2 is not mounted")
    path = Path(root, f"perfloom-test-{os.getpid()}")
    try:
        path.mkdir()
    except OSError as error:
        pytest.skip(f"no cgroup can be made: {error}")
    yield path
    wait_for(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
    path.rmdir()


def finish(stream):
    Path("go").touch()
    return stream.wait()


def test_threads_that_exist_are_counted_exactly(waiting, writes):
    child = waiting("writes", 500, threads=4)
    stream = finish(profiler(None, [writes], pid=child.pid, per_thread=True).stream(0.005))
    assert (stream.totals, stream.status) == ({writes: 2000}, {writes: "exact"})
    assert sorted(t[writes] for t in stream.per_thread.values()) == [0, 500, 500, 500, 500]
    assert set(stream.thread_names.values()) == {"workload"}
    assert (stream.pid, stream.command, stream.returncode) == (child.pid, child.args, None)
    assert stream.complete
    assert child.wait(PATIENCE) == 0


@pytest.mark.parametrize("kind", ["threads", "children"])
def test_those_that_come_later_are_counted_exactly(waiting, writes, kind):
    child = waiting(kind, 200, "writes", 10)
    events = [[writes, "page-faults"], "task-clock"]
    perf = profiler(None, events, pid=child.pid, per_thread=True)
    stream = finish(perf.stream(0.001, output="run"))
    assert stream.totals[writes] == 2000
    for name, total in stream.totals.items():
        assert sum(thread[name] for thread in stream.per_thread.values()) == total
    assert load("run").per_thread == stream.per_thread
    assert load(load("run").samples.save("copy")).per_thread == stream.per_thread


def test_attaching_amid_thread_churn_counts_each_thread_once(spawn, program, writes):
    path = program("churn")
    for _ in range(10):
        child = spawn([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        event = f"mem:{child.stdout.readline().strip()}:w:u"
        stream = profiler(None, [[event, "page-faults"]], pid=child.pid).stream(0.001)
        child.stdin.close()
        stream.wait()
        truth = int(child.stdout.read())
        if "may be missing" in stream.notes.get(event, ""):
            assert stream.totals[event] <= truth
        else:
            assert stream.totals[event] == truth


@pytest.mark.parametrize("how", ["timeout", "close", "stop"])
def test_detaching_leaves_the_process_running(waiting, how):
    child = waiting("exit", 43)
    perf = profiler(None, ["task-clock"], pid=child.pid)
    result = perf.run(0.01, timeout=0.05) if how == "timeout" else perf.stream(0.01)
    if how != "timeout":
        next(result)
        getattr(result, how)()
        result.wait()
    assert result.complete
    assert result.timed_out == (how == "timeout")
    Path("go").touch()
    assert child.wait(PATIENCE) == 43


def test_ctrl_c_detaches_and_finishes_the_recording(waiting, at_terminal):
    child = waiting("exit", 43)
    recorder, keyboard = at_terminal([*PERFLOOM, "record", "-p", str(child.pid)])
    wait_for(lambda: has_rows(Path("run.loom")), "rows")
    keyboard.write(b"\x03")
    assert recorder.wait(PATIENCE) == 0
    assert load("run").complete
    Path("go").touch()
    assert child.wait(PATIENCE) == 43


def test_the_command_ends_with_the_process(waiting, spawn, writes):
    child = waiting("writes", 300, threads=2)
    recorder = spawn([*PERFLOOM, "record", "-e", writes, "-p", str(child.pid), "--per-thread"])
    wait_for(lambda: has_rows(Path("run.loom")), "rows")
    Path("go").touch()
    assert recorder.wait(PATIENCE) == 0
    document = json.loads(perfloom("export", "-f", "json").stdout)
    assert sorted(thread["totals"][writes] for thread in document["threads"]) == [0, 300, 300]
    assert f"process {child.pid}" in perfloom("report").stdout


def test_a_process_that_does_not_run_is_a_true_zero(spawn, workload):
    child = spawn(workload("writes", "", "raise", int(signal.SIGSTOP)))
    wait_for(lambda: process(child.pid).state == "T", "it to stop")
    data = profiler(None, ["page-faults", "task-clock"], pid=child.pid).run(0.01, timeout=0.05)
    assert set(data.status.values()) == {"exact"}
    assert all(row == [0, 0] for row in data)
    assert data.command == child.args


def test_bad_pids_are_refused(spawn, waiting):
    zombie, child = spawn(["true"]), waiting()
    wait_for(lambda: process(zombie.pid).state == "Z", "it to end")
    (thread,) = {*map(int, os.listdir(f"/proc/{child.pid}/task"))} - {child.pid}
    for pid, message in [
        (0, "pid"),
        (-1, "pid"),
        (2**31, "pid"),
        (2**31 - 1, "no running process"),
        (zombie.pid, "no running process"),
        (thread, f"thread of the process {child.pid}"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            profiler(None, ["task-clock"], pid=pid).run()
    assert perfloom("record", "-p", str(zombie.pid)).returncode == 125
    assert not list(Path().glob("*.loom*"))


@needs_root
@pytest.mark.skipif(PARANOID > 2, reason="an ordinary user may count nothing here")
def test_another_users_process_is_refused(waiting, as_ordinary_user):
    code = """
        try:
            result = profiler(None, ["task-clock"], pid=int(sys.argv[1])).run(timeout=0.01).totals
        except ProfilerError as error:
            result = str(error)
    """
    assert "another user's" in as_ordinary_user(code, str(waiting().pid))


@needs_root
@pytest.mark.skipif(PARANOID > 2, reason="an ordinary user may count nothing here")
def test_a_setuid_program_is_not_counted(as_ordinary_user, public_folder):
    if os.statvfs(public_folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    path = shutil.copy(shutil.which("true"), public_folder / "setuid")
    os.chown(path, 65533, -1)
    path.chmod(0o4755)
    code = """
        data = profiler([sys.argv[1]], ["page-faults"]).run(0.001)
        result = [data.status["page-faults"], data.totals["page-faults"], data[-1], data.reasons]
    """
    *values, reasons = as_ordinary_user(code, path)
    assert values == ["not-counted", None, [None]]
    assert "setuid" in reasons["page-faults"]


@needs_all_cpus
@pytest.mark.parametrize("per_cpu", [False, True])
def test_a_cgroup_counts_its_members_only(cgroup, waiting, spawn, workload, per_cpu):
    inside = waiting("pages", 5000)
    outside = spawn(workload("await", "go", "pages", 20000))
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    with profiler(None, ["page-faults"], cgroup=cgroup, per_cpu=per_cpu).stream(0.01) as stream:
        Path("go").touch()
        assert (inside.wait(PATIENCE), outside.wait(PATIENCE)) == (0, 0)
    assert set(stream.status.values()) == {"exact"}
    assert 5000 <= sum(stream.totals.values()) < 5100
    assert len(stream.per_cpu) == per_cpu * os.sysconf("SC_NPROCESSORS_ONLN")


@needs_all_cpus
def test_a_cgroup_s_stacks_are_its_members_only(cgroup, callers, spawn):
    inside = spawn(callers("faults", 100, "await", "go", "qsort", "fork", "await", "end"))
    outside = spawn(callers("faults", 100, "await", "go", "realigned"))
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    perf = profiler(None, ["page-faults"], cgroup=cgroup)
    with perf.stream(0.01, output="run", stacks=each_fault()) as stream:
        Path("go").touch()
        assert outside.wait(PATIENCE) == 0
        wait_for(lambda: next(stream) and touching(load("run").stacks).total() >= 200, "the stacks")
    Path("end").touch()
    inside.wait(PATIENCE)
    assert touching(load("run").stacks) == {
        "main compare work touch": 100,
        "main in_child work touch": 100,
    }


@needs_all_cpus
def test_an_empty_cgroup_is_a_true_zero(cgroup):
    result = perfloom("record", "-e", "page-faults", "-G", cgroup, "--duration", "50ms")
    assert result.returncode == 0, result.stderr
    assert load("run").totals == {"page-faults": 0}


def test_what_is_no_cgroup_is_refused(tmp_path):
    for path in ("perfloom-absent", tmp_path):
        with pytest.raises(ArgumentError, match="There is no cgroup"):
            profiler(None, ["page-faults"], cgroup=path).run(timeout=0.01)


@needs_all_cpus
def test_the_whole_machine_includes_other_processes(waiting):
    child = waiting("pages", 20000)
    with profiler(None, ["page-faults"], system_wide=True).stream(0.01) as stream:
        Path("go").touch()
        child.wait(PATIENCE)
    assert stream.totals["page-faults"] >= 20000
    assert stream.complete


@needs_all_cpus
def test_each_cpu_has_its_own_count(workload):
    cpu = max(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(cpu), *workload("pages", 20000, "exit", 43)]
    assert perfloom("record", "-e", "faults", "-a", "--per-cpu", "--", *command).returncode == 43
    recording = load("run")
    assert len(recording.per_cpu) == os.sysconf("SC_NPROCESSORS_ONLN")
    assert recording.per_cpu[cpu]["faults"] == recording.totals[f"faults@cpu{cpu}"] >= 20000
