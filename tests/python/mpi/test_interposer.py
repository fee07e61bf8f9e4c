"""The interposer's point-to-point messages. tests/fixtures/mpi_pairs.c has the scenes."""

from collections import Counter

import pytest
from interposer_helpers import fixture_program, record
from mpi_helpers import ALL_MPIS, WITH_MPI_4
from mpi_streams import KINDS, WORLD, summary

BARRIER = ("Barrier", ("collective", -1, "barrier", 0, 0))


@pytest.fixture(scope="module", params=ALL_MPIS)
def mpi(request):
    return request.param


@pytest.fixture(scope="module")
def runs(mpi, tmp_path_factory):
    """With MPI_THREAD_MULTIPLE, requests are followed in another way."""
    program = fixture_program("mpi_pairs", mpi)
    return {
        level: record(tmp_path_factory.mktemp("pairs"), 2, [program, *words], mpi)
        for level, words in {"single": [], "multiple": ["threads"]}.items()
    }


@pytest.fixture(params=["single", "multiple"])
def ranks(runs, request):
    return runs[request.param]


def scene(ranks, name):
    return [summary(rank.during(name)) for rank in ranks]


def test_the_world_is_known_and_calls_last_from_init_to_finalize(ranks):
    assert len({rank.communicators[WORLD].identity for rank in ranks}) == 1
    for number, rank in enumerate(ranks):
        assert rank.communicators[WORLD][1:] == (0, number, "MPI_COMM_WORLD", [0, 1], [])
        assert [rank.calls[0].name, rank.calls[-1].name] == ["MPI_Init_thread", "MPI_Finalize"]
        assert all(call.start <= call.end for call in rank.calls)
        assert [call.name for call in rank.calls if call.outer] == ["MPI_Recv"] * number


def test_a_message_has_the_time_of_its_calls_beginning_or_return(ranks):
    """Time never goes back, so after a callback's calls the beginning is where they ended."""
    for rank in ranks:
        nested = [call for call in rank.calls if call.outer]
        for call in rank.calls:
            inside = (c for c in nested if c.outer == call.name and c.end <= call.end)
            start = max([call.start, *(inner.end for inner in inside)])
            for message in call.messages:
                assert message.time == (start if message.kind in KINDS[:3] else call.end)


def test_no_request_number_is_used_twice(ranks):
    for rank in ranks:
        begun = [m.request for m in rank.messages() if m.kind in ("send", "post", "probed")]
        assert set(Counter(filter(None, begun)).values()) == {1}


def test_each_mode_sends_and_a_receive_has_what_came(ranks):
    sender, receiver = scene(ranks, "modes")
    assert sender == [
        BARRIER,
        ("Rsend", ("send", 1, 4, 16, 0)),
        ("Send", ("send", 1, 1, 4, 0)),
        ("Ssend", ("send", 1, 2, 8, 0)),
        ("Bsend", ("send", 1, 3, 0, 0)),
        ("Buffer_detach",),
    ]
    assert receiver == [
        ("Irecv", ("post", 1)),
        BARRIER,
        ("Recv", ("received", 0, 1, 4, 0)),
        ("Recv", ("received", 0, 2, 8, 0)),
        ("Recv", ("received", 0, 3, 0, 0)),
        ("Wait", ("received", 0, 4, 16, 1)),
    ]


def test_an_exchange_is_both_and_a_types_gaps_are_not_bytes(ranks):
    assert scene(ranks, "exchanges")[0] == [
        ("Sendrecv", ("send", 1, 0, 24, 0), ("received", 1, 1, 48, 0)),
        ("Sendrecv_replace", ("send", 1, 7, 20, 0), ("received", 1, 7, 20, 0)),
    ]


def test_proc_null_and_null_requests_give_no_message(ranks):
    names = ["Send", "Recv", "Isend", "Irecv", "Mprobe", "Imrecv", "Waitall", "Wait", "Waitall"]
    assert scene(ranks, "nobody")[0] == [(name,) for name in names]


def test_requests_that_share_a_handle_complete_in_turn(ranks):
    assert scene(ranks, "shared_handle")[0] == [
        ("Isend", ("send", 1, 0, 4, 1)),
        ("Isend",),
        ("Isend", ("send", 1, 1, 4, 2)),
        ("Wait", ("sent", 1)),
        ("Wait",),
        ("Wait", ("sent", 2)),
    ]


def test_every_wait_and_test_completes_its_request_once(ranks):
    ways = ["Test", "Waitany", "Testany", "Waitall", "Testall", "Waitsome", "Testsome"]
    assert [call for call in scene(ranks, "completions")[1] if call[1:]] == [
        call
        for tag, way in enumerate(ways, 1)
        for call in [("Irecv", ("post", tag)), (way, ("received", 0, tag, 4 * tag, tag))]
    ]


def test_many_requests_keep_their_numbers(ranks):
    sender, receiver = ([m for _, *found in calls for m in found] for calls in scene(ranks, "many"))
    assert sorted(sender[100:]) == [("sent", number) for number in range(1, 101)]
    assert sorted(receiver[100:]) == [
        ("received", 0, tag, tag % 10 * 4, 100 - tag) for tag in range(100)
    ]


def test_each_start_is_a_request_of_its_own(ranks):
    sender, receiver = scene(ranks, "persistent")
    assert sender == [
        ("Send_init",),
        ("Start", ("send", 1, 5, 12, 1)),
        ("Wait", ("sent", 1)),
        ("Wait",),
        ("Startall", ("send", 1, 5, 12, 2)),
        ("Waitall", ("sent", 2)),
        ("Request_free",),
    ]
    assert [message for _, *found in receiver for message in found] == [
        ("post", 1),
        ("received", 0, 5, 12, 1),
        ("post", 2),
        ("received", 0, 5, 12, 2),
    ]


