"""The interposer in Fortran and Python, beside other things, and where it is not wanted."""

import os
import textwrap

import pytest
from export_readers import Cube
from helpers import execute, perfloom, python, unwrapped
from interposer_helpers import FIXTURES, fixture_program, record, recorder
from mpi_helpers import MPIS, WITH_MPI_4, compile_mpi, mpi_tool, mpiexec
from mpi_streams import read_ranks, summary

from profiler import ProfilerWarning, load
from profiler._outputs import exports

GREETING = ("Sendrecv", ("send", 0, 7, 12, 0), ("received", 0, 7, 12, 0))
LIBRARIES = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}

each_mpi = pytest.mark.parametrize("mpi", MPIS)


@each_mpi
@pytest.mark.parametrize("flags", [[], ["-DMODERN"]], ids=["mpi", "mpi_f08"])
def test_fortran_is_recorded_once(tmp_path, mpi, flags):
    program = compile_mpi(FIXTURES / "mpi_fortran.F90", tmp_path / "app", *flags, mpi=mpi)
    first, _ = record(tmp_path, 2, [program], mpi)
    assert summary(first.calls) == [
        ("Init",),
        ("Comm_dup", ("collective", -1, "create", 0, 0)),
        ("Irecv", ("post", 1)),
        ("Isend", ("send", 1, 5, 8, 2)),
        ("Waitall", ("received", 1, 5, 12, 1), ("sent", 2)),
        ("Allgather", ("collective", -1, "allgather", 4, 0)),
        ("Comm_free", ("collective", -1, "free", 0, 0)),
        ("Finalize",),
    ]


@each_mpi
def test_mpi4py_is_recorded_inside_pythons_calls(tmp_path, mpi):
    """Under MPICH, it calls the forms with large counts."""
    code = """
        from mpi4py import MPI
        def work(comm):
            comm.Bcast(bytearray(8))
            comm.Gatherv(bytes(1 + comm.rank), [bytearray(3), [1, 2]])
            if comm.rank == 1:
                comm.send(b"x" * 1000, 0, 4)
            else:
                assert comm.recv() == b"x" * 1000
        work(MPI.COMM_WORLD)
    """
    options = ["--include", "work"]
    first, second = record(tmp_path, 2, python(code), mpi, options)
    (size,) = (message.bytes for message in second.messages() if message.kind == "send")
    assert 1000 < size < 1100
    calls = [call for call in first.calls if call.outer and call.outer.endswith("work")]
    assert summary(calls) == [
        ("Bcast", ("collective", 0, "bcast", 8, 0)),
        ("Gatherv", ("collective", 0, "gatherv", 1, 0)),
        ("Mprobe", ("probed", 1, 4, size, 1)),
        ("Mrecv", ("received", 1, 4, size, 1)),
    ]
    assert calls[1].messages[0].received == 3


def test_a_communicator_from_a_group_has_one_identity(tmp_path):
    code = """
        from mpi4py import MPI
        MPI.Intracomm.Create_from_group(MPI.COMM_WORLD.Get_group().Incl([1, 0]))
    """
    first, second = (rank.communicators[2] for rank in record(tmp_path, 2, python(code), "mpich"))
    assert first.identity == second.identity
    assert (first.members, first.rank, second.rank) == ([1, 0], 1, 0)


@pytest.mark.parametrize("mpi", WITH_MPI_4)
def test_a_session_without_a_world_has_its_ranks_and_messages(tmp_path, mpi):
    record(tmp_path, 2, [fixture_program("mpi_short", mpi), "session"], mpi)
    found = load(tmp_path / "run.loom")
    assert (found.complete, found.mpi.size) == (True, 2)
    assert {pair: sums[:2] for pair, sums in found.mpi.pairs.items()} == {(1, 0): (1, 20)}


def test_a_receive_of_which_mpich_tells_nothing_is_named_as_a_loss(tmp_path):
    code = """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        world.Isendrecv(bytes(4), 1 - world.rank, 0, bytearray(4), MPI.ANY_SOURCE).Wait()
    """
    record(tmp_path, 2, python(code), "mpich")
    with pytest.warns(ProfilerWarning, match="MPICH does not tell what MPI_Isendrecv has got"):
        assert not load(tmp_path / "run.loom").complete


@pytest.mark.parametrize("mpi", MPIS)
def test_a_receive_whose_request_is_freed_is_named_as_a_loss(tmp_path, mpi):
    record(tmp_path, 1, [fixture_program("mpi_short", mpi), "free"], mpi)
    with pytest.warns(ProfilerWarning, match="what a receive has got after MPI_Request_free"):
        assert not load(tmp_path / "run.loom").complete


def test_a_session_may_outlast_the_world(tmp_path):
    (rank,) = record(tmp_path, 1, [fixture_program("mpi_short", "mpich"), "outlast"], "mpich")
    assert summary(rank.calls)[-5:] == [
        ("Finalize",),
        ("Comm_create_from_group", ("collective", -1, "create", 0, 0)),
        ("Barrier", ("collective", -1, "barrier", 0, 0)),
        ("Comm_free", ("collective", -1, "free", 0, 0)),
        ("Session_finalize",),
    ]


def test_the_bytes_of_windows_and_files_reach_the_report_and_the_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path, 2, [fixture_program("mpi_pairs", "openmpi")])
    calls = load("run.loom").mpi.calls
    assert (calls["MPI_Put"].bytes_sent, calls["MPI_Get"].bytes_received) == (8, 24)
    assert Cube().total("bytes_received", "MPI_File_read_at") == 40
    assert exports.write_otf2("run.loom", "run.otf2") == []
    assert exports.write_perfetto("run.loom", "run.pftrace") == []


