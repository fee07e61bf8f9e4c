"""Recordings that were cut short, damaged, or written by another version."""

import json
import os
import struct
from itertools import islice

import pytest
import streams
from helpers import perfloom, unwrapped
from streams import END, FAILURE, FINAL_ROW, HEAD, PREAMBLE, ROWS, RUN, frame, parts, records

from profiler import ProfilerWarning, RecordingError, load, profiler


@pytest.fixture(scope="module")
def original(tmp_path_factory, workload):
    """The bytes of a short stream with several records of rows, and its rows."""
    path = tmp_path_factory.mktemp("original") / "run.loom"
    perf = profiler(workload("pages", 100, "await", path / "never"), ["page-faults"])
    with perf.stream(0.02, output=path) as stream:
        while not streams.has_rows(path, 3):
            next(stream)
    return parts(path)[0].read_bytes(), timed_rows(load(path))


@pytest.fixture
def stored(tmp_path):
    def store(stream):
        folder = tmp_path / "run.loom"
        folder.mkdir(exist_ok=True)
        with open(os.open(folder / "samples-000000.stream", os.O_RDWR | os.O_CREAT), "wb") as file:
            file.write(stream)
            file.truncate()
        return folder

    return store


def timed_rows(recording):
    return list(zip(recording.samples.times, recording.samples, strict=True))


def rows_before(stream, offset):
    """A row of one event has five numbers, and the last byte of each is below 128."""
    payloads = (
        stream[start + HEAD : end]
        for kind, start, end in records(stream[:offset])
        if kind in (ROWS, FINAL_ROW)
    )
    return sum(byte < 128 for payload in payloads for byte in payload) // 5


def load_damaged(path):
    with pytest.warns(ProfilerWarning, match="is not whole"):
        recording = load(path)
    assert not recording.complete
    return recording


def test_a_cut_at_any_byte_gives_the_whole_records(original, stored):
    stream, rows = original
    assert rows_before(stream, len(stream)) == len(rows) > 3
    for size in range(len(stream) + 1):
        recording = load(stored(stream[:size]))
        assert timed_rows(recording) == rows[: rows_before(stream, size)], size
        assert recording.complete == (size == len(stream))
        assert str(recording.path) in repr(recording)
        if not recording.samples:
            assert set(recording.totals.values()) <= {None}


def test_a_flipped_bit_is_reported_and_costs_only_its_record(original, stored):
    stream, rows = original
    for kind, start, end in records(stream):
        others = rows[: rows_before(stream, start)] + rows[rows_before(stream, end) :]
        for offset in range(start, end):
            damaged = bytearray(stream)
            damaged[offset] ^= 1 << offset % 8
            recording = load_damaged(stored(damaged))
            assert f"at byte {start} is damaged" in recording.problems[0]
            assert timed_rows(recording) == ([] if kind == RUN else others), (kind, offset)


def test_damage_that_looks_like_a_long_record_hides_nothing(original, stored):
    stream, rows = original
    start = next(start for kind, start, _ in records(stream) if kind == ROWS)
    noise = b"\xff" * 5 + streams.head(ROWS, 1 << 20)
    assert timed_rows(load_damaged(stored(stream[:start] + noise + stream[start:]))) == rows


def test_unknown_records_are_skipped(original, stored):
    stream, rows = original
    pieces = (frame(999, b"news") + stream[start:end] for _, start, end in records(stream))
    recording = load(stored(stream[:PREAMBLE] + b"".join(pieces) + frame(65535, b"")))
    assert recording.complete
    assert timed_rows(recording) == rows


def test_a_newer_version_is_refused(original, stored):
    path = stored(b"PERFLOOM" + struct.pack("<I", 2) + original[0][PREAMBLE:])
    with pytest.raises(RecordingError, match=r"version 2.*pip install --upgrade"):
        load(path)
    result = perfloom("report", path)
    assert result.returncode != 0
    assert "version 2" in unwrapped(result.stderr)


def test_what_is_no_recording_is_refused(stored, tmp_path):
    (tmp_path / "file").write_text("text")
    for path, message in [
        (stored(b"something else"), "not a perfloom stream"),
        (tmp_path, "is not a recording"),
        (tmp_path / "file", "is not a recording"),
        (tmp_path / "absent", "No such file"),
    ]:
        with pytest.raises(RecordingError, match=message):
            load(path)


def test_saving_keeps_every_problem(original, stored, tmp_path):
    stream, rows = original
    start = next(start for kind, start, _ in records(stream) if kind == END)
    failure = frame(FAILURE, b"\x10\x05\x1a\x06broken")
    damaged = load_damaged(stored(stream[:PREAMBLE] + b"?" + stream[PREAMBLE:start] + failure))
    again = load_damaged(damaged.samples.save(tmp_path / "again"))
    assert len(again.problems) == len(damaged.problems) == 2
    assert again.problems[1].endswith("broken")
    assert timed_rows(again) == rows


@pytest.mark.parametrize("record", range(4))
def test_the_commands_tell_of_damage(original, stored, record):
    damaged = bytearray(original[0])
    damaged[records(damaged)[record][2] - 1] ^= 1
    path = stored(damaged)
    report, export = perfloom("report", path), perfloom("export", path, "-f", "json")
    assert (report.returncode, export.returncode) == (0, 0), report.stderr + export.stderr
    assert "is damaged" in unwrapped(report.stdout)
    assert "incomplete" in export.stderr
    assert "is damaged" in json.loads(export.stdout)["problems"][0]


def test_the_commands_open_an_empty_stream(stored):
    path = stored(b"")
    assert "0 rows, incomplete" in perfloom("report", path).stdout
    assert json.loads(perfloom("export", path, "-f", "json").stdout)["rows"] == []


def test_a_missing_or_cut_part_is_reported(workload, tmp_path):
    path = tmp_path / "run.loom"
    perf = profiler(workload("await", tmp_path / "never"), ["page-faults"])
    with perf.stream(0.0001, output=path, rotate=4096) as stream:
        while len(parts(path)) < 4:
            list(islice(stream, 100))
    whole = load(path)
    first, second, *_ = parts(path)
    first.write_bytes(first.read_bytes()[:-1])
    second.unlink()
    recording = load_damaged(path)
    assert "middle of a record" in recording.problems[0]
    assert "part before it is missing" in recording.problems[1]
    assert recording.totals == whole.totals
    assert recording.missed - whole.missed == len(whole.samples) - len(recording.samples) > 0
