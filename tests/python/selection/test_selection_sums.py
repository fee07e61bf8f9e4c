"""What a selection leaves of calls, regions and rows, with marks that the test chooses."""

import itertools
import random

import numpy
import pytest
from builder.core import MS, PID, write_marks, write_rows
from streams import BEGIN, CALL, REGION_END, RETURN

from profiler import load
from profiler._recordings.part import select

NAMES = ["main", "work", "leaf", "setup", "solve"]
MAIN, WORK, LEAF, SETUP, SOLVE = range(5)


def recording_of(folder, *threads):
    """Each mark is its time in ms, its kind and its name. A row each ms has counted 7 more."""
    times = numpy.arange(1, 101) * MS
    write_rows(folder, times, 7 * times // MS, has_calls=True)
    marks = [[(round(ms * MS), kind, name) for ms, kind, name in own] for own in threads]
    return load(write_marks(folder, NAMES, marks), reset_on_sample=True)


def figures(table):
    """The calls, and the total and own time in ms."""
    return {
        name: (f.calls, round(f.seconds * 1e3, 6), round(f.exclusive.seconds * 1e3, 6))
        for name, f in table.items()
    }


@pytest.fixture
def phases(tmp_path):
    first = [
        (10, CALL, MAIN),
        *[(20, BEGIN, SETUP), (22, CALL, LEAF), (28, RETURN, 0), (30, REGION_END, SETUP)],
        *[(40, BEGIN, SOLVE), (45, CALL, WORK), (55, RETURN, 0), (60, REGION_END, SOLVE)],
        *[(70, BEGIN, SOLVE), (80, REGION_END, SOLVE)],
        (90, RETURN, 0),
    ]
    return recording_of(tmp_path / "run.loom", first, [(5, CALL, LEAF), (75, RETURN, 0)])


def test_a_call_is_clipped_and_counts_where_it_begins(phases):
    part = select(phases, begin=0.025, end=0.050)
    assert figures(part.calls) == {"main": (0, 25, 17), "work": (1, 5, 5), "leaf": (0, 28, 28)}
    assert figures(part.regions) == {"setup": (0, 5, 5), "solve": (1, 10, 10)}
    assert [span[:3] for span in part.regions.spans()] == [
        ("setup", 0.025, 0.030),
        ("solve", 0.040, 0.050),
    ]
    assert not any(f.unfinished for f in [*part.calls.values(), *part.regions.values()])


def test_a_region_selects_the_time_of_its_whole_process(phases):
    part = select(phases, region="solve")
    assert figures(part.calls) == {"main": (0, 30, 20), "work": (1, 10, 10), "leaf": (0, 25, 25)}
    assert figures(part.regions) == {"solve": (2, 30, 30)}
    part = select(phases, region="solve", thread=PID + 1, begin=0.050)
    assert figures(part.calls) == {"leaf": (0, 15, 15)}
    assert not part.regions


def test_the_totals_are_those_of_the_rows_in_the_span(phases):
    part = select(phases, begin=0.0255, end=0.050)
    assert list(part.samples.times) == [ms / 1000 for ms in range(26, 50)]
    assert part.totals == {"events": 24 * 7}
    assert part.status == {"events": "exact"}
    assert part.seconds == 0.024
    between = select(phases, begin=0.0251, end=0.0259)
    assert between.totals == {"events": None}
    assert between.reasons == {"events": "no row is selected."}


def random_marks(generator):
    """Calls nest and recurse. Regions overlap them, and each other."""
    marks, depth, regions = [], 0, []
    for ms in sorted(generator.randrange(1, 900) / 10 for _ in range(300)):
        kind = generator.choice([CALL, RETURN, BEGIN, REGION_END])
        if kind == CALL:
            marks.append((ms, CALL, generator.choice([MAIN, WORK, LEAF])))
            depth += 1
        elif kind == BEGIN:
            regions.append(generator.choice([SETUP, SOLVE]))
            marks.append((ms, BEGIN, regions[-1]))
        elif kind == RETURN and depth:
            marks.append((ms, RETURN, 0))
            depth -= 1
        elif kind == REGION_END and regions:
            marks.append((ms, REGION_END, regions.pop(generator.randrange(len(regions)))))
    return marks + [(95, RETURN, 0)] * depth + [(96, REGION_END, name) for name in regions]


@pytest.mark.parametrize("seed", range(20))
def test_spans_that_partition_a_run_add_up_to_it(tmp_path, seed):
    generator = random.Random(seed)
    threads = [random_marks(generator) for _ in range(2)]
    recording = recording_of(tmp_path / "run.loom", *threads)
    # Some bounds fall on marks and rows, and some between.
    cuts = [generator.choice(threads[0])[0], generator.randrange(100), generator.uniform(0, 100)]
    spans = list(itertools.pairwise([None, *sorted(ms / 1000 for ms in cuts), None]))
    for region in None, "solve":
        whole = select(recording, region=region) if region else recording
        parts = [select(recording, region=region, begin=begin, end=end) for begin, end in spans]
        for kind in "calls", "regions":
            each = [figures(getattr(part, kind)) for part in parts]
            for name, expected in figures(getattr(whole, kind)).items():
                found = numpy.sum([own.get(name, (0, 0, 0)) for own in each], axis=0)
                assert tuple(found) == pytest.approx(expected, abs=1e-7)
    parts = [select(recording, begin=begin, end=end) for begin, end in spans]
    assert sum(part.totals["events"] or 0 for part in parts) == recording.totals["events"]
    assert [row for part in parts for row in part.samples] == list(recording.samples)
    assert sum(part.seconds for part in parts) == pytest.approx(recording.seconds)
    assert sum(part.missed for part in parts) == recording.missed
