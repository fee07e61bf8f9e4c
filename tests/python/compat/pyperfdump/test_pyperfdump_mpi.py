"""pyperfdump under a real mpiexec."""

import sys
import textwrap

import pytest
from dumps import datasets_of, environment, faults_in_csv, faults_in_hdf5, rows_of, script
from mpi_helpers import mpiexec, python_with_parallel_hdf5

WITH_MPI = "from mpi4py import MPI\nrank = MPI.COMM_WORLD.rank\n"
NOTE_DRIVERS = """
import h5py
drivers = set()
class File(h5py.File):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        drivers.add(self.driver)
h5py.File = File
"""


@pytest.fixture(scope="session")
def parallel_python(tmp_path_factory):
    return python_with_parallel_hdf5(tmp_path_factory.mktemp("parallel"))


@pytest.fixture(params=["gather", "parallel"])
def interpreter(request):
    is_parallel = request.param == "parallel"
    return request.getfixturevalue("parallel_python") if is_parallel else sys.executable


@pytest.fixture
def run(tmp_path):
    def start(code, interpreter=sys.executable, ranks=2, before=WITH_MPI, **settings):
        command = [interpreter, "-c", script(before + textwrap.dedent(code))]
        result = mpiexec(ranks, command, cwd=tmp_path, env=environment(**settings))
        assert result.returncode == 0, result.stderr
        return result

    return start


def test_csv_has_each_ranks_lines_in_order(run, tmp_path):
    code = "init(); dump('a', 100 + 100 * rank); dump(None, 500); finalize()"
    assert run(code, ranks=3, output_format="csv").stderr == ""
    file = tmp_path / "perf_dump.csv"
    assert list(tmp_path.iterdir()) == [file]
    assert [row[2] for row in rows_of(file)] == ["page-faults", "Runtime"] * 6
    assert faults_in_csv(file) == [
        *((str(rank), "a", 100 + 100 * rank) for rank in range(3)),
        *((str(rank), "region_2", 500) for rank in range(3)),
    ]


def test_hdf5_has_a_row_for_each_rank(run, tmp_path, interpreter):
    code = """
        for size in (100, 300):
            init(); dump("a", size + 100 * rank); dump("b/c", 500); finalize()
        say("mpio" in drivers)
        """
    result = run(code, interpreter, before=WITH_MPI + NOTE_DRIVERS)
    assert result.stderr == ""
    assert result.stdout.split() == [str(interpreter != sys.executable)] * 2
    file = tmp_path / "perf_dump.2.h5"
    assert list(tmp_path.iterdir()) == [file]
    expected = {"a": [[100, 300, 0], [200, 400, 0]], "b/c": [[500, 500, 0]] * 2}
    assert faults_in_hdf5(file) == expected
    runtimes = datasets_of(file)["a/Runtime"]
    assert [[seconds > 0 for seconds in row] for row in runtimes] == [[True, True, False]] * 2
    assert file.stat().st_size < 32_000


def test_the_two_drivers_extend_each_others_files(run, tmp_path, parallel_python):
    for step, interpreter in enumerate([sys.executable, parallel_python, sys.executable], 1):
        run(f"init()\nfor _ in range(20): dump('a', {step}00 + 1000 * rank)", interpreter)
    expected = [[*[n + 100] * 20, *[n + 200] * 20, *[n + 300] * 20, 0] for n in (0, 1000)]
    assert faults_in_hdf5(tmp_path / "perf_dump.2.h5") == {"a": expected}


@pytest.mark.parametrize("format", ["csv", "hdf5"])
def test_mpi_is_never_initialised_for_the_script(run, tmp_path, format):
    code = """
        init(); dump("a", 100); finalize()
        assert "mpi4py.MPI" not in sys.modules
        import mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        init(); dump("a", 100); finalize()
        assert not MPI.Is_initialized()
        """
    assert run(code, before="", output_format=format).stderr == ""
    if format == "csv":
        assert faults_in_csv(tmp_path / "perf_dump.csv") == [("a", 100)] * 4
    else:
        assert faults_in_hdf5(tmp_path / "perf_dump.h5") == {"a": [[100] * 4 + [0]]}


