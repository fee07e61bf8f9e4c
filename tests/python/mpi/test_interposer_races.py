"""The interposer's tables under ThreadSanitizer. Bazel, which runs the rest so, has no mpi.h."""

from helpers import execute, output_of
from mpi_helpers import CHECKOUT, mpi_tool

SOURCES = [CHECKOUT / "workload/interposer" / name for name in ("requests.c", "table.c")]
# Of those files, only what calls no MPI is linked.
FLAGS = ["-std=c11", "-pthread", "-fsanitize=thread", "-ffunction-sections", "-Wl,--gc-sections"]


def test_threads_get_their_own_requests_with_no_race_unless_the_lock_is_off(tmp_path):
    source = CHECKOUT / "tests/fixtures/mpi_tables.c"
    # MPICH's headers alone: with its libraries loaded, the sanitized program crashes.
    words = output_of([mpi_tool("mpicc", "mpich"), "-show"]).split()
    includes = [f"-I{CHECKOUT}", *(word for word in words if word.startswith("-I"))]
    program = tmp_path / "tables"
    output_of(["cc", *FLAGS, *includes, source, *SOURCES, "-o", program])
    env = {"TSAN_OPTIONS": "halt_on_error=1"}
    locked = execute([program], env=env)
    assert (locked.returncode, locked.stdout, locked.stderr) == (0, "4000 of 4000\n", "")
    assert "ThreadSanitizer: data race" in execute([program, "unlocked"], env=env).stderr
