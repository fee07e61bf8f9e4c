"""Detached jobs, from the command line and from Python."""

import json
import os
import re
import resource
import shlex
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from helpers import (
    PATIENCE,
    PERFLOOM,
    announced,
    execute,
    output_of,
    perfloom,
    process,
    unwrapped,
    wait_for,
)

from profiler import ProfilerError, load, profiler, service

pytestmark = pytest.mark.usefixtures("stops_service")
DETACH = ["record", "--detach", "-e", "page-faults"]


def detach(*arguments, **options):
    result = perfloom(*DETACH, *arguments, **options)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    return result


def listed():
    return json.loads(output_of([*PERFLOOM, "jobs", "--json"]))


def test_a_job_outlives_its_client(workload, tmp_path):
    assert listed() == []
    assert "no jobs" in perfloom("jobs").stdout
    command = workload("await", "go", "pages", 5000, "exit", 43)
    line = shlex.join([*PERFLOOM, *DETACH, "--name", "web", "--", *command])
    # The shell would wait for as long as anything held its pipe.
    assert "web.log" in output_of(["sh", "-c", f'said=$({line} 2>&1) && echo "$said"'])
    (job,) = listed()
    assert (job["name"], job["running"], job["command"]) == ("web", True, command)
    assert job["path"] == str(tmp_path / "web.loom")
    assert perfloom("jobs").stdout.splitlines()[1].split()[:2] == ["web", "running"]

    Path("go").touch()
    ended = service.job("web").wait()
    assert (ended.running, ended.returncode, ended.error) == (False, 43, None)
    assert 5000 <= ended.totals["page-faults"] < 5500
    assert load("web.loom").totals == ended.totals
    assert listed()[0]["events"]["page-faults"]["count"] == ended.totals["page-faults"]
    assert "exit status 43" in perfloom("jobs").stdout
    assert "Already ended" in perfloom("stop", "web").stdout


def test_a_job_has_its_clients_folder_environment_and_umask(tmp_path):
    assert perfloom("daemon", "start", env=os.environ | {"OLD": "service"}).returncode == 0
    folder = tmp_path / "client"
    folder.mkdir()
    script = folder / "greet"
    script.write_text('#!/bin/sh\npwd; echo "$NEW,$OLD"; umask; cat; echo oops >&2\n')
    script.chmod(0o755)
    environment = os.environ | {"NEW": "client", "PATH": f"{folder}:{os.environ['PATH']}"}
    detach("--name", "a", "--", "greet", cwd=folder, env=environment, umask=0o027, input="unread")
    assert service.job("a").wait().returncode == 0
    assert (folder / "a.log").read_text() == f"{folder}\nclient,\n0027\noops\n"
    assert stat.S_IMODE((folder / "a.loom").stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "a.log").stat().st_mode) == 0o640
    for file in (folder / "a.loom").iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_job_inherits_no_signal_state_or_descriptor_from_the_service(spawn):
    spawn([*PERFLOOM, "daemon", "start", "--foreground"])
    wait_for(service.status, "the service")
    defaults = f"SigBlk:\t{0:016}\nSigIgn:\t{0:016}\n"
    for name, command, expected in (
        ("signals", ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], defaults),
        ("descriptors", ["ls", "/proc/self/fd"], "0\n1\n2\n3\n"),
    ):
        profiler(command, ["page-faults"]).detach(name).wait()
        assert Path(f"{name}.log").read_text() == expected
    service.stop()


def test_output_goes_where_it_was_redirected():
    command = ["sh", "-c", "echo out; echo err >&2"]
    with open("out", "w") as out:
        arguments = [*PERFLOOM, *DETACH, "--name", "a", "--", *command]
        execute(arguments, capture_output=False, stdout=out, stderr=subprocess.PIPE, check=True)
    service.job("a").wait()
    assert (Path("out").read_text(), Path("a.log").read_text()) == ("out\n", "err\n")

    profiler(command, ["page-faults"], stdout="both", stderr=subprocess.STDOUT).detach("b").wait()
    assert Path("both").read_text() == "out\nerr\n"
    assert not Path("b.log").exists()


def test_stop_ends_the_program_and_finishes_the_recording(start_job):
    (job, pid), (other, _) = start_job("a"), start_job("b")
    assert "Stopped a" in perfloom("stop", "a").stdout
    assert (load(job.path).complete, process(pid)) == (True, None)
    assert service.job("b").running
    assert other.stop().returncode == other.stop().returncode == -signal.SIGTERM


@pytest.mark.parametrize("command", ["stop", "follow"])
def test_an_unknown_job_is_answered_with_the_known(start_job, command):
    start_job("web")
    result = perfloom(command, "wbe")
    assert result.returncode == 125
    assert "no job called 'wbe'. The latest are 'web'" in unwrapped(result.stderr)


def test_following_a_job_that_has_ended_points_to_its_recording(start_job):
    start_job("web")[0].stop()
    assert re.search(
        r"has ended. All its rows are in \S*web.loom", unwrapped(perfloom("follow", "web").stderr)
    )


def test_a_timeout_ends_a_job(workload):
    perf = profiler(workload("await", "never"), ["page-faults"])
    assert perf.detach("a", timeout=0.05).wait().timed_out


def test_a_name_or_a_recording_in_use_is_refused(start_job, workload):
    job, _ = start_job("a", "pages", 1000)
    second = profiler(workload("announce", "ran"), ["page-faults"])
    with pytest.raises(ProfilerError, match="'a' is running"):
        second.detach("a", output="other")
    with pytest.raises(ProfilerError, match=r"a\.loom"):
        second.detach("b", output="a")
    assert sorted(os.listdir()) == ["a.log", "a.loom", "a.pid"]
    totals = job.stop().totals
    assert load("a.loom").totals == totals

    assert second.detach("a").wait().returncode == 0
    assert [each.returncode for each in service.jobs()] == [0]
    (older,) = Path().glob("*.old*")
    assert load(older).totals == totals


