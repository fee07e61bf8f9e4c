"""What `record --mpi` says of real programs whose traffic is known."""

import csv
import io
import json
import os

import h5py
import pytest
from helpers import PERFLOOM, execute, output_of, perfloom, python, unwrapped
from mpi_helpers import MPIS, OPTIONS, compile_mpi, mpi_tool, mpiexec

from profiler import ArgumentError, load

RECORD = [*PERFLOOM, "record", "-e", "task-clock", "--mpi"]
ROUNDS, NAP = 5, 0.02
RING = """
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char data[1000];
    int rank, size;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < 5; round++) {
        if (rank == 0)
            usleep(20000);
        else
            MPI_Recv(data, 1000, MPI_CHAR, rank - 1, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(data, 100 * (rank + 1), MPI_CHAR, (rank + 1) % size, round, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(data, 1000, MPI_CHAR, MPI_ANY_SOURCE, round, MPI_COMM_WORLD, &status);
    }
    MPI_Barrier(MPI_COMM_WORLD); /* After it, every send has returned. */
    if (argc > 1 && rank == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (argc > 1)
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
"""

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    source = tmp_path_factory.mktemp("ring") / "ring.c"
    source.write_text(RING)
    return {mpi: compile_mpi(source, source.with_name(mpi), mpi=mpi) for mpi in MPIS}


def recorded(ranks, command, **options):
    result = mpiexec(ranks, command, **options)
    assert result.returncode == 0, result.stderr
    return load("run.loom")


def report():
    return unwrapped(output_of([*PERFLOOM, "report"]))


def check_ring(mpi):
    assert mpi.matrix().tolist() == [[0, 500, 0], [0, 0, 1000], [1500, 0, 0]]
    messages = sorted(mpi.messages(), key=lambda message: (message.tag, message.sender))
    assert [m[:4] for m in messages] == [
        (rank, (rank + 1) % 3, tag, 100 * (rank + 1)) for tag in range(ROUNDS) for rank in range(3)
    ]
    assert all(0 < message.sent <= message.received for message in messages)
    return messages


@pytest.mark.parametrize("mpi", MPIS)
def test_a_ring_with_a_late_sender(ring, mpi):
    found = recorded(3, [*RECORD, ring[mpi]], mpi=mpi).mpi
    messages = check_ring(found)
    receive = found.per_rank[2]["MPI_Recv"]
    assert (receive.calls, receive.bytes_received, found.calls["MPI_Send"].calls) == (5, 1000, 15)
    # Rank 2 is back in its receive long before rank 0 wakes, unless it is kept off the CPU.
    assert NAP < receive.late_sender_seconds <= min(receive.seconds, messages[-2].sent)
    assert found.seconds[2] == pytest.approx(
        sum(found.per_rank[2][f"MPI_{name}"].seconds for name in ("Recv", "Send", "Barrier"))
    )
    text = report()
    assert "from \\ to 0 1 2 0 - 500 - 1 - - 1,000 2 1,500 - -" in text
    assert f" 2 {found.seconds[2]:.6f} {receive.late_sender_seconds:.6f} " in text
    assert f" 1 2 {receive.late_sender_seconds:.6f} 5" in text


def test_the_launcher_itself_can_be_the_target(ring):
    launcher = mpi_tool("mpiexec"), *OPTIONS["openmpi"], "-n", "3"
    output_of([*RECORD, *launcher, ring["openmpi"]])
    check_ring(load("run.loom").mpi)
    twice = ["sh", "-c", '"$@" && "$@"', "sh", *launcher, ring["openmpi"]]
    output_of([*RECORD, *twice])
    assert load("run.loom").mpi.pairs[0, 1] == (10, 1000, None)
    assert "Several MPI jobs are added up by rank" in report()


