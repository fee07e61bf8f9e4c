"""Perfetto traces, as its protobuf classes read them."""

import signal
from collections import Counter

import exported
import pytest
from export_readers import Trace
from exported import FIB_CALLS, app, run
from helpers import HAS_PMU, perfloom, require_event
from region_helpers import WRITES

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_calls_are_slices_on_their_threads_tracks():
    run(exported.FAMILY)
    trace, fib = Trace(), load("run.loom").calls["__main__:fib"]
    slices = [piece for piece in trace.slices if piece["name"] == "__main__:fib"]
    threads = Counter(piece["track"].thread.tid for piece in slices)
    assert threads == {tid: own.calls for tid, own in fib.per_thread.items()}
    assert sorted(threads.values()) == [FIB_CALLS[5], FIB_CALLS[10], FIB_CALLS[15]]
    processes = {trace.tracks[piece["track"].parent_uuid].process.pid for piece in slices}
    assert processes == {piece["track"].thread.pid for piece in slices} == set(fib.per_process)
    assert (slices[0]["source"].file_name, slices[0]["source"].line_number) == (fib.file, 5)
    names = sorted(entry.name for entry in trace.names.values())
    assert names == ["__main__:fib", "__main__:leaf", "__main__:main", "solve"]


def test_parameters_and_switches_are_instants():
    run(exported.PARAMETERS)
    assert Trace().instants == [
        ("size", -(2**63)),
        ("size", 2**64 - 1),
        ("mode", r"a\x00b" + "x" * 200),
        ("recording off",),
        ("recording on",),
    ]


def test_a_threads_readings_are_a_counter_under_it():
    require_event(WRITES)
    run(exported.COUNTED)
    trace = Trace()
    (((_, parent), points),) = trace.counts.items()
    assert parent == trace.slices[0]["track"].uuid
    assert [count - points[0][1] for _, count in points] == [0, 4, 7, 7, 10, 16]


def test_the_samplers_rows_are_counters_on_the_same_clock():
    events = "page-faults" if HAS_PMU else "page-faults,cycles"
    command = app("with region('a'): fib(15)")
    assert perfloom("record", "-e", events, "-I", "2ms", "--", *command).returncode == 0
    trace, recording = Trace(), load("run.loom")
    assert {name for name, _ in trace.counts} == {"page-faults"}
    (span,), (piece,) = recording.regions.spans(), trace.slices
    origin = piece["begin"] - round(span.begin * 1e9)
    rows = zip(recording.samples.times, recording.samples, strict=True)
    assert trace.counts["page-faults", 0] == [(origin + round(t * 1e9), row[0]) for t, row in rows]


def test_odd_names_stay_text():
    run(exported.ODD_NAMES)
    assert {piece["name"] for piece in Trace().slices} == exported.ESCAPED_NAMES
    run(exported.ODD_BYTES)
    assert Trace().slices[0]["source"].file_name == exported.ESCAPED_FILE


def test_an_empty_trace_can_be_read():
    run(exported.EMPTY)
    assert Trace().slices == []


def test_a_killed_process_ends_all_its_slices():
    run(exported.KILLED, -signal.SIGKILL)
    assert len(Trace(is_whole=False).slices) == 1 + FIB_CALLS[10]
