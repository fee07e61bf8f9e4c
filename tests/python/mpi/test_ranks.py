"""Every rank of a launch in one recording, under real launchers and with their variables alone."""

import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from helpers import (
    FAULT_NOISE,
    PATIENCE,
    PERFLOOM,
    announced,
    descendants,
    execute,
    output_of,
    perfloom,
    python,
    unwrapped,
    wait_for,
)
from mpi_helpers import MPIS, mpiexec

from profiler import ArgumentError, ProfilerWarning, load

RECORD = [*PERFLOOM, "record", "-e", "page-faults"]
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
NAMES = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def as_rank(rank, size=2, launch="a"):
    given = {"PMI_RANK": rank, "PMI_SIZE": size, "PMI_JOBID": launch}
    return os.environ | {name: str(value) for name, value in given.items() if value is not None}


def record(env, *command):
    return output_of([*RECORD, "--", *(command or ["true"])], env=env)


def commands(path="run.loom"):
    return {rank: own.command[-1] for rank, own in load(path).ranks.items()}


def load_with_absent(ranks, path="run.loom"):
    with pytest.warns(ProfilerWarning, match=f"Absent: {ranks}\\."):
        return load(path)


def report(*options):
    return unwrapped(output_of([*PERFLOOM, "report", *options]))


@pytest.mark.parametrize("mpi", MPIS)
def test_four_ranks_give_one_recording(workload, mpi):
    script = f"exec {workload()[0]} pages $((10000 * ({RANK} + 1)))"
    result = mpiexec(4, [*RECORD, "--", "sh", "-c", script], mpi=mpi)
    assert (result.returncode, os.listdir()) == (0, ["run.loom"])
    assert result.stderr.count("Next: perfloom report run.loom") == 1
    recording = load("run.loom")
    assert (recording.complete, recording.absent_ranks, recording.mpi) == (True, [], None)
    faults = [own.samples[-1][0] for own in recording.ranks.values()]
    extra = [count - 10000 * (rank + 1) for rank, count in enumerate(faults)]
    assert len(extra) == 4
    assert 0 < min(extra) <= max(extra) <= min(extra) + FAULT_NOISE
    assert recording.totals == {"page-faults": sum(faults)}
    spread = recording.spread["page-faults"]
    assert (spread.minimum, spread.mean, spread.maximum) == (faults[0], sum(faults) / 4, faults[3])
    assert (spread.max_rank, spread.imbalance) == (3, pytest.approx(0.6, abs=0.01))
    figures = f"{sum(faults):,} {faults[0]:,} {round(spread.mean):,} {faults[3]:,} 3 59."
    assert f"page-faults {figures}" in report()
    assert "rank 2 of 4" in report("--rank", "2")
    with pytest.raises(ArgumentError, match=r"\.ranks\[0\]\.samples"):
        _ = recording.samples


@pytest.mark.parametrize(
    ("mpi", "has_one_port"), [*((mpi, False) for mpi in MPIS), ("mpich", True)]
)
def test_a_rank_that_the_old_run_lacked_does_not_join_it(mpi, has_one_port, monkeypatch):
    if has_one_port:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        monkeypatch.setenv("MPIEXEC_PORT_RANGE", f"{port}:{port + 50}")
    assert mpiexec(1, [*RECORD, "echo", "old", ":", "-n", "1", "true"], mpi=mpi).returncode == 0
    assert mpiexec(1, ["true", ":", "-n", "1", *RECORD, "echo", "new"], mpi=mpi).returncode == 0
    assert load_with_absent("rank 0").command == ["echo", "new"]
    assert load_with_absent("rank 1", "run.loom.old").command == ["echo", "old"]
    assert "0 - - - absent 1 " in report()


