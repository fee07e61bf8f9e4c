"""Traced calls as weighted paths: --callers, --by, folded and pprof."""

import re
from collections import Counter

import numpy
import pytest
from builder.core import (
    MS,
    PID,
    Probe,
    column,
    flat_calls,
    probing,
    write_marks,
    write_rows,
    write_sampler,
)
from call_helpers import record
from exported import peak_of_export
from exported_stacks import RUN, Pprof, folded, go_pprof, needs_go
from native_helpers import compiled
from streams import BEGIN, CALL, PYTHON_FUNCTION, REGION_END, RETURN

pytestmark = pytest.mark.usefixtures("in_tmp_path")

#: Each is the millisecond, and what happens then. The region "load" overlaps the first fib.
THREADS = {
    PID: "0 main, 10 +load, 10 parse, 15 leaf, 20 ., 30 ., 40 fib, 45 -load, 50 fib, 55 fib, 60 ., "
    "70 ., 80 ., 90 leaf, 92 ., 100 .",
    PID + 1: "20 worker, 30 leaf, 50 ., 60 .",
}
PATHS = {
    "main": 38,
    "main;fib": 20,
    "main;fib;fib": 15,
    "main;fib;fib;fib": 5,
    "main;leaf": 2,
    "main;parse": 15,
    "main;parse;leaf": 5,
    "worker": 20,
    "worker;leaf": 20,
}


def write_known():
    settings = probing(calls=True)
    write_sampler(RUN, column("events"), [[0, 100 * MS, 100 * MS, 0, 1]], probes=settings)
    probe = Probe(settings)

    def head(word):
        if word == ".":
            return RETURN
        if word[0] in "+-":
            return 8 * probe.name(word[1:]) + (BEGIN if word[0] == "+" else REGION_END)
        return 8 * probe.name(word, "/src/app.py", len(word), PYTHON_FUNCTION) + CALL

    for lane, (tid, story) in enumerate(THREADS.items()):
        marks = [(int(ms) * MS, head(word)) for ms, word in map(str.split, story.split(", "))]
        probe.marks(marks, lane=lane, tid=tid, is_last=True)
    probe.write(RUN)


def without_process(weights):
    found = Counter()
    for path, weight in weights.items():
        found[path.partition(";")[2]] += weight
    return found


def test_folded_has_each_path_with_its_own_nanoseconds():
    write_known()
    assert without_process(folded()) == {path: ms * MS for path, ms in PATHS.items()}
    assert folded(per_thread=True)["[unknown];[unknown]-101;worker;leaf"] == 20 * MS


@needs_go
def test_pprof_has_calls_and_wall_time():
    write_known()
    profile = Pprof()
    assert profile.types == ["calls/count", "wall/nanoseconds"]
    assert profile.weights() == {path: ms * MS for path, ms in PATHS.items()}
    assert profile.weights("tid")["101", "worker;leaf"] == 20 * MS
    assert re.search(r"^ +40ms 28.57% \S+ +40ms 28.57%  fib$", go_pprof("-top"), re.M)
    assert re.search(r"^ +3 33.33% .* leaf$", go_pprof("-top", "-sample_index=calls"), re.M)


@needs_go
def test_native_calls_are_in_their_program():
    code = "void leaf(void) {}\nint main(void) { for (int i = 0; i < 7; i++) leaf(); }"
    compiled(code)
    record(["./app"])
    calls = {tuple(lines[0][0] for _, lines in at): n for n, _, at, _ in Pprof().samples}
    assert calls == {("main",): 1, ("leaf", "main"): 7}
    assert go_pprof("-top").startswith("File: app\nType: wall\n")


def test_memory_follows_the_paths_and_not_the_calls():
    peaks = []
    for count in 1000, 2_000_000:
        write_rows(RUN, [10 * count], [1], has_calls=True)
        begins = 10 * numpy.arange(count)
        write_marks(RUN, ["a", "b"], [flat_calls(begins, begins + 4, begins // 10 % 2)])
        peaks.append(peak_of_export("folded", "run.folded"))
        assert without_process(folded()) == {"a": 2 * count, "b": 2 * count}
    assert peaks[1] < 1.2 * peaks[0]
