"""Messages, waits and clocks, on made-up times whose true figures are exact."""

import resource
from pathlib import Path

import pytest
from builder.core import MS, SECOND
from builder.ranks import CANCELLED, POST, PROBED, RECEIVED, SEND, SENT, Rank, message, write_ring
from helpers import perfloom, unwrapped
from streams import GONE, fields, frame

from profiler import ArgumentError, ProfilerWarning, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def recorded(*ranks):
    for rank in ranks:
        rank.write("run.loom")
    return load("run.loom").mpi


def report(*options, **others):
    result = perfloom("report", *options, **others)
    assert (result.returncode, result.stderr) == (0, "")
    return unwrapped(result.stdout)


def milliseconds(mpi):
    return [(m.bytes, round(m.sent * 1e3, 3), round(m.received * 1e3, 3)) for m in mpi.messages()]


@pytest.mark.parametrize(("sent", "late"), [(5, 0), (10, 0), (17, 0.007)])
def test_only_the_time_before_the_send_is_late(sent, late):
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", sent, sent + 1, message(SEND, 1, 64, tag=3))
    receiver.call("MPI_Recv", 10, 20, message(RECEIVED, 0, 64, tag=3))
    mpi = recorded(sender, receiver)
    assert mpi.per_rank[1] == {"MPI_Recv": (1, 0.01, 0, 64, late, 0)}
    assert mpi.pairs == {(0, 1): (1, 64, late)}
    assert list(mpi.messages()) == [(0, 1, 3, 64, sent / 1e3, 0.02)]
    assert mpi.matrix("late_sender_seconds").tolist() == [[0, late], [0, 0]]


@pytest.mark.parametrize("times", [(14, 19), (19, 14)])
def test_waiting_for_several_messages_counts_once_for_the_last(times):
    first, receiver, second = (Rank(number, 3) for number in range(3))
    first.call("MPI_Send", times[0], 20, message(SEND, 1, 8))
    second.call("MPI_Send", times[1], 20, message(SEND, 1, 8))
    receiver.call("MPI_Irecv", 1, 2, message(POST, request=1))
    receiver.call("MPI_Irecv", 2, 3, message(POST, request=2))
    both = message(RECEIVED, 0, 8, request=1), message(RECEIVED, 2, 8, request=2)
    receiver.call("MPI_Waitall", 10, 20, *both)
    mpi = recorded(first, receiver, second)
    assert mpi.late_sender_seconds == {0: 0, 1: 0.009, 2: 0}
    blamed = [mpi.pairs[sender, 1].late_sender_seconds for sender in (0, 2)]
    assert blamed == [0.009 * (time == 19) for time in times]


@pytest.mark.parametrize("waiter", [1, 0], ids=["same thread", "thread that is read first"])
def test_receives_match_in_the_order_of_their_posts(waiter):
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", 5, 6, message(SEND, 1, 1))
    sender.call("MPI_Send", 15, 16, message(SEND, 1, 2))
    receiver.call("MPI_Barrier", 0, 0, lane=waiter)
    receiver.call("MPI_Irecv", 1, 2, message(POST, request=1))
    receiver.call("MPI_Recv", 10, 17, message(RECEIVED, 0, 2))
    receiver.call("MPI_Wait", 30, 31, message(RECEIVED, 0, 1, request=1), lane=waiter)
    mpi = recorded(sender, receiver)
    assert milliseconds(mpi) == [(1, 5, 31), (2, 15, 17)]
    assert mpi.per_rank[1]["MPI_Recv"].late_sender_seconds == 0.005


def test_tags_and_communicators_keep_messages_apart():
    sender, receiver = Rank(0, 3), Rank(2, 3)
    sender.define(2, 77, [(2, 2, -2)], 1)
    receiver.define(5, 77, [(2, 1, 0), (0, 1, 0)], 0)
    sender.call("MPI_Send", 1, 2, message(SEND, 2, 1))
    sender.call("MPI_Send", 3, 4, message(SEND, 2, 2, tag=9))
    sender.call("MPI_Send", 5, 6, message(SEND, 0, 3, communicator=2))
    receiver.call("MPI_Recv", 7, 8, message(RECEIVED, 1, 3, communicator=5))
    receiver.call("MPI_Recv", 9, 10, message(RECEIVED, 0, 2, tag=9))
    receiver.call("MPI_Recv", 11, 12, message(RECEIVED, 0, 1))
    mpi = recorded(sender, Rank(1, 3), receiver)
    assert sorted(milliseconds(mpi)) == [(1, 1, 12), (2, 3, 10), (3, 5, 8)]
    assert mpi.pairs == {(0, 2): (3, 6, 0)}