def test_a_rank_ends_by_its_programs_signal_so_that_the_launcher_ends_the_rest():
    script = '[ "$PMI_RANK" = 1 ] && kill -SEGV $$; exec sleep 1000'
    assert mpiexec(2, [*RECORD, "sh", "-c", script], mpi="mpich").returncode != 0
    for command in ("record", "stat"):
        assert perfloom(command, "sh", "-c", script, env=as_rank(1)).returncode == -signal.SIGSEGV
    assert load_with_absent("rank 0").returncode == -signal.SIGSEGV


def test_the_launchers_descriptors_and_variables_reach_the_target():
    show = 'test -S /proc/self/fd/$PMI_FD && echo "socket of $PMI_RANK"'
    lines = mpiexec(2, [*RECORD, "sh", "-c", show], mpi="mpich").stdout.splitlines()
    assert sorted(lines) == ["socket of 0", "socket of 1"]


def test_a_killed_rank_and_those_that_the_launcher_ends_leave_their_data(workload):
    victim = f"while [ ! -s ready ]; do sleep 0.01; done; exec {workload()[0]} pages 5000 raise 9"
    other = workload("pages", 7000, "announce", "ready", "await", "never")
    result = mpiexec(1, [*RECORD, "sh", "-c", victim, ":", "-n", "1", *RECORD, *other])
    assert result.returncode == 137
    recording = load("run.loom")
    assert (recording.complete, recording.ranks[0].returncode) == (False, -9)
    assert recording.ranks[0].totals["page-faults"] >= 5000
    assert recording.ranks[1].command == other
    assert "killed by SIGKILL" in report()
    assert "and 1 other command: 2 ranks" in report()


@pytest.mark.parametrize("first", range(len(NAMES)))
def test_the_variables_count_in_their_order(first):
    given = {name: f" {index + 1} " for index, name in enumerate(NAMES)}
    broken = dict(zip(NAMES[:first], ["", "x", "-1", "²"], strict=False))
    env = os.environ | given | broken
    assert perfloom("record", "-o", "r{rank}", "true", env=env).returncode == 0
    assert os.listdir() == [f"r{first + 1}.loom"]
    assert list(load(f"r{first + 1}").ranks) == [first + 1]


@pytest.mark.parametrize(
    "given", [{}, {"SLURM_PROCID": "0", "SLURM_NTASKS": "64", "SLURM_JOB_ID": "5"}]
)
def test_no_launcher_or_a_batch_script_is_rank_0_alone(given):
    for word in ("old", "new"):
        record(os.environ | given, "echo", word)
    recording = load("run.loom")
    assert (recording.ranks, recording.complete) == ({0: recording}, True)
    assert (len(recording.samples) > 0, commands("run.loom.old")) == (True, {0: "old"})


@pytest.mark.parametrize("variable", ["PMIX_RANK", "PMI_RANK"])
def test_a_slurm_job_that_was_queued_again_is_another_launch(variable):
    job = {"PMIX_NAMESPACE": "slurm.pmix.5.0", "PMI_JOBID": "5.0", "PMI_SIZE": "2"}
    for count, rank in ("00", "11"):
        record(os.environ | job | {"SLURM_RESTART_COUNT": count, variable: rank})
    assert list(load_with_absent("rank 0").ranks) == [1]


def test_the_steps_of_a_slurm_job_are_kept_apart():
    job = {"SLURM_JOB_ID": "5", "SLURM_NTASKS": "64", "SLURM_STEP_NUM_TASKS": "2"}
    for step, rank in ("00", "11", "10"):
        record(os.environ | job | {"SLURM_STEP_ID": step, "SLURM_PROCID": rank}, "echo", step)
    assert commands() == {0: "1", 1: "1"}


