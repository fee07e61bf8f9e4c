"""The files that pyperfdump writes and extends."""

import h5py
import pytest
from dumps import datasets_of, environment, faults_in_csv, faults_in_hdf5, rows_of, script
from helpers import execute, python

ODD_NAMES = [
    "a,b",
    'say "x"',
    "two\nlines",
    "cr\r",
    "größe 50%",
    "",
    ".",
    "/a",
    "a//b",
    "x/Runtime",
]


@pytest.fixture
def run(tmp_path):
    def start(code, status=0, **settings):
        result = execute(python(script(code)), cwd=tmp_path, env=environment(**settings))
        assert result.returncode == status, result.stderr
        return result.stderr

    return start


@pytest.fixture
def file(tmp_path):
    return tmp_path / "perf_dump.h5"


def test_each_dump_fills_the_last_step_and_adds_one(run, file):
    assert run("init(); dump('a', 100); dump('b', 500); dump('a', 200); finalize()") == ""
    assert faults_in_hdf5(file) == {"a": [[100, 200, 0]], "b": [[500, 0]]}
    assert [seconds > 0 for seconds in datasets_of(file)["a/Runtime"][0]] == [True, True, False]
    run("init()\nfor _ in range(100): dump('a', 300)")
    assert faults_in_hdf5(file)["a"] == [[100, 200, *[300] * 100, 0]]
    assert file.stat().st_size < 32_000


def test_steps_stay_aligned_when_the_events_change(run, file):
    """The first file has the original's chunks, and something of the user's."""
    with h5py.File(file, "w") as old:
        for name, data in (("minor-faults", [[[700, 0]]]), ("Runtime", [[[0.5, 0]]])):
            old.create_dataset(f"a/{name}", data=data, maxshape=(1, 1, None), chunks=(1, 1, 1))
        old["a/notes"] = [1, 2]
    run("init(); dump('a', 100)")
    run("init(); dump('a', 200)", events="minor-faults")
    with h5py.File(file, "r+") as new:
        assert new["a/notes"][:].tolist() == [1, 2]
        del new["a/notes"]
    assert faults_in_hdf5(file) == {"a": [[-1, 100, -1, 0]]}
    assert faults_in_hdf5(file, "minor-faults") == {"a": [[700, -1, 200, 0]]}


def test_a_formula_stays_text_in_csv(run, tmp_path):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", '=A1,"b"']
    run(f"init()\nfor name in {names}: dump(name, 100)", output_format="csv")
    assert faults_in_csv(tmp_path / "perf_dump.csv") == [(f"'{name}", 100) for name in names]


def test_odd_names_in_csv(run, tmp_path):
    (tmp_path / "perf_dump.csv").write_text("old,page-faults,700")
    run(f"init()\nfor name in {[*ODD_NAMES, chr(0xDC80)]!a}: dump(name, 100)", output_format="csv")
    expected = [("old", 700), *((name, 100) for name in [*ODD_NAMES, r"\udc80"])]
    assert faults_in_csv(tmp_path / "perf_dump.csv") == expected


def test_odd_names_in_hdf5(run, file):
    names = [*ODD_NAMES, "p/q", "p", "p/r", "nul\0", chr(0xDC80)]
    assert run(f"init()\nfor name in {names!a}: dump(name, 100)") == ""
    escaped = ["%", "%2E", "%2Fa", "a%2F%2Fb", "x%2FRuntime", "nul%00", r"\udc80"]
    expected = [*ODD_NAMES[:5], "p/q", "p", "p/r", *escaped]
    assert faults_in_hdf5(file) == {name: [[100, 0]] for name in expected}


@pytest.mark.parametrize(
    "layout",
    [
        {"shape": (2, 1, 1), "maxshape": (2, 1, None), "dtype": "f8"},
        {"shape": (1, 1, 1), "dtype": "f8"},
        {"shape": (1, 1, 1), "maxshape": (1, 1, None), "dtype": "i4"},
        {"shape": (), "dtype": "f8"},
        None,
    ],
)
def test_init_refuses_a_file_that_it_cannot_extend(run, file, layout):
    if layout:
        with h5py.File(file, "w") as old:
            old.create_dataset("a/Runtime", **layout)
    else:
        file.write_text("precious\n")
    before = file.read_bytes()
    last = run("init()", status=1).splitlines()[-1]
    assert last.startswith(f"pyperfdump.error: Cannot extend {file}")
    assert ("/a/Runtime is not" if layout else "not an HDF5 file") in last
    assert file.read_bytes() == before


def test_a_dataset_in_a_regions_place_costs_only_that_region(run, file):
    with h5py.File(file, "w") as old:
        old["a"] = 1
    stderr = run("init(); dump('a', 100); dump('b', 200); finalize()", status=1)
    assert "a is no group" in stderr
    with h5py.File(file) as new:
        assert new["a"][()] == 1
        assert new["b/page-faults"][0, 0, 0] >= 200


@pytest.mark.parametrize("format", ["csv", "hdf5"])
def test_without_room_the_script_goes_on_and_the_file_stays_whole(run, tmp_path, file, format):
    code = """
        import resource
        init(); dump("a", 100)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(*os.listdir()) + 16, limits[1]))
        dump("lost", 200)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        dump("a", 300)
        finalize()
        """
    stderr = run(code, status=1, output_format=format)
    assert "File too large" in stderr
    assert "\nlost,page-faults,20" in stderr
    assert "pyperfdump.error: 1 dump is on standard error" in stderr
    if format == "csv":
        assert faults_in_csv(tmp_path / "perf_dump.csv") == [("a", 100), ("a", 300)]
        assert len(rows_of(tmp_path / "perf_dump.csv")) == 4
    else:
        assert faults_in_hdf5(file) == {"a": [[100, 300, 0]]}


def test_a_reader_that_holds_the_file_is_named(run, file):
    run("init(); dump('a', 100)")
    with h5py.File(file, locking=True):
        assert "open and locked" in run("pyperfdump._files.LOCK_PATIENCE = 0.1; init()", status=1)


def test_processes_without_mpi_take_turns(run, file):
    code = """
        init()
        child = os.fork()
        start_region("warm"); profile(100); end_region()
        for _ in range(30): dump("a", 100 if child else 200)
        if child: assert os.wait()[1] == 0
        """
    assert run(code) == ""
    assert sorted(faults_in_hdf5(file)["a"][0]) == [0, *[100] * 30, *[200] * 30]
