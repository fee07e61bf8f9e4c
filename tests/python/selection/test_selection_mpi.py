"""Messages that cross the bounds of a span, in a job whose calls the test chooses."""

import csv
import itertools
import random
from pathlib import Path

import pytest
from builder.core import MS, PID, Probe, probing, write_rows
from builder.ranks import COLLECTIVE, POST, RECEIVED, SEND, SENT, Rank, message, write_ring
from export_readers import Trace
from exported import needs_otf2, otf2
from exported_mpi import field, matched
from helpers import perfloom, unwrapped
from selecting import exporting
from streams import BEGIN, COMMUNICATOR, REGION_END, fields

from profiler import load
from profiler._recordings.part import select

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SPAN = "--from", "15ms", "--to", "50ms"


@pytest.fixture(params=[0, 10**12], ids=["one clock", "two clocks"])
def job(request):
    """Of four messages on one channel, only the second lies wholly within SPAN."""
    sender, receiver = Rank(0, 2), Rank(1, 2, offset=request.param)
    for begin, size in (10, 1), (25, 20), (45, 300), (70, 4000):
        sender.call("MPI_Send", begin, begin + 1, message(SEND, 1, size))
    for begin, end, size in (5, 17, 1), (20, 27, 20), (46, 55, 300), (56, 72, 4000):
        receiver.call("MPI_Recv", begin, end, message(RECEIVED, 0, size))
    for rank, begins in (sender, (12, 30)), (receiver, (18, 31)):
        for begin, end in zip(begins, (19, 33), strict=True):
            rank.call("MPI_Barrier", begin, end, message(COLLECTIVE, -1), lane=2)
    # Both ends are within, but the receive was posted before.
    receiver.call("MPI_Irecv", 2, 3, message(POST, request=1), lane=3)
    sender.call("MPI_Isend", 35, 36, message(SEND, 1, 50_000, tag=7, request=1), lane=2)
    sender.call("MPI_Wait", 37, 38, message(SENT, request=1), lane=2)
    receiver.call("MPI_Wait", 37, 39, message(RECEIVED, 0, 50_000, tag=7, request=1), lane=2)
    for rank in sender, receiver:
        rank.write("run.loom")
    return load("run.loom")


def test_calls_and_waits_are_clipped_and_messages_count_where_they_are_sent(job):
    mpi = select(job, begin=0.015, end=0.050).mpi
    assert mpi.per_rank[1]["MPI_Recv"] == (2, pytest.approx(0.013), 0, 21, pytest.approx(0.005), 0)
    assert mpi.per_rank[0]["MPI_Send"] == (2, pytest.approx(0.002), 320, 0, 0, 0)
    assert mpi.pairs == {(0, 1): (3, 50_320, pytest.approx(0.005))}


def test_a_wait_shows_though_its_message_is_sent_later(job):
    assert select(job, begin=0.060, end=0.065).mpi.pairs == {(0, 1): (0, 0, pytest.approx(0.005))}
    part = unwrapped(perfloom("report", "run.loom", "--from", "60ms", "--to", "65ms").stdout)
    assert "counts only if its send is selected" in part
    assert "is selected" not in unwrapped(perfloom("report", "run.loom").stdout)


def test_no_message_seems_lost_and_no_rank_absent(job):
    for span in SPAN, ("--from", "60ms", "--to", "65ms"):
        said = unwrapped(perfloom("report", "run.loom", *span).stdout)
        assert "MPI_Recv" in said
        assert not [text for text in ("no recorded", "can't be", "not here") if text in said]


def test_the_tables_are_those_of_the_span(job):
    result = perfloom("export", "run.loom", "--mpi-pairs", "-o", "pairs.csv", *SPAN)
    assert result.returncode == 0
    (row,) = csv.DictReader(Path("pairs.csv").read_text().splitlines())
    assert (row["messages"], row["bytes"]) == ("3", "50320")


@needs_otf2
def test_otf2_has_only_whole_operations(job, monkeypatch):
    exporting(monkeypatch, *SPAN)
    trace = otf2()
    assert [field(send.rest, "Length") for _, send, _ in matched(trace)] == [20]
    assert not trace.of("MPI_IRECV_REQUEST", "MPI_ISEND_COMPLETE")
    assert len(trace.of("MPI_COLLECTIVE_BEGIN")) == len(trace.of("MPI_COLLECTIVE_END")) == 2
    assert trace.entries()["MPI_Recv"] == 3


def test_perfetto_joins_the_right_ends(job, monkeypatch):
    exporting(monkeypatch, *SPAN)
    arrows = [(sent, got) for sent, got in Trace().arrows.values() if sent and got]
    sizes = sorted((send["bytes"], receive["bytes"]) for (send,), (receive,) in arrows)
    assert sizes == [(20, 20), (50_000, 50_000)]


@pytest.mark.parametrize("seed", range(3))
def test_spans_that_partition_a_job_add_up_to_it(seed):
    write_ring("run.loom", 4, 20)
    job, generator = load("run.loom"), random.Random(seed)
    cuts = sorted([generator.randrange(80) / 1000, *(generator.uniform(0, 0.08) for _ in range(3))])
    parts = [select(job, begin=b, end=e) for b, e in itertools.pairwise([None, *cuts, None])]
    for table in "calls", "pairs":
        for key, whole in getattr(job.mpi, table).items():
            found = (getattr(part.mpi, table).get(key) for part in parts)
            assert tuple(map(sum, zip(*filter(None, found), strict=True))) == pytest.approx(whole)
    assert sum(part.totals["page-faults"] or 0 for part in parts) == job.totals["page-faults"]


def test_a_call_that_never_returned_is_clipped_too():
    rank = Rank(0, 1)
    rank.call("MPI_Barrier", 10, 12)
    rank.call("MPI_Barrier", 30, None)
    rank.write("run.loom", is_killed=True)
    job = load("run.loom")
    for begin, end, calls, ms, unfinished in [
        (0, 0.020, 1, 2, 0),
        (0.020, 0.050, 1, 20, 1),
        (0.050, 0.060, 0, 10, 1),
    ]:
        call = select(job, begin=begin, end=end).mpi.calls["MPI_Barrier"]
        assert (call.calls, call.unfinished) == (calls, unfinished)
        assert call.seconds == pytest.approx(ms / 1000)


def test_a_rank_is_selected_in_the_folder_of_its_launcher():
    write_rows(Path("run.loom"), [10 * MS], [1])
    for number in 0, 1:
        probe = Probe(probing(mpi=True), pid=PID + number)
        probe.add(COMMUNICATOR, fields(1, 1, _4=number, _6=[fields(0, 2, 2)]))
        head = 8 * probe.name(f"of rank {number}")
        probe.marks([(MS, head + BEGIN), (2 * MS, head + REGION_END)], tid=PID + number)
        probe.write("run.loom")
    result = perfloom("export", "run.loom", "--format", "csv", "--regions", "--rank", "1")
    assert [row["region"] for row in csv.DictReader(result.stdout.splitlines())] == ["of rank 1"]