@pytest.mark.parametrize("is_named", [True, False])
def test_ranks_never_wait_and_each_run_keeps_the_one_before(is_named):
    record(os.environ, "echo", "plain")
    for run, before in (("a", {0: "plain"}), ("b", {0: "a", 1: "a"})):
        for rank in (1, 0):
            record(as_rank(rank, launch=run if is_named else None), "echo", run)
        assert (commands(), commands("run.loom.old")) == ({0: run, 1: run}, before)
    record(os.environ, "echo", "plain")
    assert (commands(), commands("run.loom.old")) == ({0: "plain"}, {0: "b", 1: "b"})
    assert sorted(os.listdir()) == ["run.loom", "run.loom.old"]


@pytest.mark.parametrize("is_named", [True, False])
def test_ranks_that_start_at_one_instant_replace_a_run_once(is_named):
    code = """
        import os, sys
        from profiler import profiler
        for run in map(str, range(12)):
            data = profiler(["echo", run], ["task-clock"], stdout=os.devnull).run()
            gate, opener = os.pipe()
            for rank in range(6):
                if os.fork() == 0:
                    os.close(opener)
                    os.environ.update(PMI_RANK=str(rank), PMI_SIZE="6")
                    os.environ["PMI_JOBID"] = run * int(sys.argv[1])
                    os.read(gate, 1)
                    data.save("run.loom")
                    os._exit(0)
            os.close(opener)
            assert [os.wait()[1] for _ in range(6)] == [0] * 6
    """
    output_of(python(code, str(int(is_named))))
    assert commands() == dict.fromkeys(range(6), "11")
    assert commands("run.loom.old") == dict.fromkeys(range(6), "10")
    assert [len(os.listdir(path)) for path in ("run.loom", "run.loom.old")] == [1, 1]


def test_a_program_that_cannot_start_leaves_the_old_run_in_place():
    for rank in (0, 1):
        record(as_rank(rank), "echo", "old")
    before = sorted(Path().rglob("*"))
    for name in ("run", "other"):
        assert (
            perfloom("record", "-o", name, "./none", env=as_rank(0, launch="b")).returncode == 127
        )
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(("first", "second"), [("a", "b"), ("a", None), (None, "a")])
def test_a_run_that_is_still_going_is_not_replaced(spawn, workload, first, second):
    env = {
        launch: as_rank(0, launch=launch) if launch else os.environ for launch in (first, second)
    }
    running = spawn([*RECORD, *workload("announce", "pid", "await", "go")], env=env[first])
    announced(Path("pid"))
    result = execute([*RECORD, "true"], env=env[second])
    assert (result.returncode, "Another measurement is" in result.stderr) == (125, True)
    Path("go").touch()
    assert running.wait(PATIENCE) == 0


def test_what_perfloom_did_not_write_is_never_removed():
    Path("mine.loom").mkdir()
    Path("mine.loom/notes").touch()
    assert "'notes'" in perfloom("record", "-o", "mine", "true", env=as_rank(1)).stderr
    record(as_rank(0))
    (notes,) = (folder / "notes" for folder in Path("run.loom").glob("*/rank-0"))
    notes.write_text("mine")
    assert "'notes'" in perfloom("record", "true").stderr
    for launch in "bcd":
        for rank in (0, 1):
            record(as_rank(rank, launch=launch), "echo", launch)
    assert [path.read_text() for path in Path().rglob("rank-0/notes")] == ["mine"]
    assert commands() == {0: "d", 1: "d"}


def test_what_a_job_leaves_when_it_dies_in_mpi_init_is_removed():
    record(as_rank(0))
    (launch,) = Path("run.loom").iterdir()
    (launch / "present-all").mkdir()
    (launch / "present-0").touch()
    for _ in range(2):
        record(os.environ)
    assert not list(Path().rglob("present-*"))


def test_a_damaged_rank_does_not_hide_the_others():
    for rank in range(3):
        record(as_rank(rank, 3))
    next(Path().glob("run.loom/*/rank-1/samples-*")).unlink()
    with pytest.warns(ProfilerWarning, match="Rank 1: .* has lost its samples"):
        recording = load("run.loom")
    assert (list(recording.ranks), recording.absent_ranks) == ([0, 2], [1])
    assert "Choose from ranks 0-2" in unwrapped(perfloom("report", "--rank", "7").stderr)