@pytest.mark.parametrize(("probe", "request_"), [("MPI_Probe", 0), ("MPI_Mprobe", 1)])
def test_a_probe_does_the_waiting_and_is_no_second_message(probe, request_):
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", 14, 15, message(SEND, 1, 8))
    receiver.call(probe, 10, 16, message(PROBED, 0, 8, request=request_))
    receiver.call("MPI_Recv", 17, 18, message(RECEIVED, 0, 8, request=request_))
    mpi = recorded(sender, receiver)
    assert mpi.pairs == {(0, 1): (1, 8, 0.004)}
    assert (mpi.calls[probe][2:5], mpi.calls["MPI_Recv"][2:5]) == ((0, 0, 0.004), (0, 8, 0))


def test_a_cancelled_send_is_no_message():
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Isend", 1, 2, message(SEND, 1, 1, request=1))
    sender.call("MPI_Wait", 3, 4, message(CANCELLED, request=1))
    sender.call("MPI_Isend", 5, 6, message(SEND, 1, 2, request=2))
    sender.call("MPI_Wait", 7, 8, message(SENT, request=2))
    receiver.call("MPI_Recv", 0, 9, message(RECEIVED, 0, 2))
    assert recorded(sender, receiver).pairs == {(0, 1): (1, 2, 0.005)}


def test_what_has_only_one_end_is_counted_and_named():
    one, other = Rank(0, 2), Rank(1, 2)
    one.call("MPI_Send", 1, 2, message(SEND, 1, 5))
    one.call("MPI_Recv", 3, 4, message(RECEIVED, 1, 7))
    one.call("MPI_Send", 5, 6, message(SEND, 99, 1))
    other.call("MPI_Barrier", 1, None)
    assert recorded(one, other).pairs == {(0, 1): (1, 5, 0), (1, 0): (1, 7, 0)}
    text = report()
    assert "1 message had no recorded receive. 1 message had no recorded send" in text
    assert "MPI_Barrier had not returned on rank 1" in text
    assert "leaves out 1 message to or from processes outside" in text


def test_a_call_that_never_returned_lasts_as_long_as_its_rank():
    stuck = Rank(0, 1)
    stuck.call("MPI_Recv", 1, 2)
    stuck.call("MPI_Recv", 21, None)
    stuck.write("run.loom", rows=10, is_killed=True)
    call = load("run.loom").mpi.calls["MPI_Recv"]
    assert (call.calls, call.unfinished, call.seconds) == (2, 1, 0.001 + 0.080)


def test_a_call_that_never_returned_does_not_outlast_its_process():
    stuck = Rank(0, 1)
    stuck.call("MPI_Recv", 21, None)
    stuck.write("run.loom", rows=10, is_killed=True)
    (stream,) = Path("run.loom").rglob("probe-*.stream")
    gone = frame(GONE, fields(stuck.local(51), stuck.clock))
    stream.write_bytes(stream.read_bytes() + gone)
    assert load("run.loom").mpi.calls["MPI_Recv"].seconds == 0.030


def test_the_wait_for_a_sender_that_is_not_there_is_unknown():
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", 15, 16, message(SEND, 1, 8))
    receiver.call("MPI_Recv", 10, 20, message(RECEIVED, 0, 8))
    assert recorded(sender, receiver).late_sender_seconds[1] == 0.005
    alone = load("run.loom").ranks[1].mpi
    assert (alone.late_sender_seconds, alone.pairs) == ({1: None}, {(0, 1): (1, 8, None)})
    assert str(alone.matrix("late_sender_seconds")[0, 1]) == "nan"
    text = report("--rank", "1")
    assert "The MPI calls of rank 0 are not here" in text
    assert "no recorded" not in text


@pytest.mark.parametrize("has_finalized", [True, False])
def test_a_missing_receive_is_the_last_only_if_the_rank_was_cut_short(has_finalized):
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", 15, 16, message(SEND, 1, 100))
    sender.call("MPI_Send", 17, 18, message(SEND, 1, 2))
    receiver.call("MPI_Recv", 10, 20, message(RECEIVED, 0, 2))
    if has_finalized:
        receiver.call("MPI_Finalize", 21, 22)
    mpi = recorded(sender, receiver)
    assert mpi.pairs[0, 1] == (2, 102, None if has_finalized else 0.005)
    assert len(list(mpi.messages())) == (not has_finalized)
    assert ("1 message can't be matched" in report()) == has_finalized