@pytest.mark.parametrize("is_inside", [False, True], ids=["with perfloom", "under perfloom"])
def test_in_time_namespaces_no_message_arrives_before_it_was_sent(ring, is_inside):
    if (attempt := execute(["unshare", "--time", "--fork", "true"])).returncode:
        pytest.skip(f"no time namespace can be made here: {attempt.stderr}")
    script = 'exec unshare --time --monotonic $((9000 - 4000 * OMPI_COMM_WORLD_RANK)) --fork "$@"'
    shift = ["sh", "-c", script, "sh"]
    recording = recorded(3, [*(RECORD + shift if is_inside else shift + RECORD), ring["openmpi"]])
    messages = check_ring(recording.mpi)
    assert max(message.received for message in messages) < 60
    assert "3 aligned by messages" in report()


def test_mpi4py_objects_under_traced_functions():
    code = """
        import time
        from mpi4py import MPI
        def talk(comm):
            time.sleep(0.1 * (comm.rank == 0))
            comm.send("x" * 1000, 1) if comm.rank == 0 else comm.recv()
        MPI.COMM_WORLD.Barrier()
        talk(MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank))
    """
    recording = recorded(2, [*RECORD, "--include", "talk", *python(code)])
    ((ranks, pair),) = recording.mpi.pairs.items()
    assert (ranks, pair.messages) == ((1, 0), 1)
    assert 1000 < pair.bytes < 1050
    assert (
        recording.mpi.per_rank[0]["MPI_Mprobe"].late_sender_seconds == pair.late_sender_seconds > 0
    )
    talk = recording.calls["__main__:talk"].per_rank[0]
    assert talk.seconds - talk.exclusive.seconds >= pair.late_sender_seconds


def test_an_abort_leaves_every_ranks_messages(ring):
    assert mpiexec(3, [*RECORD, ring["openmpi"], "abort"]).returncode == 7
    mpi = load("run.loom").mpi
    check_ring(mpi)
    assert "MPI_Abort had not returned on rank 0" in report()


def test_calls_that_could_not_be_written_are_told_of_at_once():
    code = """
        import resource
        from mpi4py import MPI
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        for _ in range(50_000):
            MPI.COMM_SELF.Barrier()
    """
    result = mpiexec(2, [*RECORD, *python(code)])
    assert unwrapped(result.stderr).count("could not be written (File too large)") == 2
    text = report()
    assert "ulimit -f" in text
    assert "had not returned" not in text


def test_call_trees_have_times_and_no_messages(ring):
    mpi = recorded(2, [*RECORD, "--no-timeline", ring["openmpi"]]).mpi
    send = mpi.calls["MPI_Send"]
    assert (send.calls, send.bytes_sent, send.late_sender_seconds) == (10, None, None)
    with pytest.raises(ArgumentError, match="without --no-timeline"):
        mpi.matrix()
    assert "messages and bytes are not known" in report()


def test_a_program_that_never_starts_mpi():
    recording = recorded(2, [*RECORD, "true"])
    assert (recording.complete, recording.mpi.per_rank) == (True, {})
    assert "No MPI call was recorded. The program has to call MPI_Init" in report()


def test_the_tables_are_exported(ring):
    recorded(2, [*RECORD, ring["openmpi"]])
    export = [*PERFLOOM, "export", "-f"]
    pairs = list(csv.reader(io.StringIO(output_of([*export, "csv", "--mpi-pairs"]))))
    assert [row[:4] for row in pairs[1:]] == [["0", "1", "5", "500"], ["1", "0", "5", "1000"]]
    calls = csv.DictReader(io.StringIO(output_of([*export, "csv", "--mpi-calls"])))
    assert [row["bytes_sent"] for row in calls if row["function"] == "MPI_Send"] == ["500", "1000"]
    whole = json.loads(output_of([*export, "json"]))
    assert [pair["bytes"] for pair in whole["mpi_pairs"]] == [500, 1000]
    output_of([*export, "hdf5", "-o", "run.h5"])
    with h5py.File("run.h5") as file:
        assert list(file["mpi_pairs/bytes"]) == [500, 1000]
        assert b"MPI_Recv" in file["mpi_calls/function"][:]


def test_a_recording_without_mpi_says_how_to_get_it():
    output_of([*PERFLOOM, "record", "true"])
    result = perfloom("export", "-o", "calls.csv", "--mpi-calls")
    assert (result.returncode, "again with --mpi" in result.stderr) == (125, True)
    assert os.listdir() == ["run.loom"]
