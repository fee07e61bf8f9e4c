"""Streams and tails of regions that are cut, damaged or gone."""

import random
import shutil
import struct
import warnings
from pathlib import Path

import pytest
from helpers import perfloom, wait_for
from region_helpers import FAULTS, calls, record
from streams import HEAD, PREAMBLE, frame, records

from profiler import ProfilerWarning, load, profiler

STEPS = 20_000
SLOT = 32768


@pytest.fixture(scope="module")
def originals(marked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    record(marked("repeat", STEPS), "-o", "clean", cwd=folder)
    # As a recorder leaves it that is killed with its program.
    with profiler(marked("endless", STEPS), [FAULTS], cwd=folder).stream(output=folder / "live"):
        steps = folder / "steps"
        wait_for(lambda: steps.exists() and steps.read_bytes() == struct.pack("l", STEPS), "steps")
        shutil.copytree(folder / "live.loom", folder / "killed.loom")
    record(marked("repeat", STEPS), "-o", "rotated", "--rotate", "4096", cwd=folder)
    return folder


@pytest.fixture
def files(originals, in_tmp_path):
    """files("clean") copies that recording to run.loom, and returns the probe's files."""

    def copy(name):
        shutil.copytree(originals / f"{name}.loom", "run.loom")
        return sorted(Path("run.loom").glob("probe-*"))

    return copy


def salvage():
    """The calls that are left, and the problems, which must also have been warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ProfilerWarning)
        recording = load("run")
    found = recording.regions
    assert bool(caught) == bool(found.problems)
    assert not (found.problems and recording.complete)
    assert str(found)
    return calls(found).get("step", 0), " ".join(found.problems)


def marks(stream):
    return [(kind, start, end) for kind, start, end in records(stream) if end - start > 10_000]


def test_a_stream_that_is_cut_anywhere_keeps_what_came_before(files):
    (path,) = files("clean")
    whole, counts = path.read_bytes(), []
    cuts = {0, 5, PREAMBLE} | {at for _, s, e in records(whole) for at in (s, s + 5, e - 1)}
    for cut in sorted(cuts):
        path.write_bytes(whole[:cut])
        count, problems = salvage()
        assert "cut short" in problems
        counts.append(count)
    assert (counts[0], counts[-1], counts == sorted(counts)) == (0, STEPS, True)


@pytest.mark.parametrize("name", ["clean", "killed"])
def test_a_damaged_byte_costs_one_record_at_most_and_is_reported(files, name):
    path = files(name)[0]
    whole = path.read_bytes()
    for _, start, end in marks(whole):
        for at in (start, start + 4, start + HEAD, end - 1):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :])
            count, problems = salvage()
            assert problems
            assert STEPS - SLOT // 8 <= count < STEPS


def test_a_damaged_name_or_description_is_reported(files):
    (path,) = files("clean")
    whole = path.read_bytes()
    for _, _, end in records(whole)[:3]:
        path.write_bytes(whole[: end - 1] + bytes([whole[end - 1] ^ 1]) + whole[end:])
        assert salvage()[1]
    with pytest.warns(ProfilerWarning):
        assert calls(load("run").regions) == {"(lost)": STEPS}


def test_marks_that_are_in_the_stream_and_in_the_tail_count_once(files):
    path, tail = files("killed")
    whole, slot = path.read_bytes(), tail.read_bytes()
    (size,) = struct.unpack_from("<I", slot, 12)
    written = frame(marks(whole)[0][0], slot[16 : 16 + size])
    for cut in (5, len(written) // 2, len(written)):
        path.write_bytes(whole + written[:cut])
        assert salvage() == (STEPS, "")


@pytest.mark.parametrize("size", [None, 0, 100, SLOT - 1])
def test_a_tail_that_is_cut_or_gone_is_reported(files, size):
    _, tail = files("killed")
    if size is None:
        tail.unlink()
    else:
        tail.write_bytes(tail.read_bytes()[:size])
    count, problems = salvage()
    assert (0 < count < STEPS, "its tail" in problems) == (True, True)


def test_a_tail_that_is_cut_after_its_first_slot_is_reported(files):
    _, tail = files("killed")
    tail.write_bytes(tail.read_bytes()[:SLOT] + tail.read_bytes()[:100])
    count, problems = salvage()
    assert (count, "tail is cut short" in problems) == (STEPS, True)


def test_a_tail_of_any_bytes_leaves_the_stream_readable(files):
    _, tail = files("killed")
    whole, chance = tail.read_bytes(), random.Random(1)
    for start, length in [(8, 4), (12, 4), (24, 4), (32, 5000), (0, 2 * SLOT)] * 5:
        tail.write_bytes(whole[:start] + chance.randbytes(length) + whole[start + length :])
        count, problems = salvage()
        assert (count >= STEPS - SLOT // 8, bool(problems)) == (True, True)


def test_a_tail_without_its_stream_is_reported(files):
    files("killed")[0].unlink()
    count, problems = salvage()
    assert (count, "has been removed" in problems) == (0, True)


@pytest.mark.parametrize(("index", "words"), [(2, "missing"), (-1, "cut short")])
def test_a_missing_part_is_reported_by_every_command(files, index, words):
    files("rotated")[index].unlink()
    count, problems = salvage()
    assert (0 < count < STEPS, words in problems) == (True, True)
    assert words in perfloom("report").stdout
    for options in (["--regions", "-o", "out.csv"], ["-o", "out.json"], ["-o", "out.h5"]):
        assert "incomplete" in perfloom("export", *options).stderr


def test_a_record_of_an_unknown_kind_is_skipped(files):
    (path,) = files("clean")
    whole = path.read_bytes()
    at = marks(whole)[1][1]
    path.write_bytes(whole[:at] + frame(999, b"from the future") + whole[at:])
    assert salvage() == (STEPS, "")
    assert load("run").regions["step"].status == {FAULTS: "exact"}


def test_a_process_that_has_only_its_tail_so_far_is_not_missed_until_the_end(workload, in_tmp_path):
    with profiler(workload("await", "go"), [FAULTS]).stream(0.001, output="run") as stream:
        next(stream)
        Path("run.loom/probe-1-1.tail").touch()
        assert salvage() == (0, "")
        Path("go").touch()
        stream.wait()
    assert "its stream could not be written" in salvage()[1]