@pytest.mark.parametrize("has_finalized", [True, False])
def test_a_missing_send_is_the_last_only_if_the_rank_was_cut_short(has_finalized):
    """An MPI_Sendrecv whose receive is truncated has sent, though it failed."""
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", 15, 16, message(SEND, 1, 2))
    receiver.call("MPI_Recv", 10, 17, message(RECEIVED, 0, 100))
    receiver.call("MPI_Recv", 18, 19, message(RECEIVED, 0, 2))
    if has_finalized:
        sender.call("MPI_Finalize", 21, 22)
    mpi = recorded(sender, receiver)
    assert mpi.pairs[0, 1].late_sender_seconds == (None if has_finalized else 0.005)
    assert ("2 messages can't be matched" in report()) == has_finalized


def test_calls_and_messages_are_of_one_reading_of_a_recording_that_grows():
    sender, receiver = Rank(0, 2), Rank(1, 2)
    for at in (1, 5):
        sender.call("MPI_Send", at, at + 1, message(SEND, 1, 8))
        receiver.call("MPI_Recv", at, at + 2, message(RECEIVED, 0, 8))
        for rank in (sender, receiver):
            rank.write("run.loom")
        if at == 1:
            early = load("run.loom")
    assert early.mpi.calls["MPI_Send"].calls == early.mpi.pairs[0, 1].messages == 2


def test_after_a_gap_late_senders_are_unknown_and_not_zero():
    sender, receiver = Rank(0, 2), Rank(1, 2)
    sender.call("MPI_Send", 15, 16, message(SEND, 1, 8))
    receiver.call("MPI_Recv", 1, 2, message(RECEIVED, 0, 8))
    sender.write("run.loom", first_sequence=3)
    receiver.write("run.loom")
    with pytest.warns(ProfilerWarning, match="Process 100 of rank 0: Some of its marks"):
        mpi = load("run.loom").mpi
    assert mpi.late_sender_seconds == {0: None, 1: None}
    assert mpi.to_pandas()["late_sender_seconds"].isna().all()
    with pytest.raises(ArgumentError, match="can't be matched"):
        mpi.messages()
    assert "late senders can't be found" in report()


def ping_pong(**clock):
    """Each message takes 1 ms."""
    ranks = Rank(0, 2), Rank(1, 2, offset=500 * SECOND, **clock)
    for at in (10, 100_000):
        for turn in (0, 1):
            begin = at + 2 * turn
            ranks[turn].call("MPI_Send", begin, begin, message(SEND, 1 - turn, 8))
            ranks[1 - turn].call("MPI_Recv", begin, begin + 1, message(RECEIVED, turn, 8))
    return ranks


def delays(mpi):
    return [(m.received - m.sent) * 1e3 for m in mpi.messages()]


def test_wall_clocks_align_hosts():
    assert delays(recorded(*ping_pong())) == pytest.approx([1] * 4)
    assert "Clocks 2 aligned by their wall clocks" in report()


def test_offsets_at_start_and_end_beat_a_wrong_and_drifting_clock():
    root, other = ping_pong(drift=1e-4, wall_error=7 * SECOND)
    other.compare(1)
    other.compare(100_010)
    assert delays(recorded(root, other)) == pytest.approx([1] * 4, abs=1e-4)
    assert "Clocks 2 aligned by messages to within 0.5 us" in report()


def test_a_slow_comparison_is_not_taken_for_drift():
    root, other = ping_pong()
    other.compare(1, error=MS // 2, round_trip=2 * MS)
    other.compare(100_010)
    assert delays(recorded(root, other)) == pytest.approx([1] * 4)


@pytest.mark.parametrize("error", [30 * MS, -30 * MS])
def test_messages_correct_a_wall_clock_that_would_have_them_arrive_early(error):
    assert sorted(delays(recorded(*ping_pong(wall_error=error)))) == pytest.approx(
        [0, 0, 2, 2], abs=1e-6
    )


def test_drift_that_nobody_measured_is_reported():
    assert min(delays(recorded(*ping_pong(drift=1e-4)))) < 0
    assert "1 message seemed to arrive too early" in report()


def test_a_thousand_ranks_need_few_descriptors():
    write_ring("run.loom", 1000, rounds=3)
    text = report(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert "page-faults 150,000 100 150 200 1 33.3%" in text
    assert "MPI_Sendrecv 3,000 4.500000 0.003000 0.004500 0.006000 1 33.3% 3.0M 3.0M" in text
    assert "in 3,000 messages, in blocks of 84 ranks" in text
    assert "... and 975 more ranks ranks 0-999: exit status 0" in text
    assert sum(load("run.loom").mpi.late_sender_seconds.values()) == pytest.approx(1.5)