def test_one_rank_is_mpi_too(run, tmp_path):
    run("init(); dump('a', 100); finalize()", ranks=1)
    assert faults_in_hdf5(tmp_path / "perf_dump.1.h5") == {"a": [[100, 0]]}


UNEVEN = """
    os.environ["PDUMP_EVENTS"] = ["page-faults,bogus", "minor-faults,page-faults,bogus"][rank]
    if rank: os.environ["PDUMP_FILENAME"] = "ignored"
    init(); dump("a", 100); dump(f"own{rank}", 200)
    if rank: dump("a", 300)
    finalize()
    """


def test_ranks_may_differ_in_events_names_and_regions(run, tmp_path, interpreter):
    stderr = run(UNEVEN, interpreter).stderr
    assert stderr.count("Cannot count bogus") == 1
    assert "Rank 0: minor-faults is counted only on other ranks" in stderr
    (file,) = tmp_path.iterdir()
    assert faults_in_hdf5(file) == {
        "a": [[100, -1, 0], [100, 300, 0]],
        "own0": [[200, 0], [-1, 0]],
        "own1": [[-1, 0], [200, 0]],
    }
    assert faults_in_hdf5(file, "minor-faults")["a"] == [[-1, -1, 0], [100, 300, 0]]
    assert datasets_of(file)["own0/Runtime"][1] == [-1, 0]


def test_an_event_that_a_rank_lacks_is_an_empty_cell(run, tmp_path):
    run(UNEVEN, output_format="csv")
    file = tmp_path / "perf_dump.csv"
    assert rows_of(file)[1] == ["0", "a", "minor-faults", ""]
    assert faults_in_csv(file)[2:] == [("0", "own0", 200), ("1", "own1", 200), ("1", "a", 300)]


def test_a_failure_is_raised_on_all_ranks(run, tmp_path, interpreter):
    code = """
        def fails(call, words):
            try: call()
            except error as e: assert words in str(e), e
            else: raise AssertionError(words)

        os.environ["PDUMP_EVENTS"] = "bogus" if rank else "page-faults"
        fails(init, "Rank 1: None of the events")
        os.environ.update(PDUMP_EVENTS="page-faults", PDUMP_DUMP_DIR="absent")
        fails(init, "Rank 0: Cannot write")
        del os.environ["PDUMP_DUMP_DIR"]
        init(); dump("a", 100)
        if rank == 0:
            import resource
            resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("perf_dump.2.h5"),) * 2)
        dump("lost", 200)
        fails(finalize, "File too large")
        """
    command = [interpreter, "-m", "mpi4py", "-c", script(WITH_MPI + textwrap.dedent(code))]
    result = mpiexec(2, command, cwd=tmp_path, env=environment())
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("\n1,lost,page-faults,20") == 1
    assert faults_in_hdf5(tmp_path / "perf_dump.2.h5") == {"a": [[100, 0]] * 2}


def test_mpi_may_end_first(run, tmp_path, interpreter):
    code = """
        init(); dump("a", 100)
        start_region("late"); profile(200 + 100 * rank)
        MPI.Finalize()
        end_region(); finalize()
        """
    assert run(code, interpreter).stderr.count("by itself") == 2
    faults = faults_in_hdf5(tmp_path / "perf_dump.2.h5")
    assert faults["a"] == [[100, 0]] * 2
    assert sorted(zip(*faults["late"], strict=True)) == [(-1, 300), (0, 0), (200, -1)]


def test_a_rank_that_dies_in_a_region_saves_it_and_still_aborts_the_job(tmp_path):
    code = """
        init(); start_region("a"); profile(100)
        if rank: sys.exit(7)
        MPI.COMM_WORLD.Barrier()
        """
    command = [sys.executable, "-m", "mpi4py", "-c", script(WITH_MPI + textwrap.dedent(code))]
    result = mpiexec(2, command, cwd=tmp_path, env=environment(output_format="csv"))
    assert result.returncode == 7
    assert faults_in_csv(tmp_path / "perf_dump.csv") == [("1", "a", 100)]
