"""Tidy DataFrames, and those of launches and stacks."""

import numpy
import pandas
import pytest
from builder.core import MS
from builder.ranks import Rank, write_ring
from builder.stacks import Entry, Frame, Hit, Task, write, write_rank
from made_up import MISSING, samples, with_unsupported_event

from profiler import load, region, regions

NAN = numpy.nan


def near(values):
    return pytest.approx(values, nan_ok=True)


def types(frame):
    return [(name, str(kind)) for name, kind in frame.dtypes.items()]


@pytest.mark.parametrize(
    ("counts", "differences", "last"),
    [([10, MISSING, 70, 75], False, "estimated"), ([10, MISSING, 60, 5], True, "exact")],
)
def test_each_value_of_the_samples_has_its_status(counts, differences, last):
    frame = samples([1, 2, 4, 5], counts, [0, 0.5, 1], differences).to_pandas(tidy=True)
    assert frame.to_dict("list") == {
        "time": [1, 2, 4, 5],
        "rank": [0] * 4,
        "event": ["page-faults"] * 4,
        "value": near([10, NAN, *counts[2:]]),
        "rate": near([10, NAN, 20, 5]),
        "unit": [""] * 4,
        "status": ["exact", "not-counted", "estimated", last],
        "coverage": [1, 0, 0.5, 1],
    }
    assert types(samples([], []).to_pandas(tidy=True)) == types(frame)


def test_an_unsupported_event_is_never_zero():
    data = with_unsupported_event()
    frame = data.to_pandas(tidy=True).set_index("event")
    assert frame.value.tolist() == near([data[-1][0], NAN])
    assert frame.status.tolist() == ["exact", "unsupported"]
    assert numpy.isnan(frame.rate["minor-faults"])


def test_a_launch_has_its_ranks_on_one_clock(tmp_path):
    for number in (0, 1):
        rank = Rank(number, 2, offset=number * 5 * MS, faults=100 + number, clock=1)
        rank.write(tmp_path / "a.loom", rows=1)
    recording = load(tmp_path / "a.loom")
    tidy, wide = recording.to_pandas(tidy=True), recording.to_pandas()
    assert tidy["rank"].tolist() == [0, 0, 1, 1]
    assert tidy.time.tolist() == near([0.01, 0.011, 0.015, 0.016])
    assert tidy.value.tolist() == wide["page-faults"].tolist() == [1, 100, 1, 101]
    assert wide.index.to_frame(index=False).equals(tidy[["rank", "time"]])
    own = recording.ranks[1].to_pandas(tidy=True)
    assert (own["rank"].tolist(), types(own)) == ([1, 1], types(tidy))


def test_regions_have_a_row_for_their_time_and_for_each_event():
    with regions(["page-faults"]) as r, region("outer"):
        with region("inner"):
            bytearray(1 << 20)
        region.begin("open")
        running = r.to_pandas(tidy=True).set_index(["region", "event"]).sort_index()
        region.end("open")
    frame = r.to_pandas(tidy=True)
    rows, outer = frame.set_index(["region", "event"]).sort_index().loc["outer"], r["outer"]
    assert rows.value.to_dict() == outer.totals | {"seconds": outer.seconds}
    assert rows.exclusive.to_dict() == outer.exclusive.totals | {"seconds": outer.exclusive.seconds}
    assert rows.unit.to_dict() == {"page-faults": "", "seconds": "s"}
    assert (rows.calls.tolist(), set(rows.status)) == ([1, 1], {"exact"})
    assert running.loc["open"].value.isna().all()
    assert set(running.loc["open"].status) == {"not-counted"}
    assert types(regions().to_pandas(tidy=True)) == types(frame)
    assert list(r.to_pandas(per_thread=True, tidy=True))[:4] == ["region", "rank", "pid", "tid"]


def test_calls_are_by_rank_and_keep_their_columns_when_there_are_none(tmp_path):
    write_ring(tmp_path / "ring.loom", 2, 3)
    calls = load(tmp_path / "ring.loom").calls
    frame = calls.to_pandas(tidy=True)
    exchange = frame[frame.function == "MPI_Sendrecv"]
    assert exchange[["rank", "calls"]].to_numpy().tolist() == [[0, 3], [1, 3]]
    assert exchange.value.tolist() == near([0.003, 0.006])
    assert frame.line.isna().all()
    none = load(write(tmp_path / "none.loom", [], regions=[Entry("a", 0, 1)])).calls
    assert types(none.to_pandas(tidy=True)) == types(frame)
    assert types(none.to_pandas())[1:] == types(calls.to_pandas())[1:]


def test_stacks_by_function_and_by_sample(tmp_path):
    leaf = Frame("leaf", file="app.c", line=7)
    write_rank(tmp_path / "a.loom", 0, 2, [Hit(1, ["main", leaf], 30), Hit(3, "main", 10)])
    write_rank(tmp_path / "a.loom", 1, 2, [Hit(2, ["main", leaf], 60, Task(200, 201))])
    stacks = load(tmp_path / "a.loom").stacks
    functions = stacks.to_pandas()
    assert functions.own.to_dict() == {"leaf": 0.9, "main": 0.1}
    assert functions.total_samples.tolist() == [2, 3]
    assert (functions.line["leaf"], functions.file["leaf"]) == (7, "app.c")
    assert functions.line["main"] is functions.file["main"] is pandas.NA
    assert stacks.to_pandas(per_rank=True).own["leaf"].to_dict() == {0: 0.75, 1: 1}
    assert stacks.to_pandas(per_thread=True).index.names == ["function", "rank", "pid", "tid"]
    each = stacks.to_pandas(tidy=True)
    assert each.to_dict("list") == {
        "time": near([0.001, 0.002, 0.003]),
        "rank": [0, 1, 0],
        "pid": [100, 200, 100],
        "tid": [100, 201, 100],
        "function": ["leaf", "leaf", "main"],
        "stack": [("main", "leaf"), ("main", "leaf"), ("main",)],
        "weight": [30, 60, 10],
    }
    none = stacks.select(begin=1)
    assert types(none.to_pandas()) == types(functions)
    assert types(none.to_pandas(tidy=True)) == types(each)