def test_an_unknown_function_that_moves_data_is_timed_and_named_as_a_loss(tmp_path):
    """The MPI gets an extension, as a vendor would add it."""
    start = "#include <mpi.h>\nint MPIX_Vendor_send(const void *b, int"
    (tmp_path / "vendor.h").write_text(f"{start}, MPI_Datatype, const int code[], MPI_Comm);")
    rest = "n, MPI_Datatype t, const int c[], MPI_Comm m) { return n + c[0] != 5; }"
    (tmp_path / "vendor.c").write_text(f"{start} {rest}")
    library = compile_mpi(tmp_path / "vendor.c", tmp_path / "libvendor.so", "-shared", "-fPIC")
    (tmp_path / "app.c").write_text("""
        #include "vendor.h"
        int main(void) {
            MPI_Init(0, 0);
            int code = MPIX_Vendor_send("", 2, MPI_INT, (int[]){3}, MPI_COMM_WORLD);
            return MPI_Finalize() || code;
        }""")
    program = compile_mpi(tmp_path / "app.c", tmp_path / "app", library)
    env = os.environ | {"MPICC": f"{mpi_tool('mpicc')} -include {tmp_path}/vendor.h"}
    assert mpiexec(1, [*recorder(), program], env, cwd=tmp_path).returncode == 0
    with pytest.warns(ProfilerWarning, match="is not whole"):
        found = load(tmp_path / "run.loom")
    assert (found.complete, found.mpi.calls["MPIX_Vendor_send"].calls) == (False, 1)
    assert ["moved data with MPIX_Vendor_send" in text for text in found.problems] == [True]


def test_without_a_timeline_calls_are_folded_and_python_is_not_traced(tmp_path):
    code = """
        import os
        from mpi4py import MPI
        assert "PERFLOOM_TRACE" not in os.environ
        for _ in range(100_000):
            MPI.COMM_WORLD.Barrier()
    """
    result = mpiexec(1, [*recorder("--no-timeline"), *python(code)], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    (stream,) = tmp_path.rglob("probe-*.stream")
    assert stream.stat().st_size < 400_000
    calls = {name: function.calls for name, function in load(stream.parent).calls.items()}
    assert calls == {"MPI_Init_thread": 1, "MPI_Barrier": 100_000, "MPI_Finalize": 1}


@each_mpi
def test_an_abort_leaves_what_came_before(tmp_path, mpi):
    command = [*recorder(), fixture_program("mpi_short", mpi), "abort"]
    assert mpiexec(1, command, mpi=mpi, cwd=tmp_path).returncode == 3
    assert summary(read_ranks(tmp_path)[0].calls) == [("Init",), GREETING, ("Abort",)]


@each_mpi
def test_requests_and_communicators_leave_no_memory_behind(tmp_path, mpi):
    command = [*recorder(), fixture_program("mpi_short", mpi), "churn"]
    result = mpiexec(1, command, mpi=mpi, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert len(read_ranks(tmp_path)[0].communicators) == 2 + 2 * 5500
    assert int(result.stdout) < 5000 * 8


@each_mpi
def test_without_a_recording_all_is_passed_through(tmp_path, mpi):
    env = os.environ | {"MPICC": mpi_tool("mpicc", mpi)}
    library = perfloom("config", "--mpi", env=env).stdout.strip()
    command = ["env", f"LD_PRELOAD={library}", fixture_program("mpi_pairs", mpi)]
    result = mpiexec(2, command, mpi=mpi, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert os.listdir(tmp_path) == ["data"]


def test_a_tool_that_the_program_links_still_sees_its_calls(tmp_path):
    source = """
        #include <mpi.h>
        #include <stdio.h>
        int MPI_Finalize(void) { puts("the tool's summary"); return PMPI_Finalize(); }
    """
    (tmp_path / "tool.c").write_text(textwrap.dedent(source))
    tool = compile_mpi(tmp_path / "tool.c", tmp_path / "libtool.so", "-shared", "-fPIC")
    flags = [f"-I{FIXTURES.parents[1]}", tool]
    program = compile_mpi(FIXTURES / "mpi_short.c", tmp_path / "app", *flags)
    result = mpiexec(1, [*recorder(), program, "greet"], cwd=tmp_path)
    assert result.stdout == "the tool's summary\n"
    assert summary(read_ranks(tmp_path)[0].calls) == [("Init",), GREETING, ("Finalize",)]


@pytest.mark.parametrize(("mpi", "other"), [MPIS, MPIS[::-1]])
@pytest.mark.parametrize("language", ["c", "python"])
def test_another_mpi_is_refused_by_name(tmp_path, mpi, other, language):
    command = [fixture_program("mpi_short", mpi), "greet"]
    if language == "python":
        command = python("from mpi4py import MPI")
    env = os.environ | {"MPICC": mpi_tool("mpicc", other), "MPI4PY_MPIABI": mpi}
    result = mpiexec(1, [*recorder(), *command], env, mpi, cwd=tmp_path)
    assert result.returncode == 125
    used, prepared = result.stderr.split("but --mpi was prepared for")
    assert LIBRARIES[mpi] in used or "libmpi.so.12" in used
    assert LIBRARIES[other] in prepared
    assert "MPICC=" in prepared


def test_a_program_without_mpi_runs_as_it_would(tmp_path):
    mpi_tool("mpicc")
    result = execute([*recorder(), "sh", "-c", "echo hello; exit 7"], cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, "hello\n")


def test_only_a_command_can_be_given_the_interposer(tmp_path):
    result = perfloom("record", "--mpi", "-p", str(os.getpid()), cwd=tmp_path)
    assert result.returncode == 125
    assert "only in a program that perfloom starts" in unwrapped(result.stderr)
