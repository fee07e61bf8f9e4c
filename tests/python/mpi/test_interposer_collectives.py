"""The interposer's collectives and communicators. tests/fixtures/mpi_groups.c has the scenes."""

from collections import defaultdict

import pytest
from interposer_helpers import fixture_program, record
from mpi_helpers import ALL_MPIS, WITH_MPI_4
from mpi_streams import NOBODY, SELF_AS_ROOT, WORLD, summary

#: The root, and the bytes out and in of each rank.
PLAIN = {
    "Barrier": (NOBODY, (0, 0), (0, 0), (0, 0)),
    "Bcast": (1, (0, 8), (8, 0), (0, 8)),
    "Gather": (1, (8, 0), (8, 24), (8, 0)),
    "Gatherv": (1, (4, 0), (8, 24), (12, 0)),
    "Scatter": (1, (0, 8), (24, 8), (0, 8)),
    "Scatterv": (1, (0, 4), (24, 8), (0, 12)),
    "Allgather": (NOBODY, (8, 24), (8, 24), (8, 24)),
    "Allgatherv": (NOBODY, (4, 24), (8, 24), (12, 24)),
    "Alltoall": (NOBODY, (24, 24), (24, 24), (24, 24)),
    "Alltoallv": (NOBODY, (24, 12), (24, 24), (24, 36)),
    "Alltoallw": (NOBODY, (7, 3), (7, 6), (7, 12)),
    "Allreduce": (NOBODY, (8, 8), (8, 8), (8, 8)),
    "Reduce": (1, (8, 0), (8, 8), (8, 0)),
    "Reduce_scatter": (NOBODY, (24, 4), (24, 8), (24, 12)),
    "Scan": (NOBODY, (8, 8), (8, 8), (8, 8)),
    "Exscan": (NOBODY, (8, 0), (8, 8), (8, 8)),
    "Reduce_scatter_block": (NOBODY, (24, 8), (24, 8), (24, 8)),
}
NEIGHBOURS = {
    "Neighbor_allgather": (NOBODY, (8, 8), (8, 16), (8, 8)),
    "Neighbor_alltoall": (NOBODY, (8, 8), (16, 16), (8, 8)),
    "Neighbor_allgatherv": (NOBODY, (8, 16), (8, 8), (8, 8)),
    "Neighbor_alltoallv": (NOBODY, (16, 16), (8, 8), (8, 8)),
    "Neighbor_alltoallw": (NOBODY, (16, 0), (0, 8), (0, 8)),
}


@pytest.fixture(scope="module", params=ALL_MPIS)
def ranks(request, tmp_path_factory):
    program = fixture_program("mpi_groups", request.param)
    return record(tmp_path_factory.mktemp("groups"), 3, [program], request.param)


def transfers(rank, scene):
    return [
        (call.name.removeprefix("MPI_"), m.kind, m.tag, m.peer, m.bytes, m.received)
        for call in rank.during(scene)
        for m in call.messages
        if m.tag not in ("create", "free")
    ]


def volumes(ranks, scene):
    """By the call's name, the bytes out and in of each rank."""
    rows = zip(*(transfers(rank, scene) for rank in ranks), strict=True)
    return {row[0][0]: [found[4:] for found in row] for row in rows}


@pytest.mark.parametrize(("scene", "table"), [("plain", PLAIN), ("neighbours", NEIGHBOURS)])
def test_each_collective_has_its_root_and_bytes_in_both_forms(ranks, scene, table):
    for rank in ranks:
        expected = []
        for name, (root, *sizes) in table.items():
            facts = (name.lower() if table is PLAIN else "neighbor", root, *sizes[rank.rank])
            expected += [
                (name, "collective", *facts),
                (f"I{name.lower()}", "collective", *facts),
                ("Wait", "done", *facts),
            ]
        assert transfers(rank, scene) == expected


@pytest.mark.parametrize("ranks", ["mpich"], indirect=True)
def test_proc_null_in_a_graph_is_no_neighbour(ranks):
    assert volumes(ranks, "gaps") == {
        "Neighbor_allgather": [(8, 8), (8, 16), (8, 8)],
        "Neighbor_alltoallv": [(8, 4), (12, 12), (4, 8)],
    }


