"""The service's life, its socket and its clients."""

import contextlib
import os
import random
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest
from helpers import (
    IS_ROOT,
    PATIENCE,
    PERFLOOM,
    descendants,
    needs_no_pmu,
    perfloom,
    process,
    python,
    unwrapped,
    wait_for,
)

from profiler import ProfilerError, load, profiler, service
from profiler._measure import service_client

pytestmark = pytest.mark.usefixtures("stops_service")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="becoming another user needs root")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
CLIENT_LIMIT = 256


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(path))
    client.settimeout(PATIENCE)
    return client


def answer(client):
    """All up to the end of the connection."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := client.recv(65536):
            data += more
    return data


def await_no_process():
    wait_for(lambda: not descendants(), "every process to end")


@pytest.fixture
def shutdown_request(socket_path, spawn):
    """What `perfloom daemon stop` sends."""
    path = str(socket_path.parent.with_name("mock"))
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        spawn([*PERFLOOM, "daemon", "stop"], env=os.environ | {"PERFLOOM_SOCKET": path}, **PIPES)
        with listener.accept()[0] as client:
            return client.recv(4096)


def test_start_status_and_stop(socket_path):
    assert perfloom("daemon", "status").returncode == 3
    assert perfloom("daemon", "stop").returncode == 0
    assert (service.status(), service.stop(), service.jobs()) == (None, None, [])

    started = perfloom("daemon", "start")
    pid = service.status().pid
    assert f"Started: pid {pid}, socket {socket_path}" in started.stdout
    assert f"Running: pid {pid}" in perfloom("daemon", "status").stdout
    assert f"Already running: pid {pid}" in perfloom("daemon", "start").stdout
    assert service.start().pid == pid
    assert stat.S_IMODE(socket_path.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
    assert os.getsid(pid) == pid

    assert "Stopped the service" in perfloom("daemon", "stop").stdout
    assert not socket_path.exists()
    await_no_process()


def test_the_socket_is_in_the_runtime_folder(socket_path, monkeypatch):
    runtime = socket_path.parent.parent
    environment = os.environ | {"XDG_RUNTIME_DIR": str(runtime), "PERFLOOM_SOCKET": ""}
    expected = runtime / "perfloom" / "socket"
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        assert service_client.socket_path() == str(expected)  # before anything is started there
    assert perfloom("daemon", "start", env=environment).returncode == 0
    assert expected.is_socket()
    assert perfloom("daemon", "stop", env=environment).returncode == 0
    await_no_process()


def test_starts_at_once_give_one_service(spawn):
    starts = [spawn([*PERFLOOM, "daemon", "start"], **PIPES) for _ in range(4)]
    outputs = [start.communicate(timeout=PATIENCE)[0] for start in starts]
    pid = service.status().pid
    assert all(f"pid {pid}," in output for output in outputs)
    assert [p.pid for p in descendants()] == [pid]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_every_recording(spawn, start_job, socket_path, number):
    daemon = spawn([*PERFLOOM, "daemon", "start", "--foreground"])
    assert wait_for(service.status, "the service").pid == daemon.pid
    assert "already running" in perfloom("daemon", "start", "--foreground").stderr
    jobs = [start_job(name, "pages", 1000)[0] for name in "abc"]
    daemon.send_signal(number)
    assert daemon.wait(PATIENCE) == 0
    for job in jobs:
        recording = load(job.path)
        assert (recording.complete, recording.returncode) == (True, -signal.SIGTERM)
        assert recording.totals["page-faults"] >= 1000
    assert not socket_path.exists()
    assert not descendants()


def test_a_killed_service_leaves_recordings_and_can_start_again(start_job, socket_path):
    jobs = [start_job(name, "pages", 1000)[0] for name in "ab"]
    for job in jobs:
        wait_for(lambda j=job: (load(j.path).totals["page-faults"] or 0) >= 1000, "rows")
    pid = service.status().pid
    with jobs[0].follow() as follower:
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(ProfilerError, match="The service ended"):
            follower.wait()
    await_no_process()
    for job in jobs:
        recording = load(job.path)
        assert not recording.complete
        assert recording.totals["page-faults"] >= 1000
    assert socket_path.is_socket()
    assert service.status() is None
    assert service.start().pid != pid


@pytest.mark.parametrize("fault", ["writable", "link", "file"])
def test_an_unfit_place_for_the_socket_is_refused(socket_path, tmp_path, fault):
    folder = socket_path.parent
    if fault == "link":
        folder.symlink_to(tmp_path)
    else:
        folder.mkdir()
        folder.chmod(0o777 if fault == "writable" else 0o700)
    if fault == "file":
        socket_path.write_text("mine")
    result = perfloom("daemon", "start")
    assert result.returncode == 125
    assert ("in the way" if fault == "file" else "not private") in unwrapped(result.stderr)
    assert socket_path.read_text() == "mine" if fault == "file" else not socket_path.exists()


@needs_root
def test_the_service_refuses_another_user(socket_path, as_ordinary_user, shutdown_request):
    pid = service.start().pid
    socket_path.chmod(0o666)
    for folder in socket_path.parents[:2]:
        folder.chmod(0o755)
    code = """
        import contextlib, socket
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(sys.argv[1])
            with contextlib.suppress(BrokenPipeError):
                client.sendall(bytes.fromhex(sys.argv[2]))
            result = client.recv(4096).decode("latin-1")
    """
    assert "service is another user's" in as_ordinary_user(
        code, socket_path, shutdown_request.hex()
    )
    assert service.status().pid == pid
    with connect(socket_path) as client:  # The same bytes from its own user are obeyed.
        client.sendall(shutdown_request)
        answer(client)
    await_no_process()


@needs_root
def test_a_client_tells_another_users_socket_nothing(socket_path, spawn, workload):
    socket_path.parent.mkdir()
    code = """
        import os, socket, sys
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(sys.argv[1])
        os.setuid(65534)
        listener.listen()
        print("listening", flush=True)
        while True:
            print(len(listener.accept()[0].recv(4096)), flush=True)
    """
    other = spawn(python(code, socket_path), stdout=subprocess.PIPE)
    assert other.stdout.readline() == "listening\n"
    for call in (service.status, lambda: profiler(workload(), ["page-faults"]).detach("a")):
        with pytest.raises(ProfilerError, match="another user's"):
            call()
        assert other.stdout.readline() == "0\n"
    assert os.listdir() == []
    socket_path.unlink()


def test_nonsense_and_silence_affect_nobody(start_job, socket_path, shutdown_request):
    job, _ = start_job("a")
    noise = random.Random(1).randbytes(4096)
    damaged = shutdown_request[:-1] + bytes([shutdown_request[-1] ^ 1])
    with job.follow() as follower, contextlib.ExitStack() as stack:
        for nonsense in (noise, b"GET / HTTP/1.0\r\n\r\n", damaged, shutdown_request[:12] + noise):
            with connect(socket_path) as client:
                client.sendall(nonsense)
                assert answer(client).startswith(b"PERFLOOM")
        for size in range(len(shutdown_request)):
            with connect(socket_path) as client:
                client.sendall(shutdown_request[:size])
        for _ in range(CLIENT_LIMIT + 50):
            stack.enter_context(connect(socket_path))
        assert service.status()._clients < CLIENT_LIMIT
        assert start_job("b")[0].stop().complete
        Path("a.go").touch()
        assert follower.wait().returncode == 0
    assert load(job.path).complete


def test_a_stuck_or_dead_follower_affects_nobody(start_job, spawn):
    events = ["page-faults", "task-clock", "cpu-clock", "minor-faults"] * 8
    job, _ = start_job("a", period=0, events=events)
    dead = spawn([*PERFLOOM, "follow", "a", "--csv"], stdout=subprocess.PIPE)
    assert dead.stdout.readline().startswith("time,")

    def size():
        return sum(part.stat().st_size for part in Path(job.path).iterdir())

    with job.follow() as stuck:
        dead.kill()
        beyond_backlog = size() + (2 << 20)
        wait_for(lambda: size() > beyond_backlog, "more rows than are kept for a follower")
        ended = job.stop()
        assert ended.complete
        times = [row.time for row in stuck]
    recorded = sum(time >= times[0] for time in load(job.path).samples.times)
    assert stuck.totals == ended.totals
    assert stuck.missed >= recorded - len(times) > 0


def test_a_late_follower_knows_the_ticks_that_the_job_missed_before(start_job):
    job, _ = start_job("a", period=0.001)
    worker = process(process(job.pid).parent).parent
    os.kill(worker, signal.SIGSTOP)
    time.sleep(0.1)
    os.kill(worker, signal.SIGCONT)
    wait_for(lambda: service.job("a").missed >= 90, "the ticks to count as missed")
    with job.follow() as late:
        next(late)
        assert late.missed >= 90
        ended = job.stop()
        late.wait()
    with ended.follow() as after_the_end:
        assert after_the_end.wait().missed == late.missed == ended.missed == load(job.path).missed


@needs_no_pmu
def test_a_client_that_dies_while_submitting_leaves_nothing(spawn, start_job, workload):
    service.start()
    code = """
        import sys, warnings
        from profiler import profiler
        warnings.showwarning = lambda *_: (print("at the gate", flush=True), input())
        profiler(sys.argv[1:], ["page-faults", "cycles"]).detach("a")
    """
    command = python(code, *workload("announce", "ran"))
    client = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert client.stdout.readline() == "at the gate\n"
    assert start_job("b")[0].stop().complete
    client.kill()
    wait_for(lambda: len(descendants()) == 1, "the job to be given up")
    assert [job.name for job in service.jobs()] == ["b"]
    assert not Path("ran").exists()
    assert not Path("a.loom").exists()


def worker_of(pid):
    daemon = service.status().pid
    while (parent := process(pid).parent) != daemon:
        pid = parent
    return pid


def test_a_killed_worker_affects_no_other_job(start_job):
    (_, pid), (other, _) = start_job("a"), start_job("b")
    os.kill(worker_of(pid), signal.SIGKILL)
    wait_for(lambda: not service.job("a").running, "the job to end")
    assert "sampler ended" in service.job("a").error
    assert "sampler ended" in unwrapped(perfloom("jobs").stdout)
    assert perfloom("stop", "a").returncode == 125
    assert pid not in [p.pid for p in descendants()]
    Path("b.go").touch()
    assert other.wait().returncode == 0


@pytest.mark.parametrize("command", [["stop", "a"], ["daemon", "stop"]])
def test_a_suspended_job_can_be_stopped(start_job, command):
    job, pid = start_job("a")
    os.killpg(worker_of(pid), signal.SIGSTOP)
    assert perfloom(*command).returncode == 0
    assert load(job.path).complete


def test_many_jobs_leave_no_descriptor(workload):
    pid = service.start().pid
    held = os.listdir(f"/proc/{pid}/fd")
    perf = profiler(workload(), ["page-faults"])
    for index in range(300):
        assert perf.detach(f"job{index}").wait().returncode == 0
    status = service.status()
    assert status.jobs_started == 300
    assert [job.name for job in status.jobs] == [f"job{index}" for index in range(200, 300)]
    wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= len(held), "descriptors to close")
    wait_for(lambda: len(descendants(zombies=True)) == 1, "the workers to be reaped")
