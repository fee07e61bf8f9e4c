"""Perfetto gets an arrow only where the order of the messages tells which ends are one."""

import shutil
from pathlib import Path

import pytest
from builder.ranks import RECEIVED, SEND, Rank, message
from export_readers import Trace

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def job(sent, received, killed=None, finalizes=True):
    """Messages of those sizes from rank 0 to rank 1, and one of 9 bytes back."""
    first, second = Rank(0, 2), Rank(1, 2)
    for size in sent:
        first.call("MPI_Send", size, size + 1, message(SEND, 1, size))
    for size in received:
        second.call("MPI_Recv", size, size + 1, message(RECEIVED, 0, size))
    second.call("MPI_Send", 10, 11, message(SEND, 0, 9))
    first.call("MPI_Recv", 10, 11, message(RECEIVED, 1, 9))
    for rank in (first, second):
        if finalizes and rank.rank != killed:
            rank.call("MPI_Finalize", 20, 21)
        rank.write("run.loom", is_killed=rank.rank == killed)


def arrows():
    """The sizes at both ends of each."""
    ends = Trace().arrows.values()
    return sorted((a["bytes"], b["bytes"]) for sends, gets in ends for a in sends for b in gets)


def matched():
    return sorted(found.bytes for found in load("run.loom").mpi.messages())


def test_whole_traffic_has_all_arrows():
    job([1, 2], [1, 2])
    assert arrows() == [(1, 1), (2, 2), (9, 9)]
    assert matched() == [1, 2, 9]


@pytest.mark.parametrize(("sent", "received"), [([1, 2], [2]), ([2], [1, 2])])
def test_a_missing_end_takes_the_arrows_of_its_direction(sent, received):
    job(sent, received)
    assert arrows() == [(9, 9)]
    assert matched() == [9]


def test_a_sender_that_exits_without_finalizing_may_lack_any_send():
    job([2], [1, 2], finalizes=False)
    assert arrows() == [(9, 9)]


@pytest.mark.parametrize(("sent", "received", "killed"), [([1, 2], [1], 1), ([1], [1, 2], 0)])
def test_a_killed_rank_lacks_only_its_last_arrows(sent, received, killed):
    job(sent, received, killed)
    assert arrows() == [(1, 1), (9, 9)]
    assert matched() == [1, 9]


def test_two_jobs_in_one_folder_have_none():
    job([1, 2], [1, 2])
    for stream in list(Path("run.loom").rglob("probe-*")):
        shutil.copy(stream, stream.with_name("probe-100-2.000000.stream"))
    assert arrows() == []
