"""Each limit of docs/limits.md that refuses: its last value works, and the next is turned away."""

import contextlib
import mmap
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import execute, python, wait_for

from profiler import (
    ArgumentError,
    DaemonError,
    LaunchError,
    ProfilerError,
    RecordingError,
    StackSampling,
    _native,
    load,
    profiler,
    region,
    regions,
    service,
    trace,
)
from profiler._measure import service_client

pytestmark = pytest.mark.usefixtures("stops_service")
FAULTS = ["page-faults"]


@pytest.fixture
def perf(workload):
    return profiler(workload("pages", 100), FAULTS)


@pytest.mark.parametrize("shape", [lambda names: names, lambda names: [names]], ids=["many", "one"])
def test_events_and_groups(workload, shape):
    data = profiler(workload("pages", 100), shape(FAULTS * 256)).run()
    assert data[-1] == [data[-1][0]] * 256
    assert data[-1][0] > 100
    with pytest.raises(ArgumentError, match=r"limit is 256\. Spread them"):
        profiler(workload(), shape(FAULTS * 257))


def test_a_trigger_is_one_of_the_events(workload):
    assert len(profiler(workload(), FAULTS * 255).run(every=("minor-faults", 10))[-1]) == 256
    with pytest.raises(ArgumentError, match="limit is 256"):
        profiler(workload(), FAULTS * 256).run(every=("minor-faults", 10))


def test_an_events_name(workload):
    def named(size):
        return profiler(workload("pages", 100), ["software/config=0x" + "2/".rjust(size - 18, "0")])

    assert named(255).run()[-1][0] > 100
    with pytest.raises(ArgumentError, match="255"):
        named(256).run()


def test_periods_and_timeouts(perf):
    assert perf.run(1e-5).sample_period == 1e-5
    assert perf.run(1e9, timeout=1e9).complete
    with pytest.raises(ArgumentError, match="shortest is 10"):
        perf.run(9.999e-6)
    for name in ("sample_period", "timeout"):
        with pytest.raises(ArgumentError, match="31 years"):
            perf.run(**{name: 1e9 + 1})


def test_the_count_between_rows(perf):
    assert len(perf.run(every=("page-faults", 2**63 - 1))) == 1
    with pytest.raises(ArgumentError, match="from 1 to 9,223,372,036,854,775,807"):
        perf.run(every=("page-faults", 2**63))


def test_arguments():
    longest = "x" * (32 * mmap.PAGESIZE - 1)
    assert profiler(["true", longest], FAULTS).run().returncode == 0
    with pytest.raises(LaunchError, match=r"too long\. Shorten them"):
        profiler(["true", longest + "x"], FAULTS).run()
    with pytest.raises(LaunchError, match=r"too long\. Shorten them"):
        profiler(["true", *["x" * 1024] * 7000], FAULTS, env={}).run()
    with pytest.raises(ArgumentError, match=r"8 MiB\. Shorten them"):
        profiler(["true"], FAULTS, env={"X": "x" * (8 << 20)}).run()


def test_the_threads_of_a_running_process(spawn, workload):
    process = spawn(workload("crowd", 99), stdin=subprocess.PIPE)
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 100, "the threads")
    code = f"""
        import resource
        from profiler import ProfilerError, profiler
        for limit in (220, 200):
            resource.setrlimit(resource.RLIMIT_NOFILE, (32, limit))
            perf = profiler(pid={process.pid}, events_groups=["faults", "task-clock"])
            try:
                print(perf.run(timeout=0.001).complete)
            except ProfilerError as error:
                print(error)
    """
    fits, refusal = execute(python(code)).stdout.splitlines()
    assert fits == "True"
    assert "has 100 threads" in refusal
    assert "limit is 200. Raise it with `ulimit -n`" in refusal


def test_the_settings_of_stacks(perf):
    assert perf.run(stacks=StackSampling("page-faults:u", period=9, stack_size=61440)).stacks
    with pytest.raises(ArgumentError, match="at most 61,440"):
        perf.run(stacks=StackSampling(stack_size=61441))
    StackSampling(frequency=100_000)
    with pytest.raises(ArgumentError, match="100,000"):
        perf.run(stacks=StackSampling(frequency=100_001))


def test_a_recordings_name_and_parts(perf):
    longest = "x" * (255 - len(".loom.new"))
    perf.stream(output=longest, rotate=4096).wait()
    assert load(longest).complete
    with pytest.raises(RecordingError, match="File name too long"):
        perf.stream(output=longest + "x")
    with pytest.raises(ArgumentError, match="at least 4,096"):
        perf.stream(output="run", rotate=4095)


def test_a_regions_name():
    with regions() as result, region("a" * 1024), region("b" * 1025):
        pass
    assert set(result) == {"a" * 1024, "b" * 1021 + "..."}


def test_measurements_in_a_process():
    with contextlib.ExitStack() as stack:
        results = [stack.enter_context(regions()) for _ in range(8)]
        with pytest.raises(ProfilerError, match="8"):
            regions().start()
        with region("a"):
            pass
    assert [each["a"].calls for each in results] == [1] * 8


def test_patterns():
    patterns = [f"module{number}" for number in range(1000)]
    with trace("run", include=[*patterns[1:], "helpers"], exclude=patterns):
        wait_for(lambda: True, "nothing")
    assert load("run").calls["helpers:wait_for"].calls == 1
    with pytest.raises(ArgumentError, match=r"1,?000"):
        trace("run", exclude=[*patterns, "more"])


def test_a_jobs_name(perf):
    assert perf.detach("é" * 32).wait().complete
    with pytest.raises(ArgumentError, match="1 to 64 bytes"):
        perf.detach("é" * 32 + "x")


def test_the_path_of_the_socket(socket_path, monkeypatch):
    longest = str(socket_path).ljust(107, "x")
    monkeypatch.setenv("PERFLOOM_SOCKET", longest)
    pid = service.start().pid
    assert service.stop().socket == longest
    os.waitpid(pid, 0)
    monkeypatch.setenv("PERFLOOM_SOCKET", longest + "x")
    with pytest.raises(ArgumentError, match=r"107 bytes\. Set PERFLOOM_SOCKET"):
        service.start()


def test_followers_and_clients(start_job):
    job, _ = start_job("a", "ignore", int(signal.SIGTERM), period=None)
    with contextlib.ExitStack() as stack:
        followers = [stack.enter_context(job.follow()) for _ in range(200)]
        with pytest.raises(DaemonError, match=r"200 followers\. End some"):
            job.follow()
        assert service.job("a").running
        # These wait for the job's end too, which takes five seconds unless it is helped.
        for _ in range(56):
            stack.enter_context(service_client._join(_native.MESSAGE_STOP_JOB, "a", False))
        with pytest.raises(DaemonError, match=r"256 clients\. End some"):
            service.status()
        Path("a.go").touch()
        assert {each.wait().returncode for each in followers} == {0}


def test_more_ended_jobs_than_the_service_may_have_descriptors(perf):
    resource.prlimit(service.start().pid, resource.RLIMIT_NOFILE, (32, 32))
    for number in range(40):
        assert perf.detach(f"job{number}").wait().complete
    assert len(service.jobs()) == 40