def test_a_nonblocking_collective_ends_under_its_request(ranks):
    requests = [message.request for message in ranks[0].messages("plain")]
    assert set(requests[0::3]) == {0}
    assert requests[1::3] == requests[2::3] == list(range(1, len(PLAIN) + 1))


def test_a_block_that_stays_in_place_is_not_counted(ranks):
    assert volumes(ranks, "in_place") == {
        "Gather": [(8, 0), (0, 16), (8, 0)],
        "Scatterv": [(0, 4), (16, 0), (0, 12)],
        "Allgatherv": [(4, 20), (8, 16), (12, 12)],
        "Alltoallv": [(20, 20), (24, 24), (28, 28)],
        "Allreduce": [(8, 8), (8, 8), (8, 8)],
    }


def test_between_groups_the_blocks_are_for_the_other_group(ranks):
    assert volumes(ranks, "between_groups") == {
        "Bcast": [(0, 0), (8, 0), (0, 8)],
        "Reduce": [(0, 0), (0, 8), (8, 0)],
        "Gather": [(8, 0), (8, 0), (0, 16)],
        "Allgather": [(8, 8), (8, 8), (8, 16)],
    }
    assert [transfers(rank, "between_groups")[0][3] for rank in ranks] == [NOBODY, SELF_AS_ROOT, 1]


def test_an_intercommunicator_has_both_groups(ranks):
    made = [[rank.communicators[index][4:] for index in range(2, 6)] for rank in ranks]
    near, far, merged = [0, 1], [2], ([2, 0, 1], [])
    assert made[0] == made[1] == [(near, []), (near, far), (near, far), merged]
    assert made[2] == [(far, []), (far, near), (far, near), merged]


def test_an_identity_is_shared_by_the_members_and_by_nobody_else(ranks):
    holders = defaultdict(list)
    for rank in ranks:
        for found in rank.communicators.values():
            assert found.members[found.rank] == rank.rank
            holders[found.identity].append(rank.rank)
    for rank in ranks:
        for found in rank.communicators.values():
            assert holders[found.identity] == sorted(found.members + found.remote)


def test_all_members_have_the_same_collectives_on_a_communicator(ranks):
    sequences = defaultdict(lambda: defaultdict(list))
    for rank in ranks:
        for message in rank.messages():
            if message.kind == "collective":
                identity = rank.communicators[message.communicator].identity
                sequences[identity][rank.rank].append(message.tag)
    for rank in ranks:
        for found in rank.communicators.values():
            mine = sequences[found.identity][rank.rank]
            assert all(sequences[found.identity][m] == mine for m in found.members + found.remote)


def test_each_way_to_make_a_communicator_defines_it(ranks):
    rank = ranks[0]
    used = [m.communicator for m in rank.messages("constructors") if m.tag == "barrier"]
    freed = [m.communicator for m in rank.messages("constructors") if m.tag == "free"]
    assert freed == used[:-1]
    assert len(set(used)) == len(used)
    found = [rank.communicators[index] for index in used]
    everyone, ends = [0, 1, 2], [2, 0]
    assert [c.members for c in found] == [ends, ends, *[everyone] * 3, ends, everyone, [0], [0]]
    assert [c.parent for c in found] == [*[WORLD] * 7, used[-2] - 1, 0]
    assert found[-1].name == "MPI_COMM_SELF"


@pytest.mark.parametrize("ranks", WITH_MPI_4, indirect=True)
def test_a_duplicate_with_info_has_one_identity_and_its_parent(ranks):
    barriers = [(rank, rank.during("newer")[2].messages[0]) for rank in ranks]
    made = [rank.communicators[message.communicator] for rank, message in barriers]
    assert {(each.identity, each.parent) for each in made} == {(made[0].identity, WORLD)}
    assert ranks[0].during("newer")[0].name == "MPI_Comm_idup_with_info"


def test_each_start_of_a_persistent_collective_is_one(ranks):
    first, *others = summary(ranks[1].during("persistent"))
    assert first in [("Bcast_init",), ("MPIX_Bcast_init",)]  # the second in Open MPI 4
    assert others == [
        ("Start", ("collective", 1, "bcast", 8, 1)),
        ("Wait", ("done", 1, "bcast", 8, 1)),
        ("Start", ("collective", 1, "bcast", 8, 2)),
        ("Wait", ("done", 1, "bcast", 8, 2)),
        ("Request_free",),
    ]
