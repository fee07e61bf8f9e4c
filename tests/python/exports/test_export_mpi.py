"""Exports of the known traffic of tests/fixtures/mpi_exported.c."""

import pstats
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from export_readers import Cube, Trace
from exported import Otf2, needs_otf2, otf2
from exported_mpi import ahead, field, group_names, matched
from helpers import execute, perfloom
from interposer_helpers import fixture_program, recorder
from mpi_helpers import OPTIONS, mpi_tool, mpiexec

from profiler._outputs import exports

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), needs_otf2]

RANKS = [f"MPI Rank {rank}" for rank in range(3)]
#: The sender, the receiver, the tag and the bytes.
MESSAGES = Counter(
    [
        *((rank, (rank + 1) % 3, 1, 4 + 4 * rank) for rank in range(3)),
        (0, 2, 2, 20),
        *[(0, 1, 3, 4), (0, 1, 3, 8)] * 2,
        *[(0, 1, 4, 4), (0, 1, 4, 8)],
        (1, 0, 5, 28),
        *[(rank, rank, 6, 4) for rank in range(3)] * 6,
        *[(1, 1, 7, 0)] * 2000,
    ]
)


def launch(folder, mpi, prefixes):
    command = [*recorder(), fixture_program("mpi_exported", mpi)]
    words = [word for prefix in prefixes for word in (":", "-n", "1", *prefix, *command)]
    result = mpiexec(1, words[3:], mpi=mpi, cwd=folder)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    launch(folder, "openmpi", [[]] * 3)
    return folder / "run.loom"


@pytest.fixture
def job(recorded, in_tmp_path):
    """The folders of the ranks, in a copy."""
    shutil.copytree(recorded, "run.loom")
    return sorted(Path("run.loom").glob("launch-*/rank-*"))


def check_messages(trace):
    found = matched(trace)
    assert Counter((*key[1:], field(sent.rest, "Length")) for key, sent, _ in found) == MESSAGES
    for _, sent, got in found:
        assert field(sent.rest, "Length") == field(got.rest, "Length")
        assert sent.time <= got.time


def check_arrows(trace):
    found = Counter()
    for (sent,), (got,) in trace.arrows.values():
        ends = (trace.tracks[end["track"].parent_uuid].process.process_name for end in (sent, got))
        assert list(ends) == [RANKS[got["peer"]], RANKS[sent["peer"]]]
        assert (sent["tag"], sent["bytes"]) == (got["tag"], got["bytes"])
        assert sent["time"] <= got["time"]
        found[got["peer"], sent["peer"], sent["tag"], sent["bytes"]] += 1
    assert found == MESSAGES


def test_otf2_has_each_message_at_both_ends(job):
    trace = otf2()
    check_messages(trace)
    kinds = Counter(event.kind for event in trace.events)
    assert kinds["MPI_ISEND"] == kinds["MPI_ISEND_COMPLETE"] == 4
    assert (kinds["MPI_IRECV_REQUEST"], kinds["MPI_IRECV"]) == (6, 5)
    (cancelled,) = trace.of("MPI_REQUEST_CANCELLED")
    assert cancelled.rest in [event.rest for event in trace.of("MPI_IRECV_REQUEST")]
    result = execute(["otf2-print", "--silent", "-Werror", "out/traces.otf2"])
    assert (result.returncode, result.stderr) == (0, "")


def test_otf2_has_ranks_roles_and_each_communicator_once(job):
    trace = otf2()
    assert group_names(trace) == RANKS
    assert [field(text, "Group") for text in trace.definitions["LOCATION"][:3]] == [0, 1, 2]
    samplers = [text for text in trace.definitions["LOCATION"] if "Sampler" in text]
    assert [field(text, "Group") for text in samplers] == [0, 1, 2]
    roles = {"Isend": "POINT2POINT", "Barrier": "BARRIER", "Iallreduce": "COLL_ALL2ALL"}
    for name, role in (roles | {"Bcast": "COLL_ONE2ALL", "Wait": "FUNCTION"}).items():
        assert f'Role: {role}, Paradigm: "MPI"' in trace.region(f"MPI_{name}")
    groups = [re.findall(r'"Master thread" <(\d)>', text) for text in trace.definitions["GROUP"]]
    communicators = [
        (text.split('"')[1], "".join(groups[field(text, "Group")]), field(text, "Parent"))
        for text in trace.definitions["COMM"]
    ]
    assert sorted(communicators) == [
        ("", "1", 0),
        ("", "20", 0),
        ("MPI_COMM_SELF", "", None),
        ("MPI_COMM_WORLD", "012", None),
    ]
    (inter,) = trace.definitions["INTER_COMM"]
    assert [groups[field(inter, f"Group {side}")] for side in "AB"] == [["2", "0"], ["1"]]


