"""What the first release wrote still opens, also with what a later one may add, or with nonsense.

tests/recordings/programs has what was recorded.
"""

import re
import struct
import warnings
from pathlib import Path

import kept
import pytest
from helpers import CHECKOUT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kept import FIRST
from streams import END, FAILURE, HEADER, MARKS, NAME, PREAMBLE, RUN, STACK_NAMES, Cursor, varints

from profiler import ProfilerWarning, load, load_repeats
from profiler._cli.main import main

RECORD = CHECKOUT / "workload" / "record"
SECOND = FIRST.with_name("second")
FAULTS = "page-faults"
TABLES = ["csv", "json", "hdf5"]
TIMELINES = ["otf2", "perfetto"]
TREES = ["cubex", "pstats"]
FORMATS = {
    "attached": TABLES + TIMELINES,
    "clocks": TIMELINES,
    "folded": TABLES + TREES,
    "killed": TABLES + TIMELINES + TREES,
    "noted": TABLES + TIMELINES + TREES,
    "plain": TABLES + TIMELINES + TREES + ["folded", "pprof"],
    "ranks": TABLES + TIMELINES + TREES,
    "repeats": TABLES + TIMELINES + TREES,
    "rotated": TABLES + TIMELINES + TREES,
    "saved": TABLES + TIMELINES + ["folded", "pprof"],
}

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def figures(table):
    return {name: (each.calls, each.totals.get(FAULTS)) for name, each in table.items()}


def regions_of_app(pages):
    return {"solve": (1, pages), "step": (10, pages), "rest": (1, 0)}


def numbers_in(header, enum):
    """What the source defines."""
    body = re.search(rf"enum {enum} {{(.*?)}};", (RECORD / header).read_text(), re.DOTALL)[1]
    found = [-1]
    for given_number in re.findall(r"^ +LOOM_\w+(?: = (\d+))?,", body, re.MULTILINE):
        found.append(int(given_number) if given_number else found[-1] + 1)
    return set(found[1:])


def marks_in(stream):
    """The kind of each, where a note has 8 more than its type; and the bytes of a note."""
    found = {}
    for kind, payload in kept.contents(stream):
        if kind == RUN:
            kept.edit_fields(
                payload, kept.SHAPES[RUN], lambda *message: found.update([message]), ()
            )
            groups = [size for tag, size in found[()] if tag == 5]
            width = sum(2 + group[1] for group in groups)
            calls_have_readings = dict(found.get((12, 6), ())).get(4)
        rest = Cursor(payload[16:] if kind == MARKS else b"")
        while rest:
            head, _ = rest.number(), rest.number()
            if head & 7 == 4 and head >> 3:
                note, value = 8 + (head >> 3 & 7), rest.number()
                yield note, rest.text(value if note in (8, 13, 15) else 0)
                continue
            for _ in range(width if head & 7 <= 4 or calls_have_readings else 0):
                rest.number()
            yield head & 7, b""


def test_every_kind_that_the_source_defines_is_kept():
    streams = list(FIRST.parent.rglob("*.stream"))
    kinds = {kind for stream in streams for kind, _ in kept.contents(stream)}
    assert kinds == numbers_in("records.h", "loom_record_kind")
    marks = [mark for stream in streams for mark in marks_in(stream)]
    assert {kind for kind, _ in marks} == numbers_in("marks.h", "loom_mark")
    messages = {note[0] for kind, note in marks if kind == 15}
    assert messages | {len(messages)} == numbers_in("message.h", "loom_message_kind")


@pytest.mark.parametrize("name", ["plain", "saved"])
def test_rows_and_stacks(name):
    found = load(FIRST / f"{name}.loom")
    assert (found.complete, found.returncode, found.command) == (True, 0, ["./app", "1000"])
    assert (found.host, found.kernel, found.pid) == ("localhost", "6.1.0", 2188)
    assert found.start_time == pytest.approx(1798226168.813378, abs=1e-5)
    assert (found.sample_period, found.seconds, found.missed) == (0.01, 0.238118804, 5)
    assert found.totals == {
        FAULTS: 1418,
        "task-clock": 11082835,
        "minor-faults:u": 1414,
        "cstate_pkg/c99-residency/": None,
    }
    assert list(found.status.values()) == ["exact", "exact", "exact", "unsupported"]
    rows = found.samples
    assert (len(rows), rows.times[0], rows[0]) == (19, 0.018349798, [501, 3385527, 497, None])
    stacks, touch = found.stacks, found.stacks["touch"]
    assert (stacks.event, stacks.samples, stacks.weight) == ("page-faults:u", 27, 1350)
    assert (touch.module, touch.file, touch.line) == ("/srv/app", "/srv/app.c", 11)
    (path, weight), *_ = stacks.paths().items()
    assert (path[-3:], weight) == (("__libc_start_call_main", "main", "touch"), 1000)