@pytest.mark.parametrize("name", ["two words", "[bold]%s{0}", 'q"\\$x', "größe", "v1.2", "x" * 64])
def test_an_odd_name_stays_text(workload, name):
    detach("--name", name, "--", *workload("await", "never"))
    assert listed()[0]["name"] == name
    assert perfloom("jobs").stdout.splitlines()[1].startswith(f"{name} ")
    assert perfloom("stop", name).returncode == 0
    assert sorted(os.listdir()) == [f"{name}.log", f"{name}.loom"]


@pytest.mark.parametrize(
    "name", ["", " ", "..", "a/b", "-x", "~", "a\nb", "\x1b[31m", "x" * 65, "\udcff"]
)
def test_an_unfit_name_is_refused(workload, name):
    with pytest.raises(ProfilerError, match="can't name"):
        profiler(workload(), ["page-faults"]).detach(name)
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--", "/etc/passwd"], 126, "/etc/passwd"),
        (["-e", "no-such-event", "--", "true"], 125, "no-such-event"),
        (["-o", "absent/a.loom", "--", "true"], 125, "absent"),
        (["-p", "2147483647"], 125, "2147483647"),
    ],
)
def test_a_failed_launch_leaves_nothing(arguments, status, cause):
    result = perfloom(*DETACH, "--name", "a", *arguments)
    assert result.returncode == status
    assert cause in result.stderr
    assert (service.jobs(), os.listdir()) == ([], [])


def test_a_failed_launch_keeps_the_earlier_job(start_job):
    totals = start_job("a")[0].stop().totals
    with pytest.raises(ProfilerError, match="no-such-program"):
        profiler(["no-such-program"], ["page-faults"]).detach("a")
    assert service.job("a").wait().totals == load("a.loom").totals == totals


def test_an_attached_process_outlives_its_job_and_the_service(spawn, workload):
    target = spawn(workload("announce", "up", "await", "go", "pages", 3000))
    announced(Path("up"))
    detach("--name", "a", "-p", str(target.pid))
    profiler(pid=target.pid, events_groups=["page-faults"]).detach("b", 0.01)
    assert "detached" in perfloom("stop", "a").stdout
    service.stop()
    assert target.poll() is None
    assert load("a.loom").complete
    assert load("b.loom").complete

    job = profiler(pid=target.pid, events_groups=["page-faults"]).detach("c", 0.01)
    Path("go").touch()
    assert 3000 <= job.wait().totals["page-faults"] < 3100
    assert target.wait(PATIENCE) == 0
    assert not list(Path().glob("*.log"))


def test_followers_get_the_recorded_rows_and_may_come_back(start_job):
    job, _ = start_job("a", events=["task-clock"])
    with job.follow() as first, job.follow() as second:
        with job.follow() as visitor:
            early = next(visitor)
            with pytest.raises(ProfilerError, match="only follows"):
                visitor.stop()
        with job.follow() as visitor:
            assert next(visitor).time > early.time
        Path("a.go").touch()
        seen = [list(first), list(second)]
    recorded = load(job.path).samples.tolist()
    for rows in seen:
        assert len(rows) > 2
        assert rows == recorded[-len(rows) :]
    with job.follow() as late:
        assert list(late) == recorded[-1:]


def test_the_follow_command(start_job, spawn):
    job, _ = start_job("a")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    interrupted, unread, patient = (
        spawn([*PERFLOOM, "follow", "a", form], **pipes) for form in ("--csv", "--csv", "--json")
    )
    for follower in (interrupted, unread):
        assert follower.stdout.readline() == "time,page-faults\n"
    interrupted.send_signal(signal.SIGINT)
    assert "Traceback" not in interrupted.communicate(timeout=PATIENCE)[1]
    unread.stdout.close()
    unread.wait(PATIENCE)
    assert "Traceback" not in unread.stderr.read()
    assert service.job("a").running

    opening = patient.stdout.readline()
    Path("a.go").touch()
    document = json.loads(opening + patient.stdout.read())
    assert (patient.wait(PATIENCE), document["returncode"]) == (0, 0)
    assert document["rows"]
    assert document["events"]["page-faults"]["count"] == job.wait().totals["page-faults"]


def test_rotation_keeps_the_newest_parts(workload):
    options = ["-I", "100us", "--rotate", "64K", "--keep", "2", "-e", "task-clock,cpu-clock"]
    detach("--name", "a", *options, "--", *workload("pages", 1000, "await", "never"))
    seen = set()
    wait_for(lambda: seen.update(os.listdir("a.loom")) or len(seen) >= 4, "four parts")
    job = service.job("a").stop()
    recording = load("a.loom")
    assert len(os.listdir("a.loom")) == 2
    assert (recording.complete, recording.rotated) == (True, True)
    assert recording.totals == job.totals
    assert recording.totals["page-faults"] >= 1000


def test_a_job_has_the_limits_cpus_and_niceness_of_its_client(stops_service, in_tmp_path):
    def restrict():
        resource.setrlimit(resource.RLIMIT_STACK, (3 << 20, 3 << 20))
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        os.nice(3)

    service.start()
    command = ["sh", "-c", "ulimit -s; nice; grep Cpus_allowed_list /proc/self/status"]
    for name, prepare in ("restricted", restrict), ("plain", None):
        output_of([*PERFLOOM, "record", "--detach", "--name", name, *command], preexec_fn=prepare)
        service.job(name).wait()
        assert Path(f"{name}.log").read_text() == output_of(command, preexec_fn=prepare)