def test_a_rank_without_rows_is_left_out_of_the_figures():
    for rank in range(2):
        record(as_rank(rank), "echo", str(rank))
    os.truncate(next(Path().glob("run.loom/*/rank-0/samples-*")), 100)
    seconds = f"{load('run.loom').ranks[1].seconds:.6f}"
    assert f"elapsed (s) {seconds} {seconds} {seconds} 1 0.0%" in report()
    assert "echo 1: 2 ranks" in report()
    rows = perfloom("export", "-f", "csv").stdout.splitlines()
    assert {row.partition(",")[0] for row in rows} == {"rank", "1"}


def test_a_folder_that_cannot_be_made_gives_its_own_cause():
    Path("file").touch()
    assert "Not a directory" in unwrapped(
        perfloom("record", "-o", "file/x", "true", env=as_rank(0)).stderr
    )


def test_an_event_that_only_some_ranks_count_is_no_zero_on_the_others():
    record(as_rank(0))
    output_of([*RECORD, "-e", "task-clock", "true"], env=as_rank(1))
    recording = load("run.loom")
    assert recording.totals["task-clock"] == recording.ranks[1].totals["task-clock"]
    assert recording.spread["task-clock"].ranks == 1
    assert "leaves out rank 0" in recording.notes["task-clock"]
    assert "different events" in perfloom("export", "-f", "csv").stderr


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_for_the_whole_rank_reaches_the_target_once(spawn, workload, number):
    steps = "catch", int(number), "catch", 1, "announce", "pid", "await", "go"
    options = {"env": as_rank(1), "start_new_session": True, "stdout": subprocess.PIPE}
    rank = spawn([*RECORD, *workload(*steps)], **options)
    announced(Path("pid"))
    status = Path(f"/proc/{rank.pid}/status")
    for _ in range(5):
        os.killpg(rank.pid, number)
        assert int(rank.stdout.readline()) == number
        wait_for(lambda: f"ShdPnd:\t{0:016}" in status.read_text(), "perfloom to take the signal")
        rank.send_signal(signal.SIGHUP)  # For perfloom alone, which passes it on in its turn.
        assert int(rank.stdout.readline()) == signal.SIGHUP
    Path("go").touch()
    assert (rank.wait(PATIENCE), rank.stdout.read()) == (0, "")


def test_a_rank_ends_when_a_stranger_signals_each_of_perflooms_processes(spawn, workload):
    rank = spawn([*RECORD, *workload("announce", "pid", "await", "go")], env=as_rank(1))
    (target,) = announced(Path("pid"))
    ours = [str(member.pid) for member in descendants() if member.pid != target]
    output_of(["sh", "-c", 'kill "$@"', "sh", *reversed(ours)])
    assert (rank.wait(PATIENCE), descendants()) == (-signal.SIGTERM, [])


def test_stat_labels_its_ranks():
    stat = [*PERFLOOM, "stat", "-e", "page-faults"]
    text = mpiexec(2, [*stat, "true"]).stderr
    assert [text.count(f"rank {rank}: true: exit status 0") for rank in (0, 1)] == [1, 1]
    for options in (
        ["--csv", "-o", "a.csv"],
        ["--json", "-o", "{rank}.json"],
        ["-I", "1", "-o", "t"],
    ):
        output_of([*stat, *options, "true"], env=as_rank(1))
    assert Path("a.1.csv").read_text().startswith("rank,event,count,")
    assert Path("a.1.csv").read_text().splitlines()[1].startswith("1,page-faults,")
    assert json.loads(Path("1.json").read_text())["rank"] == 1
    assert Path("t.1").read_text().splitlines()[1].startswith("rank 1 ")