def test_regions_and_calls():
    found = load(FIRST / "plain.loom")
    assert figures(found.regions) == regions_of_app(1000)
    assert figures(found.calls) == {"main": (1, 1002), "touch": (10, 1000), "rest": (1, 0)}


@pytest.mark.parametrize(("name", "times"), [("noted", 1), ("folded", 3000)])
def test_calls_of_python(name, times):
    found = load(FIRST / f"{name}.loom")
    assert found.complete
    assert figures(found.regions) == {"user:solve": (times, 0)}
    assert figures(found.calls) == {"__main__:<module>": (1, 3), "__main__:fib": (15 * times, 0)}


def test_threads():
    found = load(FIRST / "attached.loom")
    assert (found.complete, found.returncode, found.command) == (True, None, ["sleep", "60"])
    assert (found.thread_names, found.per_thread) == ({2492: "sleep"}, {2492: {FAULTS: 0}})


def test_a_failure_and_a_tail():
    with pytest.warns(ProfilerWarning, match="Process 2287: .* out of file descriptors"):
        found = load(FIRST / "killed.loom")
    assert (found.complete, found.returncode, found.totals) == (False, -9, {FAULTS: 511})
    assert figures(found.regions) == regions_of_app(100) | {"rest": (1, None)}


def test_losses_a_killed_child_and_the_tracers_cost():
    with pytest.warns(ProfilerWarning, match=r"\(sleep\): It was still running in the background"):
        found = load(SECOND / "gaps.loom")
    assert (found.complete, found.returncode, len(found.problems)) == (False, 0, 1)
    assert figures(found.regions) == regions_of_app(100)
    assert {name: (each.calls, each.unfinished) for name, each in found.calls.items()} == {
        "main": (1, 1),
        "touch": (10, 0),
        "rest": (1, 0),
    }


def test_rotation():
    found = load(FIRST / "rotated.loom")
    assert (found.complete, found.rotated, found.totals) == (True, True, {FAULTS: 3410})
    assert (len(found.samples), found.missed) == (553, 1841)
    assert "but missed ticks do not" in " ".join(str(found).split())
    assert figures(found.regions) == regions_of_app(3000)


def test_ranks():
    found = load(FIRST / "ranks.loom")
    assert found.complete
    assert [rank.totals[FAULTS] for rank in found.ranks.values()] == [2255, 2258]
    messages = sorted((m.sender, m.receiver, m.tag, m.bytes) for m in found.mpi.messages())
    assert messages == [(0, 1, 7, 12), (1, 0, 7, 16)]
    reduction = found.mpi.calls["MPI_Iallreduce"]
    assert (reduction.calls, reduction.bytes_sent, reduction.bytes_received) == (2, 16, 16)


def test_bytes_of_a_window():
    found = load(SECOND / "window.loom")
    put = found.mpi.calls["MPI_Put"]
    assert (found.complete, put.calls, put.bytes_sent, put.bytes_received) == (True, 2, 24, 0)


def test_ranks_whose_clocks_are_1000_seconds_apart():
    found = load(FIRST / "clocks.loom")
    times = [time for message in found.mpi.messages() for time in (message.sent, message.received)]
    assert (found.complete, len(times)) == (True, 4)
    assert 0 < min(times) < max(times) < 10


def test_repeats():
    runs = load_repeats(FIRST / "repeats.loom").runs
    assert [(run.complete, run.totals[FAULTS]) for run in runs] == [(True, 510), (True, 511)]
    assert [figures(run.regions) for run in runs] == [regions_of_app(100)] * 2


