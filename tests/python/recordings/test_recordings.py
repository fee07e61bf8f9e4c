"""Writing recordings: what they hold, what they replace, and what survives a crash."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import made_up
import numpy
import pytest
from helpers import (
    PATIENCE,
    PERFLOOM,
    announced,
    descendant,
    descendants,
    execute,
    needs_no_pmu,
    perfloom,
    unwrapped,
    wait_for,
)
from streams import has_rows, parts

from profiler import (
    ArgumentError,
    LaunchError,
    ProfilerWarning,
    RecordingError,
    load,
    profiler,
    service,
)
from profiler._counters.columns import Columns
from profiler._counters.replay import Replay
from profiler._counters.summary import Facts

EVENTS = ["page-faults", "task-clock"]
FACTS = (
    "columns totals status coverage reasons notes units command host cpu kernel start_time pid "
    "sample_period seconds missed returncode complete"
)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.loom"


def facts(summary):
    return {name: getattr(summary, name) for name in FACTS.split()}


def record(command, **options):
    return profiler(command, EVENTS).stream(0.001, output="run", **options).wait()


def test_the_command_records_what_ran_and_where(workload, path):
    command, before = workload("pages", 5000, "spin", 30, "exit", 43), time.time()
    result = perfloom("record", "-e", ",".join(EVENTS), "-I", "1ms", "--", *command)
    assert (result.returncode, result.stdout) == (43, "")
    assert os.listdir() == ["run.loom"]
    recording = load(path)
    assert (recording.command, recording.columns, recording.returncode) == (command, EVENTS, 43)
    assert (recording.host, recording.kernel) == (os.uname().nodename, os.uname().release)
    assert recording.cpu
    assert recording.complete
    assert before <= recording.start_time <= time.time()
    assert 5000 <= recording.totals["page-faults"] < 5300


@pytest.mark.parametrize("differences", [False, True])
def test_a_recording_holds_the_rows_that_were_streamed(workload, path, differences):
    perf = profiler(workload("pages", 2000, "spin", 30), EVENTS)
    stream = perf.stream(0.001, differences, output=path)
    rows = list(stream)
    recording = load(path, reset_on_sample=differences)
    assert recording.samples == rows
    assert list(recording.samples.times) == [row.time for row in rows]
    assert facts(recording) == facts(stream)


@pytest.mark.parametrize("differences", [False, True])
def test_a_saved_result_loads_either_way(workload, differences):
    data = profiler(workload("pages", 2000, "spin", 50, "exit", 3), EVENTS).run(0, differences)
    saved = data.save("run")
    recording = load(saved, reset_on_sample=differences)
    assert recording.samples == data
    assert recording.samples.times == data.times
    assert facts(recording) == facts(data)
    steps = load(saved, reset_on_sample=True).samples
    assert steps.to_numpy().cumsum(0).tolist() == load("run").samples


@needs_no_pmu
def test_an_unsupported_column_stays_none(workload):
    with pytest.warns(ProfilerWarning):
        data = profiler(workload("spin", 10), ["cycles", *EVENTS]).run(0.001)
    recording = load(data.save("run"))
    assert recording.samples == data
    assert facts(recording) == facts(data)
    assert {row[0] for row in recording.samples} == {None}


def test_the_recording_before_is_kept_as_old(workload):
    for status in (1, 2, 3):
        record(workload("exit", status))
    assert sorted(os.listdir()) == ["run.loom", "run.loom.old"]
    assert (load("run.loom").returncode, load("run.loom.old").returncode) == (3, 2)


def test_a_failed_start_replaces_nothing(workload):
    record(workload("exit", 1))
    with pytest.raises(LaunchError):
        record(["./absent"])
    assert perfloom("record", "-e", "no-such-event", "--", "true").returncode == 125
    assert os.listdir() == ["run.loom"]
    assert load("run").returncode == 1


@pytest.mark.parametrize("name", ["run.loom", "run.loom.old", "run.loom.new"])
@pytest.mark.parametrize("kind", ["file", "folder", "lookalike", "link", "dangling link"])
def test_what_is_not_ours_is_never_deleted(workload, tmp_path, name, kind):
    data = profiler(workload(), EVENTS).run()
    other, obstacle = data.save("other"), tmp_path / name
    if name != "run.loom":
        data.save("run")
    if kind == "file":
        obstacle.write_text("mine")
    elif "link" in kind:
        obstacle.symlink_to(other if kind == "link" else "absent")
    else:
        obstacle.mkdir()
        (obstacle / ("notes" if kind == "folder" else "samples-000000.stream")).write_text("mine")

    def contents():
        return {p: p.is_file() and p.read_bytes() for p in tmp_path.rglob("*")}

    before = contents()
    with pytest.raises(RecordingError, match=f"{name} is in the way"):
        record(workload("announce", "ran"))
    with pytest.raises(RecordingError, match=f"{name} is in the way"):
        data.save("run")
    assert contents() == before


def test_a_second_recorder_under_one_name_is_refused(workload, path, tmp_path):
    with profiler(workload("await", "go", "exit", 7), EVENTS).stream(0.01, output=path) as first:
        second = perfloom("record", "--", *workload("announce", "ran"))
        assert second.returncode == 125
        assert "Another measurement is recording" in unwrapped(second.stderr)
        assert not load(path).complete
        (tmp_path / "go").touch()
        first.wait()
    assert load(path).returncode == 7
    assert sorted(os.listdir()) == ["go", "run.loom"]


@pytest.mark.parametrize("victim", ["recorder", "perfloomd", "workload"])
def test_a_kill_leaves_what_was_measured(workload, spawn, path, victim):
    command = workload("pages", 5000, "await", "never")
    recorder = spawn([*PERFLOOM, "record", "-e", "page-faults", "--", *command])
    wait_for(lambda: has_rows(path), "rows")
    # The file keeps up by itself: it has under a kilobyte, which no buffer would have let go.
    wait_for(lambda: load(path).totals["page-faults"] >= 5000, "the faults")
    seen = wait_for(lambda: has_rows(path, 3) and load(path).samples, "more rows")
    os.kill(recorder.pid if victim == "recorder" else descendant(victim), signal.SIGKILL)
    assert recorder.wait(PATIENCE) == {"recorder": -9, "perfloomd": 125, "workload": 137}[victim]
    wait_for(lambda: not descendants(), "all to end")
    recording = load(path)
    assert not recording.complete
    assert recording.samples[: len(seen)] == seen
    assert recording.returncode == (-9 if victim == "workload" else None)
    record(workload())
    assert load("run.loom.old").samples == recording.samples


def test_a_file_size_limit_is_an_error_that_spares_the_target(workload, spawn, path, tmp_path):
    command = workload("await", "go", "announce", "finished")
    recorder = spawn(
        [*PERFLOOM, "record", "-e", "task-clock", "-I", "100us", "--", *command],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40000, 40000)),
    )
    assert "Cannot write" in recorder.stderr.readline()
    (tmp_path / "go").touch()
    assert recorder.wait(PATIENCE) == 125
    assert announced(tmp_path / "finished")
    recording = load(path)
    assert len(recording.samples) > 100
    assert not recording.complete


@pytest.mark.parametrize("length", [250, 300])
def test_a_name_that_is_too_long_gets_its_own_remedy(workload, tmp_path, length):
    with pytest.raises(RecordingError, match="Choose a shorter name"):
        profiler(workload("exit", 0), EVENTS).stream(output=tmp_path / f"{'x' * length}.loom")
    assert list(tmp_path.glob("x*")) == []


def test_a_full_disk_is_an_error_that_spares_the_target(workload, tmp_path):
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0), "sh", "-c"]
    mount = "mount -t tmpfs -o size=64k tmpfs disk"
    if (trial := execute([*private, mount])).returncode:
        pytest.skip(f"no small file system can be mounted: {trial.stderr.strip()}")
    script = f'{mount}; "$@" 2>errors; echo $?; cp -r disk/run.loom .'
    target = "until [ -s errors ]; do sleep 0.02; done; echo finished"
    options = ["-e", ",".join(EVENTS), "-I", "100us", "-o", "disk/run"]
    result = execute(
        [*private, script, "sh", *PERFLOOM, "record", *options, "--", "sh", "-c", target]
    )
    assert result.stdout.split() == ["finished", "125"]
    assert "Free some space" in unwrapped((tmp_path / "errors").read_text())
    assert len(load("run").samples) > 100
    assert not load("run").complete


@pytest.mark.parametrize("keep", [None, 1, 2])
def test_rotation_keeps_the_newest_parts(workload, path, tmp_path, keep):
    perf = profiler(workload("pages", 3000, "await", "go"), EVENTS)
    stream, rows = perf.stream(0.0001, output=path, rotate=4096, keep=keep), []
    for row in stream:
        rows.append(row)
        if len(rows) == 5000:
            (tmp_path / "go").touch()
    recording = load(path)
    assert len(parts(path)) == keep if keep else len(parts(path)) > 2
    assert recording.rotated == bool(keep) == (len(recording.samples) < len(rows))
    assert recording.samples == rows[-len(recording.samples) :]
    assert recording.totals == stream.totals
    assert recording.complete
    assert recording.missed == stream.missed


def stall(pid):
    """Makes a sampler miss ticks."""
    os.kill(pid, signal.SIGSTOP)
    time.sleep(0.1)
    os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_ticks_that_were_missed_in_dropped_parts_stay_counted(workload, spawn, path, tmp_path, end):
    def newest():
        return int(max(parts(path), default=Path("samples-0")).stem.partition("-")[2])

    options = ["-I", "100us", "--rotate", "4K", "--keep", "2"]
    command = [*PERFLOOM, "record", *options, "--", *workload("await", "go")]
    recorder = spawn(command, stderr=subprocess.PIPE)
    wait_for(newest, "rotation")
    stall(descendant("perfloomd"))
    stalled = newest()
    wait_for(lambda: newest() > stalled + 5, "the gap to be rotated away")
    for live in [load(path) for _ in range(20)]:
        assert (live.missed >= 900, live.problems) == (True, [])
    if end == "kill":
        recorder.kill()
    else:
        (tmp_path / "go").touch()
    said = recorder.communicate(timeout=PATIENCE)[1]
    recording = load(path)
    assert recording.missed >= live.missed
    assert end == "kill" or f" {recording.missed:,} ticks missed" in unwrapped(said)
    assert "missed ticks do not" not in unwrapped(perfloom("report").stdout)
    recording.samples.save("saved")
    assert load("saved").missed == recording.missed


def test_a_job_that_rotates_keeps_its_missed_ticks(start_job):
    job, _ = start_job("a", period=0.00001, rotate=4096, keep=1)
    wait_for(lambda: load(job.path).rotated and service.job("a").missed, "rotation")
    ended = job.stop()
    assert load(job.path).missed == ended.missed


@pytest.mark.parametrize("begun", [False, True])
def test_a_reader_that_rotation_overtakes_finds_no_damage(workload, path, tmp_path, begun):
    perf = profiler(workload("await", "go"), EVENTS)
    stream = perf.stream(0.0001, output=path, rotate=4096, keep=1000)
    for _ in stream:
        if len(parts(path)) > 4:
            (tmp_path / "go").touch()
    replay = Replay(path, differences=False)
    if begun:
        replay.join()
    for part in parts(path)[:3]:
        part.unlink()
    while replay.is_open:
        replay.receive(Columns())
    facts = Facts.of(replay.timeline)
    assert (facts.problems, facts.progress["missed"]) == ([], stream.missed)


def test_the_command_rotates(workload, spawn, path, tmp_path):
    options = ["-I", "100us", "--rotate", "4K", "--keep", "2"]
    recorder = spawn([*PERFLOOM, "record", *options, "--", *workload("await", "go")])
    wait_for(lambda: parts(path) and parts(path)[0].name > "samples-000002", "rotation")
    (tmp_path / "go").touch()
    assert recorder.wait(PATIENCE) == 0
    assert len(parts(path)) == 2
    assert "earliest rows are not here" in perfloom("report").stdout
    # The first row would hold the counts of all that are gone, so the heading takes its place.
    assert len(perfloom("export", "-f", "csv").stdout.splitlines()) == len(load(path).samples)


@pytest.mark.parametrize("options", [{"keep": 2}, {"rotate": 10}, {"rotate": 4096, "keep": 0}])
def test_senseless_rotation_is_refused(workload, options):
    with pytest.raises(ArgumentError):
        record(workload(), **options)
    assert not os.listdir()


def test_long_columns_load_whole_with_little_room_to_spare():
    steps = numpy.arange(1_100_000)
    made_up.samples(steps / 64, steps * 3).save("run")
    data = load("run").samples
    assert numpy.array_equal(data.to_numpy()[:, 0], steps * 3)
    assert numpy.array_equal(data.times, steps / 64)
    assert sys.getsizeof(data.times) < 1.1 * steps.nbytes