def test_a_request_ends_when_it_is_freed_or_cancelled(ranks):
    sender, receiver = scene(ranks, "given_up")
    assert sender == [("Isend", ("send", 1, 1, 4, 1)), ("Request_free", ("sent", 1))]
    assert receiver[:3] == [("Irecv", ("post", 1)), ("Cancel",), ("Wait", ("cancelled", 1))]
    assert receiver[3:6] == [
        ("Irecv", ("post", 2)),
        ("Cancel",),
        ("Request_free", ("cancelled", 2)),
    ]


def test_a_matched_probe_shares_its_request_with_the_receive(ranks):
    assert scene(ranks, "probes")[1] == [
        ("Iprobe",),
        ("Improbe",),
        ("Probe", ("probed", 0, 2, 8, 0)),
        ("Iprobe", ("probed", 0, 2, 8, 0)),
        ("Mprobe", ("probed", 0, 1, 4, 1)),
        ("Improbe", ("probed", 0, 2, 8, 2)),
        ("Imrecv",),
        ("Mrecv", ("received", 0, 1, 4, 1)),
        ("Wait", ("received", 0, 2, 8, 2)),
    ]


def test_what_fails_gives_no_message_and_no_second_error(ranks):
    """The program counts its error handler's calls."""
    assert scene(ranks, "failures")[1] == [
        *[(name,) for name in ("Send", "Send", "Barrier", "Comm_free", "Wait")],
        ("Probe", ("probed", 0, 3, 12, 0)),
        ("Irecv", ("post", 1)),
        ("Irecv", ("post", 2)),
        ("Testall", ("received", 0, 1, 4, 1)),
        ("Irecv", ("post", 3)),
        ("Wait", ("received", 0, 3, 12, 3)),
    ]


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_the_statuses_that_we_ask_for_hide_no_failure(runs):
    """The program checks the code, and counts its error handler's calls."""
    assert scene(runs["single"], "persistent_failure")[1][2:-1] == [
        ("Recv_init",),
        ("Start", ("post", 1)),
        ("Waitall",),
    ]


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_request_that_a_failure_left_pending_completes_later(ranks):
    assert scene(ranks, "still_pending")[1][2:] == [
        ("Waitall",),
        BARRIER,
        ("Wait", ("received", 0, 2, 8, 2)),
    ]


def test_windows_and_files_have_their_bytes_and_none_of_mpis_inner_calls(ranks):
    expected = [
        *[("Win_allocate",), ("Win_fence",), ("Put", ("transfer", 4, 0)), ("Win_fence",)],
        *[("Get", ("transfer", 0, 12)), ("Get",), ("Fetch_and_op", ("transfer", 0, 4))],
        *[("Win_fence",), ("Win_free",), ("File_open",)],
        ("File_write_at_all", ("transfer", 4, 0)),
        *[("File_iwrite_at", ("transfer", 8, 0)), ("Wait",), ("File_sync",), BARRIER],
        ("File_read_at", ("transfer", 0, 20)),  # up to the file's end
        *[("File_iread_at",), ("Wait", ("transfer", 0, 12)), ("File_close",)],
    ]
    assert scene(ranks, "transfers") == [expected] * 2


@pytest.mark.parametrize("mpi", WITH_MPI_4, indirect=True)
def test_each_start_of_a_partitioned_request_is_one_message(ranks):
    sender, receiver = [("Psend_init",)], [("Precv_init",)]
    for n in (1, 2):
        sender += [("Start", ("send", 1, 9, 80, n)), ("Pready",), ("Pready_range",)]
        sender += [("Pready_list",), ("Waitall", ("sent", n))]
        receiver += [("Start", ("post", n)), ("Waitall", ("received", 0, 9, 80, n))]
    assert scene(ranks, "partitioned") == [
        [*each, ("Request_free",)] for each in (sender, receiver)
    ]


@pytest.mark.parametrize("mpi", WITH_MPI_4, indirect=True)
def test_a_nonblocking_exchange_is_two_requests(ranks):
    assert scene(ranks, "newer")[0] == [
        ("Isendrecv", ("send", 1, 0, 4, 1), ("post", 2)),
        ("Wait", ("sent", 1), ("received", 1, 1, 8, 2)),
    ]


@pytest.mark.parametrize("mpi", WITH_MPI_4, indirect=True)
def test_a_nonblocking_exchange_may_have_one_half(ranks):
    assert scene(ranks, "one_way") == [
        [("Isendrecv", ("send", 1, 8, 12, 1)), ("Wait", ("sent", 1))],
        [("Isendrecv", ("post", 1)), ("Wait", ("received", 0, 8, 12, 1))],
    ]


def test_a_communicator_keeps_its_identity_in_the_callbacks_of_its_end(ranks):
    (sent,), (received,) = (
        [
            rank.communicators[message.communicator].identity
            for call in rank.during("last_words")
            for message in call.messages
            if message.kind != "collective"
        ]
        for rank in ranks
    )
    assert sent == received


def test_threads_never_complete_each_others_requests(runs):
    for rank in runs["multiple"]:
        lanes = {call.lane for call in rank.calls} - {rank.calls[0].lane}
        assert len(lanes) == 3
        for lane in lanes:
            found = [m for call in rank.calls if call.lane == lane for m in call.messages]
            assert len(found) == 4 * 300
            assert len({message.communicator for message in found}) == 1
            for tag in range(300):
                post, send, received, sent = found[4 * tag : 4 * tag + 4]
                assert (received.kind, received.request) == ("received", post.request)
                assert (received.tag, received.bytes) == (tag, send.bytes)
                assert (sent.kind, sent.request) == ("sent", send.request)
