"""Regions and functions stay in columns, however many there are."""

import random
import tracemalloc
from array import array
from itertools import pairwise

import numpy
import pytest
from builder.core import MS, Probe, column, flat_calls, probing, write_marks, write_rows
from streams import BEGIN, REGION_END

from profiler import _native, load
from profiler._probes.regions import RegionCounts

MANY = 20_000


@pytest.fixture
def made(monkeypatch):
    """Gains an item for each Region, Function or RegionCounts that is made."""
    rows, construct = [], RegionCounts.__init__

    def counted(self, *arguments):
        rows.append(self)
        construct(self, *arguments)

    monkeypatch.setattr(RegionCounts, "__init__", counted)
    return rows


def empty_recording(tmp_path, has_calls=False):
    return write_rows(tmp_path / "run.loom", [MS, 2 * MS], [1, 2], has_calls=has_calls)


def write_regions(folder, pid, event, counts):
    """Each name is entered once, for 1 ms, in which the event has that count."""
    probe, marks = Probe(probing(), pid=pid, event=column(event)), []
    for number, (name, count) in enumerate(counts.items()):
        head = 8 * probe.name(name)
        gains = (MS, MS, 0) if count is None else (MS, 0, count)  # Enabled, waiting, counted.
        marks += [
            (number * MS, head + BEGIN, 0, 0, 0),
            ((number + 1) * MS, head + REGION_END, *gains),
        ]
    probe.marks(marks, tid=pid, is_last=True)
    probe.write(folder)


def test_many_functions_take_little_memory_and_no_object_each(tmp_path, made):
    folder = empty_recording(tmp_path, has_calls=True)
    numbers = numpy.arange(MANY)
    calls = flat_calls(numbers * MANY * 2, numbers * MANY * 2 + numbers + 1, numbers)
    write_marks(folder, [f"app:f{number}" for number in numbers], [calls, calls])
    repr(load(folder).calls)  # Imports are not to be counted.

    tracemalloc.start()
    try:
        functions = load(folder).calls
        text = repr(functions)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert text.splitlines()[1].split() == [
        *("2", "0.000040", "0.000040", f"app:f{MANY - 1}", "app.py:1")
    ]
    assert f"... and {MANY - 25:,} more functions" in text
    assert peak < 2 * MANY * 400
    functions.to_csv(tmp_path / "calls.csv")
    assert len(functions.to_pandas(per_thread=True)) == 2 * MANY
    assert made == []
    assert functions["app:f7"] is functions["app:f7"]
    assert (functions["app:f7"].seconds, len(made)) == (16e-9, 1)


def test_the_one_region_of_many_that_was_not_counted_is_explained(tmp_path, made):
    folder = empty_recording(tmp_path)
    write_regions(folder, 100, "faults", {f"r{n}": None if n == 30 else 1 + n for n in range(50)})
    text = " ".join(repr(load(folder).regions).split())
    assert "r29 1 0.001000 30 r30 1 0.001000 not-counted r31 1 0.001000 32" in text
    assert "faults: its group had no turn on the PMU" in text
    assert len(made) < 10


def test_the_events_of_different_processes_are_matched_by_name(tmp_path):
    folder = empty_recording(tmp_path)
    write_regions(folder, 100, "faults", {"both": 5, "first": 3})
    write_regions(folder, 101, "switches", {"both": 700})
    regions = load(folder).regions
    both = regions["both"]
    assert {pid: part.totals for pid, part in both.per_process.items()} == {
        100: {"faults": 5},
        101: {"switches": 700},
    }
    assert both.totals == {"faults": 10, "switches": 1400}
    assert both.status == {"faults": "estimated", "switches": "estimated"}
    assert both.coverage == {"faults": 0.5, "switches": 0.5}
    assert regions["first"].totals == {"faults": 3}
    assert regions.to_pandas().loc["first", "switches.status"] == "not-counted"


@pytest.mark.parametrize("rows", [0, 1, 2, 500])
def test_groups_come_in_the_order_of_their_first_rows(rows):
    chance = random.Random(rows)
    names = [chance.choice(["a", "b", None, str(row)]) for row in range(rows)]
    tids = array("Q", [chance.randrange(4) for _ in range(rows)])
    nested = {}
    for row in range(rows):
        nested.setdefault(names[row], {}).setdefault(tids[row], []).append(row)
    expected = [group for by_tid in nested.values() for group in by_tid.values()]

    groups = array("Q", range(rows)), array("Q", [0, rows])
    members, starts = _native.groups_split(*_native.groups_split(*groups, names), tids)
    assert [members[a:b].tolist() for a, b in pairwise(starts)] == expected
    sums = _native.groups_sum(members, starts, array("Q", range(rows)))
    assert sums.tolist() == [sum(group) for group in expected]


@pytest.mark.parametrize(
    ("members", "starts"), [([2], [0, 1]), ([0], [0, 2]), ([0], [0, 2, 1]), ([], [])]
)
def test_groups_that_do_not_fit_are_refused(members, starts):
    with pytest.raises(ValueError, match="do not fit"):
        _native.groups_sum(array("Q", members), array("Q", starts), array("Q", [1, 2]))
