"""`python -m scorep` as the ranks of a job."""

import os
import subprocess
from collections import Counter
from itertools import permutations
from pathlib import Path

import pytest
from exported import Otf2, needs_otf2
from exported_mpi import ahead, group_names, matched
from helpers import PATIENCE, PERFLOOM, execute
from mpi_helpers import MPIS, mpiexec
from scorep_helpers import SCOREP, attempt, entries, environment, profiled, run, write

import profiler
from scorep._job import is_last

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), needs_otf2]

RING = """
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    def exchange():
        to, source = (world.rank + 1) % world.size, (world.rank - 1) % world.size
        world.Sendrecv(bytes(24), to, 5, bytearray(24), source, 5)
    class Late:
        def __del__(self, barrier=world.Barrier):
            barrier()
    exchange()
    MPI.late = Late()
"""
NAMED = """
    import os, scorep
    with scorep.user.region(os.environ["NAME"]):
        if os.environ["NAME"] == "dies":
            os._exit(0)
"""
FILES = ["profile.cubex", "scorep.cfg", "traces", "traces.def", "traces.otf2"]


def as_rank(rank, size, name=None, **variables):
    place = {"PMI_RANK": str(rank), "PMI_SIZE": str(size), "NAME": name or str(rank)}
    return {"PERFLOOM_LAUNCH": "one", **place, **variables}


@pytest.mark.parametrize(
    ("mpi", "options"), [(MPIS[0], ["--mpp=mpi"]), (MPIS[1], ["--mpi", "--noinstrumenter"])]
)
def test_a_job_has_one_trace_and_one_profile_with_its_messages(mpi, options):
    write("app.py", RING)
    write("exp/scorep.cfg", "earlier")
    result = mpiexec(3, [*SCOREP, *options, "app.py"], environment(), mpi)
    assert (result.returncode, result.stderr) == (0, "")
    (earlier,) = set(os.listdir()) - {"app.py", "exp"}
    assert Path(earlier, "scorep.cfg").read_text() == "earlier"
    assert sorted(os.listdir("exp")) == FILES
    trace = Otf2("exp/traces.otf2")
    assert group_names(trace)[:3] == [f"MPI Rank {rank}" for rank in range(3)]
    assert sorted(key[1:] for key, _, _ in matched(trace)) == [(0, 1, 5), (1, 2, 5), (2, 0, 5)]
    for counts in (trace.entries(), profiled()):
        assert counts["MPI_Sendrecv"] == counts["MPI_Finalize"] == 3
        assert counts["__main__:exchange"] == 3 * ("--noinstrumenter" not in options)
    assert trace.paths[0]["MPI_Finalize",] == 1
    assert profiled("bytes_sent")["MPI_Sendrecv"] == 3 * 24


def test_clocks_are_compared_again_when_mpi4py_finalizes():
    write("app.py", RING)
    command = [*SCOREP, "--mpi", "--keep-files", "--noinstrumenter", "app.py"]
    result = mpiexec(1, [*ahead(900), *command, ":", "-n", "1", *command], environment())
    assert (result.returncode, result.stderr) == (0, "")
    assert [len(p["offsets"]) for p in profiler.load("exp/run.loom")._folders.in_mpi] == [0, 2]
    messages = matched(Otf2("exp/traces.otf2"))
    assert [sent.time <= got.time for _, sent, got in messages] == [True, True]


@pytest.mark.parametrize(("ending", "status"), [("MPI.Finalize()", 0), ("raise SystemExit(7)", 7)])
def test_one_rank_needs_no_launcher(ending, status):
    script = f"from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\n{ending}"
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1"}
    result = attempt(script, "--mpi", "--noinstrumenter", SCOREP_ENABLE_TRACING=None, **alone)
    assert (result.returncode, result.stderr) == (status, "")
    assert sorted(os.listdir("exp")) == ["profile.cubex", "scorep.cfg"]
    assert profiled()["MPI_Barrier"] == profiled()["MPI_Finalize"] == 1