@pytest.fixture
def with_regions():
    code = """
        import mmap, os
        from profiler import region
        def work(pages):
            memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
            with region("fill"):
                memory[::mmap.PAGESIZE] = bytes(pages)
        work(1000 * (1 + 2 * int(os.environ["PMI_RANK"])))
    """
    for rank in (0, 1):
        output_of([*RECORD, "--include", "work", *python(code)], env=as_rank(rank))
    return load("run.loom")


def test_regions_and_calls_by_rank(with_regions):
    fill = with_regions.regions["fill"]
    faults = {rank: part.totals["page-faults"] for rank, part in fill.per_rank.items()}
    assert faults == pytest.approx({0: 1000, 1: 3000}, abs=FAULT_NOISE)
    assert (fill.calls, list(with_regions.calls["__main__:work"].per_rank)) == (2, [0, 1])
    first, second = with_regions.regions.spans()
    assert (first.rank, second.rank) == (0, 1)
    assert 0 < first.begin < with_regions.ranks[0].seconds < second.begin
    frame = with_regions.regions.to_pandas(per_rank=True)
    assert frame["page-faults"].to_dict() == {("fill", rank): faults[rank] for rank in faults}
    assert with_regions.calls.to_pandas(per_thread=True).index.names[:2] == ["function", "rank"]
    times = sorted(part.seconds for part in fill.per_rank.values())
    assert f"imbalance fill {times[0]:.6f} {sum(times) / 2:.6f} {times[1]:.6f}" in report()
    assert "function, own seconds across ranks" in report()


def test_exports_have_every_rank(with_regions):
    totals = {rank: own.totals["page-faults"] for rank, own in with_regions.ranks.items()}
    rows = list(csv.DictReader(io.StringIO(output_of([*PERFLOOM, "export", "-f", "csv"]))))
    assert {
        r: sum(int(row["page-faults"]) for row in rows if row["rank"] == str(r)) for r in totals
    } == totals
    alone = output_of([*PERFLOOM, "export", "-f", "csv", "--rank", "1"]).splitlines()
    assert (alone[0], len(alone) - 1) == ("time,page-faults", len(with_regions.ranks[1].samples))
    table = output_of([*PERFLOOM, "export", "-f", "csv", "--regions", "--per-rank"]).splitlines()
    assert [line[:8] for line in table] == ["region,r", "fill,0,1", "fill,1,1"]

    whole = json.loads(output_of([*PERFLOOM, "export", "-f", "json"]))
    assert {own["rank"]: sum(row[1] for row in own["rows"]) for own in whole["ranks"]} == totals
    assert whole["events"]["page-faults"]["count"] == sum(totals.values())
    assert (whole["absent_ranks"], whole["regions"][0]["calls"]) == ([], 2)

    output_of([*PERFLOOM, "export", "-o", "run.h5"])
    with h5py.File("run.h5") as file:
        assert {r: file[f"ranks/{r}/samples/page-faults"][:].sum() for r in totals} == totals
        assert (list(file["regions/calls"]), len(file["absent_ranks"])) == ([2], 0)


def test_the_python_interface_writes_one_recording_too():
    code = "from profiler import trace\nwith trace('t') as t: (lambda: 0)()\nprint(t.path)"
    result = mpiexec(2, [sys.executable, "-c", code])
    assert result.stdout.count(os.path.abspath("t.loom")) == 2
    assert list(load("t.loom").calls["__main__:<lambda>"].per_rank) == [0, 1]


def test_detached_ranks_get_a_job_and_a_log_each(stops_service):
    for rank in (0, 1):
        result = perfloom("record", "--detach", "echo", f"from {rank}", env=as_rank(rank))
        assert f"Job run.{rank} is recording to run.loom." in result.stderr
        output_of([*PERFLOOM, "follow", f"run.{rank}"])
    assert commands() == {0: "from 0", 1: "from 1"}
    assert Path("run.1.log").read_text() == "from 1\n"