def outputs(path, formats):
    """The exit status of the report and of each export, whose files go to the working folder."""
    path, run = str(path), ["--run", "1"] * (path.stem == "repeats")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProfilerWarning)
        statuses = {"report": main(["report", path])}
        statuses["html"] = main(["report", path, *run, "--html", "out.html"])
        for name in formats:
            statuses[name] = main(["export", path, *run, "-f", name, "-o", f"out.{name}"])
    return statuses


def grow(kind, payload):
    """With a record, fields, a flag and a note that no release has."""
    if kind in kept.SHAPES:
        news = [(1000, 2**64 - 1), (1001, b"\xffnews")]
        payload = kept.edit_fields(payload, kept.SHAPES[kind], lambda _, f: f.extend(news), ())
    elif kind == MARKS:
        lane, tid, sequence, flags = struct.unpack_from("<4I", payload)
        note = varints(77 << 6 | 4, 0, 3) + b"new"
        payload = (
            struct.pack("<4I", lane, tid, sequence, flags | 1 << 20) + note + payload[16:] + note
        )
    return [(kind, payload), (20, b"\xffnews"), (65535, b"")]


@pytest.mark.parametrize("name", kept.NAMES)
def test_every_output_is_made_and_is_the_same_with_additions(name, capfd):
    def made(path):
        assert set(outputs(path, FORMATS[name]).values()) == {0}, capfd.readouterr()
        files = {each: Path(f"out.{each}") for each in FORMATS[name]}
        assert all(file.exists() for file in files.values())
        # The others have the time at which they were written.
        steady = {"csv", "json", "perfetto", "folded", "pstats"} & set(files)
        return capfd.readouterr(), {each: files[each].read_bytes() for each in steady}

    before = made(kept.copy(name, "."))
    path = kept.copy(name, ".", grow)
    for folder in [path, *(inner for inner in path.rglob("*") if inner.is_dir())]:
        (folder / "news.stream").write_bytes(b"PERFLOOM\xff")
        (folder / "news").mkdir()
    assert made(path) == before


@pytest.mark.parametrize("name", ["plain", "ranks", "killed"])
def test_numbers_of_a_later_release_keep_the_figures(name, capfd):
    enums = {
        (RUN, 13): [1],
        (END,): [2, 8],
        (FAILURE,): [1],
        (NAME,): [5] * (name != "ranks"),
        (STACK_NAMES, 3): [3],
    }

    def edit(path, fields):
        fields += [(tag, 99) for tag in enums.get(path, ()) if fields]
        if path == (RUN, 4):
            fields.append((8, dict(fields).get(8, 0) | 1 << 20))

    def all_figures(path):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ProfilerWarning)
            found = load(path)
        paths = found.stacks and found.stacks.paths()
        return found.totals, figures(found.regions), figures(found.calls), paths

    path = kept.copy_with_fields(name, ".", edit)
    assert all_figures(path) == all_figures(FIRST / path.name)
    assert set(outputs(path, FORMATS[name]).values()) == {0}, capfd.readouterr()


def test_a_probe_of_a_newer_version_is_not_misread():
    (stream,) = kept.copy("plain", ".").glob("probe-*")
    stream.write_bytes(b"PERFLOOM" + struct.pack("<I", 2) + stream.read_bytes()[PREAMBLE:])
    with pytest.warns(ProfilerWarning, match="version 2.*pip install --upgrade"):
        found = load("plain")
    assert (dict(found.regions), found.complete, found.totals[FAULTS]) == ({}, False, 1418)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.sampled_from(["plain", "saved", "ranks", "attached"]), st.randoms(use_true_random=True))
def test_nonsense_in_whole_records_gives_an_output_or_our_error(name, random):
    def edit(path, fields):
        for index, (tag, value) in reversed(list(enumerate(fields))):
            if random.random() < 0.04:
                numbers = [1, 2, 99, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
                if (*path, tag) == (HEADER, 9):
                    del numbers[3:]  # To name millions of absent ranks takes a minute.
                others = numbers if isinstance(value, int) else [b"", b"\xff\n"]
                fields[index : index + 1] = random.choice([[], [(tag, random.choice(others))]])

    path = kept.copy_with_fields(name, ".", edit)
    assert set(outputs(path, random.sample(FORMATS[name], 3)).values()) <= {0, 125}