def test_without_mpicc_it_says_what_to_install(tmp_path):
    result = attempt("print('ran')", "--mpi", PATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert (result.returncode, result.stdout, os.listdir()) == (2, "", ["app.py"])
    assert "libopenmpi-dev" in result.stderr


@pytest.mark.parametrize("name", ["exp", None])
@pytest.mark.parametrize("has_locks", [True, False])
def test_ranks_that_start_together_agree_and_one_of_them_writes(spawn, name, has_locks):
    write("app.py", NAMED)
    write("exp/scorep.cfg", "earlier")
    write("filter", "SCOREP_REGION_NAMES_BEGIN EXCLUDE user:4 SCOREP_REGION_NAMES_END")
    refusal = "import fcntl\ndef refuse(*_): raise OSError(37, '')\nfcntl.flock = refuse"
    write("site/sitecustomize.py", "" if has_locks else refusal)
    shared = {"SCOREP_EXPERIMENT_DIRECTORY": name, "SCOREP_FILTERING_FILE": "filter"}
    command = [*SCOREP, "--noinstrumenter", "--verbose", "app.py"]
    envs = [environment(**as_rank(rank, 5, PYTHONPATH="site", **shared)) for rank in range(5)]
    ranks = [spawn(command, env=env, stderr=subprocess.PIPE) for env in envs]
    errors = "".join(rank.communicate(timeout=PATIENCE)[1] for rank in ranks)
    assert (errors.count("The results are in"), errors.count("\n")) == (1, 2), errors
    (new,) = set(os.listdir()) - {"app.py", "exp", "filter", "site"}
    assert Path(new if name else "exp", "scorep.cfg").read_text() == "earlier"
    assert entries(name or new) == Counter(f"user:{rank}" for rank in range(4))


@pytest.mark.parametrize("launch", ["one", None])
def test_no_rank_waits_and_a_rank_that_comes_again_is_in_the_next_run(launch):
    variables = {"SCOREP_EXPERIMENT_DIRECTORY": None, "PERFLOOM_LAUNCH": launch}
    for rank, name in [(1, "a"), (1, "b"), (0, "a"), (0, "b")]:
        result = attempt(NAMED, "--noinstrumenter", **as_rank(rank, 2, name, **variables))
        assert (result.returncode, result.stderr) == (0, "")
    folders = set(os.listdir()) - {"app.py"}
    assert sorted(list(entries(f).items()) for f in folders) == [[("user:a", 2)], [("user:b", 2)]]


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.abort()", "os.kill(os.getpid(), 9)"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_rank_that_dies_is_in_the_results(ending, order):
    script = NAMED.replace("os._exit(0)", ending)
    for rank in order:
        result = attempt(script, "--noinstrumenter", **as_rank(rank, 2, "dies" * rank))
        assert result.stderr == ""
    assert entries() == {"user:0": 1, "user:dies": 1}
    assert profiled()["user:0"] == profiled()["user:dies"] == 1
    assert sorted(os.listdir("exp")) == sorted([*FILES, "run.loom"])


def test_where_a_rank_never_comes_the_others_have_results_and_a_file_says_so():
    run(NAMED, "--noinstrumenter", **as_rank(1, 2))
    assert (entries(), profiled()["user:1"]) == ({"user:1": 1}, 1)
    script = f'perfloom() {{ {" ".join(PERFLOOM)} "$@"; }}; . ./unfinished.txt'
    assert "is incomplete" in execute(["sh", "-c", script], cwd="exp").stderr
    assert set(entries()) == {"user:1"}


def test_a_rank_has_its_profile_while_another_still_runs(spawn):
    write("late.py", "import scorep\nprint(flush=True)\nwith scorep.user.region('late'): input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    late = spawn([*SCOREP, "late.py"], env=environment(**as_rank(1, 2)), **pipes)
    assert late.stdout.readline() == "\n"
    run(NAMED, **as_rank(0, 2))
    assert profiled()["user:0"] == 1
    late.communicate("\n", PATIENCE)
    assert (profiled()["user:late"], sorted(os.listdir("exp"))) == (1, FILES)


@pytest.mark.parametrize("mpi", MPIS)
def test_each_rank_may_be_given_a_directory_and_run_twice(mpi):
    write("app.py", NAMED)
    runs = [f"NAME={name}$R {' '.join(SCOREP)} --mpp=none app.py" for name in "ab"]
    script = "R=$OMPI_COMM_WORLD_RANK$PMI_RANK; export SCOREP_EXPERIMENT_DIRECTORY=rank$R; "
    result = mpiexec(2, ["sh", "-c", script + "; ".join(runs)], environment(), mpi)
    assert (result.returncode, result.stderr) == (0, "")
    for rank in range(2):
        (earlier,) = Path().glob(f"rank{rank}-*")
        for folder, name in ((earlier, "a"), (f"rank{rank}", "b")):
            visits = profiled(path=f"{folder}/profile.cubex")
            assert {n: v for n, v in visits.items() if "user:" in n} == {f"user:{name}{rank}": 1}


@pytest.mark.parametrize("mpi", MPIS)
def test_after_an_abort_the_profile_has_all_ranks(mpi):
    script = """
        from mpi4py import MPI
        import scorep
        with scorep.user.region("work"):
            MPI.COMM_WORLD.Barrier()
            MPI.COMM_WORLD.gather(0)
            MPI.COMM_WORLD.recv() if MPI.COMM_WORLD.rank else MPI.COMM_WORLD.Abort(3)
    """
    write("app.py", script)
    result = mpiexec(3, [*SCOREP, "--noinstrumenter", "app.py"], environment(), mpi)
    assert result.returncode != 0
    assert profiled()["user:work"] == entries()["user:work"] == 3
    assert sorted(os.listdir("exp")) == sorted([*FILES, "run.loom"])


def test_a_late_rank_follows_its_run_when_the_next_has_renamed_that():
    for rank, name in [(1, "a"), (1, "b"), (0, "a"), (0, "b")]:
        run(NAMED, "--noinstrumenter", **as_rank(rank, 2, name))
    (earlier,) = set(os.listdir()) - {"app.py", "exp"}
    assert (entries(earlier), entries()) == ({"user:a": 2}, {"user:b": 2})


def test_a_new_launch_renames_the_directories_of_ranks_that_it_lacks():
    def launch(name, size, ranks):
        variables = {"SCOREP_EXPERIMENT_DIRECTORY": "exp{rank}", "PERFLOOM_LAUNCH": name}
        for rank in ranks:
            run(NAMED, "--noinstrumenter", **as_rank(rank, size, name, **variables))

    launch("old", 4, [0, 1, 3])
    write("exp7/notes", "mine")
    launch("new", 3, [0, 2])
    assert sorted(map(str, Path().glob("exp?"))) == ["exp0", "exp2", "exp7"]
    assert entries("exp0") == entries("exp2") == {"user:new": 1}
    assert [entries(folder) for folder in Path().glob("exp?-*")] == [{"user:old": 1}] * 3


def test_ranks_that_refuse_leave_nothing():
    write("exp/notes", "mine")
    for rank in range(2):
        result = attempt(NAMED, **as_rank(rank, 2, SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY="no"))
        assert (result.returncode, sorted(os.listdir())) == (2, ["app.py", "exp"])


def test_a_name_with_the_rank_in_it_is_that_ranks_alone():
    run(NAMED, "--noinstrumenter", **as_rank(1, 2, SCOREP_EXPERIMENT_DIRECTORY="exp{rank}"))
    assert entries("exp1") == {"user:1": 1}


@pytest.mark.parametrize("size", range(1, 6))
def test_in_any_order_only_the_last_rank_is_the_last(size):
    for number, order in enumerate(permutations(range(size))):
        os.mkdir(str(number))
        assert [is_last(str(number), rank, size) for rank in order] == [False] * (size - 1) + [True]