def test_otf2_has_collectives_inside_their_calls(job):
    trace = otf2()

    def described(kind, operation):
        events = (event for event in trace.of(kind) if f"Operation: {operation}," in event.rest)
        names = "Root", "Sent", "Received"
        return sorted((e.location, *(field(e.rest, name) for name in names)) for e in events)

    assert described("MPI_COLLECTIVE_END", "BCAST") == [(0, 2, 0, 12), (1, 1, 12, 0), (2, 2, 12, 0)]
    assert described("NON_BLOCKING_COLLECTIVE_COMPLETE", "ALLREDUCE") == [
        (rank, None, 8, 8) for rank in range(3)
    ]
    assert len(described("MPI_COLLECTIVE_END", "BARRIER")) == 3 * 6
    for location in {event.location for event in trace.of("MPI_COLLECTIVE_END")}:
        own = [event for event in trace.events if event.location == location]
        for at in (at for at, event in enumerate(own) if event.kind == "MPI_COLLECTIVE_BEGIN"):
            enter, begin, end, leave = own[at - 1 : at + 3]
            assert (enter.kind, end.kind, leave.kind) == ("ENTER", "MPI_COLLECTIVE_END", "LEAVE")
            assert (begin.time, end.time) == (enter.time, leave.time)


def test_otf2_takes_every_kind_of_collective_and_communicator():
    assert mpiexec(3, [*recorder(), fixture_program("mpi_groups", "openmpi")]).returncode == 0
    ends = otf2().of("MPI_COLLECTIVE_END")
    assert len({event.rest.partition(",")[0] for event in ends}) == 19
    broadcasts = sorted(event for event in ends if "BCAST" in event.rest)[1::2]
    assert [re.search(r"Root: (\w+)", e.rest)[1] for e in broadcasts] == ["THIS_GROUP", "SELF", "1"]


def test_perfetto_shows_envelopes_and_joins_each_send_to_its_receive(job):
    trace = Trace()
    check_arrows(trace)
    slices = sorted(trace.slices, key=lambda piece: (piece["track"].parent_uuid, piece["begin"]))

    def notes(name):
        return [piece["notes"] for piece in slices if piece["name"] == name]

    assert notes("MPI_Send")[0] == {"peer": 2, "tag": 2, "bytes": 20}
    assert notes("MPI_Sendrecv")[0] == {"messages": 2, "bytes": 16}
    assert notes("MPI_Bcast")[0] == {"root": 2, "bytes_sent": 0, "bytes_received": 12}
    assert notes("MPI_Finalize") == [{}] * 3


def test_profiles_have_all_ranks(job):
    cube = Cube()
    assert cube.groups == list(zip(RANKS, range(3), strict=True))
    assert (cube.regions["MPI_Send"].paradigm, cube.regions["MPI_Bcast"].role) == ("mpi", "one2all")
    mains = [at for at, name in enumerate(cube.locations) if name == "Master thread"]
    assert [cube.own("bytes_sent", "MPI_Send")[at] for at in mains] == [32, 28, 0]
    assert [cube.own("bytes_received", "MPI_Bcast")[at] for at in mains] == [12, 0, 0]
    assert exports.write_pstats("run.loom", "run.pstats") == []
    assert pstats.Stats("run.pstats").stats["~", 0, "MPI_Barrier"][0] == 3 * 6


def test_no_receive_precedes_its_send_across_clocks():
    launch(".", "mpich", [ahead(5000), [], ahead(90000)])
    trace = otf2()
    check_messages(trace)
    check_arrows(Trace())
    for sampler in {event.location for event in trace.of("METRIC")}:
        rank = field(trace.definitions["LOCATION"][sampler], "Group")
        rows, calls = ([e.time for e in trace.events if e.location == at] for at in (sampler, rank))
        assert rows[0] < calls[-1] < rows[-1]


def test_with_the_launcher_as_the_target_its_children_are_the_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("MPICC", mpi_tool("mpicc", "mpich"))
    launcher = [mpi_tool("mpiexec", "mpich"), *OPTIONS["mpich"], "-n", "3"]
    result = execute([*recorder(), *launcher, fixture_program("mpi_exported", "mpich")])
    assert result.returncode == 0, result.stderr
    trace = otf2()
    check_messages(trace)
    assert group_names(trace)[:3] == RANKS
    check_arrows(Trace())


@pytest.mark.parametrize("lost", [0, 2])
def test_an_absent_rank_keeps_its_place(job, lost):
    shutil.rmtree(job[lost])
    (problem,) = exports.write_otf2("run.loom", "out/traces.otf2")
    assert f"Absent: rank {lost}" in problem
    trace = Otf2("out/traces.otf2")
    assert group_names(trace) == RANKS
    assert "unknown" in trace.definitions["LOCATION_GROUP"][lost]
    assert lost not in {event.location for event in trace.events}
    assert lost in {field(event.rest, "Receiver") for event in trace.of("MPI_SEND")}
    assert sorted(name for name, _ in Cube(is_whole=False).groups) == RANKS


def test_damaged_ranks_stop_nothing_and_get_no_false_arrows(job):
    for stream in job[0].iterdir():
        stream.write_bytes(b"junk" * 99)
    stream = max(job[1].iterdir(), key=lambda path: path.stat().st_size)
    content = stream.read_bytes()
    stream.write_bytes(content[:-9000] + bytes(64) + content[-8936:])
    problems = " ".join(exports.write_otf2("run.loom", "out/traces.otf2"))
    assert ("Rank 0" in problems, "of rank 1" in problems) == (True, True)
    assert Otf2("out/traces.otf2").paths[2]["MPI_Finalize",] == 1
    assert not Trace(is_whole=False).arrows


def test_one_rank_can_be_exported_alone(job):
    assert perfloom("export", "--rank", "2", "-o", "one.otf2").stderr == ""
    trace = Otf2("one.otf2")
    assert group_names(trace) == RANKS
    assert trace.entries()["MPI_Finalize"] == trace.paths[2]["MPI_Finalize",] == 1
