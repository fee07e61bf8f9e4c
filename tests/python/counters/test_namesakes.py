"""The stand-ins work under plain Python beside a program's own module named `profiler`."""

import sys
from pathlib import Path

import dumps
import pytest
from helpers import execute

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MODES = pytest.mark.parametrize("mode", ["imported first", "imported last", "never imported"])


def run(code, mode, **options):
    """Returns standard error. The module must run only if the script imports it, and then once."""
    Path("profiler.py").write_text("print('ran')\nMINE = 1")
    use = "import profiler\nassert profiler.MINE\n"
    first, last = use * (mode == "imported first"), use * (mode != "never imported")
    Path("app.py").write_text(f"{first}{code}\n{last}")
    result = execute([sys.executable, "app.py"], **options)
    assert (result.returncode, result.stdout) == (0, "ran\n" * bool(last)), result.stderr
    return result.stderr


@MODES
@pytest.mark.parametrize("kind", ["csv", "hdf5"])
def test_pyperfdump(mode, kind):
    code = """
        os.environ["PDUMP_DUMP_DIR"] = "no\\x1bfolder"
        try:
            init()
        except error as problem:
            print(problem, file=sys.stderr)
        del os.environ["PDUMP_DUMP_DIR"]
        init()
        dump("solve", 300)
        finalize()
    """
    env = dumps.environment(events="page-faults,misspelt", output_format=kind)
    said = run(dumps.script(code), mode, env=env)
    assert "Unknown event 'misspelt'" in said
    assert "no\\x1bfolder" in said
    if kind == "csv":
        assert dumps.faults_in_csv("perf_dump.csv") == [("solve", 300)]
    else:
        assert dumps.faults_in_hdf5("perf_dump.h5") == {"solve": [[300, 0]]}


@MODES
def test_scorep(mode):
    code = """
import scorep.user
scorep.register()
with scorep.user.region("solve"):
    scorep.user.region_end("odd\\x1b")
"""
    env = dumps.environment() | {
        "SCOREP_EXPERIMENT_DIRECTORY": "exp",
        "SCOREP_METRIC_PERF": "a\x1b",
    }
    assert "The metric a\\x1b is left out" in run(code, mode, env=env)
    assert Path("exp/profile.cubex").exists()


@MODES
def test_mpiprof(mode):
    pytest.importorskip("mpi4py")
    code = """
import sys
from mpiprof import MPIProfiler
from mpi4py import MPI
comm = MPIProfiler(MPI.COMM_WORLD)
comm.barrier()
comm.write_statistics()
try:
    comm.write_statistics("no\\x1bfolder/file")
except RuntimeError as problem:
    print(problem, file=sys.stderr)
"""
    assert "no\\x1bfolder" in run(code, mode)
    assert '"barrier"' in Path("mpiprof.stats.0.json").read_text()
