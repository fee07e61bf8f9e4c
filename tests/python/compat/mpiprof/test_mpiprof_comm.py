"""MPIProfiler, with real ranks. Most checks are in mpiprof_ranks.py, as a launch takes a second."""

import json
import os
import sys
from pathlib import Path

import mpiprof_ranks
import pytest
from mpi_helpers import mpiexec, python_with_parallel_hdf5
from mpiprof_helpers import MPIPROF, calls, write

import _perfloom_boot

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def debians_python(folder):
    interpreter = python_with_parallel_hdf5(folder)
    (packages,) = folder.glob("lib/python*/site-packages")
    if not (packages / "_perfloom_boot.py").exists():
        (packages / "_perfloom_boot.py").symlink_to(_perfloom_boot.__file__)
    return interpreter


@pytest.fixture(scope="module", params=["this mpi4py", "Debian's mpi4py"])
def checked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    is_own = request.param == "this mpi4py"
    interpreter = sys.executable if is_own else debians_python(folder / "venv")
    return mpiexec(2, [interpreter, mpiprof_ranks.__file__], cwd=folder)


@pytest.mark.parametrize("name", [check.__name__ for check in mpiprof_ranks.CHECKS])
def test_two_ranks(checked, name):
    if name not in checked.stdout.split():
        pytest.fail(f"This check or an earlier one failed:\n{checked.stderr}", pytrace=False)


def test_the_ranks_end_quietly(checked):
    assert (checked.returncode, checked.stderr) == (0, "")


def test_under_the_runner_and_after_finalize():
    script = """
        import profiler
        from mpi4py import MPI
        from mpiprof import MPIProfiler

        comm = MPIProfiler(MPI.COMM_WORLD)
        for _ in range(3):
            comm.allreduce(profiler.MINE)
        MPI.Finalize()
        comm.write_statistics()
        import profiler
        assert profiler.MINE
    """
    write(script)
    write("MINE = 1", "profiler.py")
    result = mpiexec(2, [*MPIPROF, "app.py"])
    assert (result.returncode, result.stderr) == (0, "")
    assert calls("mpiprof.1.pstats")["write_statistics"] == 1
    (site,) = json.loads(Path("mpiprof.stats.1.json").read_text())["operations"]["allreduce"][
        "sites"
    ]
    assert (Path(site["file"]).name, site["line"], site["count"]) == ("app.py", 8, 3)


def test_writing_is_not_counted_as_time_outside_mpi():
    script = """
        import json, os, time
        from mpi4py import MPI
        from mpiprof import MPIProfiler
        start = time.monotonic()
        comm = MPIProfiler(MPI.COMM_WORLD)
        os.replace = lambda *paths: (time.sleep(0.1), os.rename(*paths))
        comm.write_statistics()
        with open(comm.write_statistics()) as file:
            print(time.monotonic() - start - json.load(file)["total_non_mpi_time"])
    """
    write(script)
    assert float(mpiexec(1, [sys.executable, "app.py"]).stdout) >= 0.2


def test_an_earlier_launchs_statistics_do_not_pass_for_this_ones():
    script = """
        import sys
        from mpi4py import MPI
        from mpiprof import MPIProfiler
        comm = MPIProfiler(MPI.COMM_WORLD)
        comm.write_statistics("own{rank}")
        comm.barrier()
        comm.Abort(3) if comm.size == 2 else comm.write_statistics()
    """
    write(script)
    assert [mpiexec(ranks, [sys.executable, "app.py"]).returncode for ranks in (3, 2)] == [0, 3]
    sizes = {path.name: json.loads(path.read_text())["size"] for path in Path().glob("[mo]*")}
    earlier = [*(f"mpiprof.stats.{rank}.json.earlier" for rank in range(3)), "own2.earlier"]
    assert sizes == {"own0": 2, "own1": 2} | dict.fromkeys(earlier, 3)


def test_ranks_that_are_given_one_name_do_not_overwrite_each_other():
    script = """
        from mpi4py import MPI
        from mpiprof import MPIProfiler
        comm = MPIProfiler(MPI.COMM_WORLD)
        for name in ("new.json", "old.json", "old.json"):
            comm.barrier()
            comm.write_statistics(name)
    """
    write(script)
    write('{"rank": 1, "run": "an earlier one"}', "old.json")
    result = mpiexec(3, [sys.executable, "app.py"])
    assert result.stderr.count("Put {rank} into the name") == 6
    for stem, barriers in (("new", 1), ("old", 3)):
        found = [json.loads(path.read_text()) for path in Path().glob(f"{stem}*.json")]
        assert sorted(each["rank"] for each in found) == [0, 1, 2]
        assert {each["operations"]["barrier"]["count"] for each in found} == {barriers}
    assert len(os.listdir()) == 7
