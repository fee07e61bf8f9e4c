"""How the interposer compares clocks, and leaves ranks alone that run without it."""

import pytest
from helpers import execute, perfloom
from interposer_helpers import fixture_program, record, recorder
from mpi_helpers import MPIS, mpiexec
from mpi_streams import read_ranks, summary

SECOND = 10**9

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def ahead(seconds):
    """The start of a command whose monotonic clock shows that much more."""
    words = ["unshare", "--time", "--fork", f"--monotonic={seconds}"]
    if (result := execute([*words, "true"])).returncode != 0:
        pytest.skip(f"no time namespace can be made: {result.stderr.strip()}")
    return words


def launch(folder, mpi, *commands):
    words = [word for command in commands for word in (":", "-n", "1", *command)]
    result = mpiexec(1, words[3:], mpi=mpi, cwd=folder)
    assert result.returncode == 0, result.stdout + result.stderr
    return read_ranks(folder)


def test_one_rank_of_each_other_clock_measures_at_both_ends(tmp_path, mpi):
    """In this scene, a wait at the very start of MPI_Finalize would be for ever."""
    command = [*recorder(), fixture_program("mpi_short", mpi), "late"]
    shifts = [500, 9000, 9000, 500]
    ranks = launch(tmp_path, mpi, *([*ahead(shift), *command] for shift in shifts))
    assert [len(rank.offsets) for rank in ranks.values()] == [0, 2, 0, 0]
    init, *_, finalize = ranks[1].calls
    for found, call in zip(ranks[1].offsets, [init, finalize], strict=True):
        assert call.start < found.local < call.end
        assert abs(found.offset + 8500 * SECOND) <= found.round_trip / 2 + 1
        assert found.reference == ranks[0].clock != ranks[1].clock
    assert [call.name for call in ranks[1].calls] == ["MPI_Init", "MPI_Sendrecv", "MPI_Finalize"]
    assert [(c.name, len(c.messages)) for c in ranks[0].calls if c.outer] == [("MPI_Sendrecv", 2)]
    assert [list(rank.communicators) for rank in ranks.values()] == [[1]] * 4


def test_ranks_on_one_clock_measure_nothing_and_leave_no_files(tmp_path, mpi):
    ranks = record(tmp_path, 2, [fixture_program("mpi_short", mpi), "greet"], mpi)
    assert [rank.offsets for rank in ranks] == [[], []]
    assert not list(tmp_path.rglob("present-*"))


@pytest.mark.parametrize("bare", [0, 2])
def test_a_rank_without_perfloom_is_neither_waited_for_nor_sent_anything(tmp_path, mpi, bare):
    program = [fixture_program("mpi_short", mpi), "greet"]
    commands = [[*ahead(100 * rank), *recorder(), *program] for rank in range(3)]
    commands[bare] = program
    ranks = launch(tmp_path, mpi, *commands)
    assert set(ranks) == {0, 1, 2} - {bare}
    for number, rank in ranks.items():
        assert not rank.offsets
        assert summary(rank.calls)[1] == (
            "Sendrecv",
            ("send", (number + 1) % 3, 7, 12, 0),
            ("received", (number - 1) % 3, 7, 12, 0),
        )
    # The verdict stays for any rank that comes late, but does not keep the recording from going.
    assert [path.name for path in tmp_path.rglob("present-*")] == ["present-all"]
    for _ in range(2):
        assert perfloom("record", "--", "true", cwd=tmp_path).returncode == 0
    assert not list(tmp_path.rglob("launch-*"))
