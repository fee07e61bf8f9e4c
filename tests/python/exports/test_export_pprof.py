"""pprof profiles of made-up recordings, as Go's own reader sees them."""

import re

import pytest
from builder.core import MS
from builder.stacks import KERNEL, Frame, Hit, Task, write, write_rank
from exported_stacks import RUN, Pprof, go_pprof, needs_go
from helpers import perfloom

from profiler import ProfilerWarning

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), needs_go]

START = Frame("start", "/lib/libc.so.6")


def main(at):
    return Frame("main", file="a.c", line=10, at=at)


def test_inlined_frames_are_lines_of_one_location():
    inlined = [
        Frame(name, file="a.h", line=1, at=at, inlined=True) for name, at in [("f", 2), ("g", 3)]
    ]
    read = Frame("read", "[kernel]", code=KERNEL)
    stacks = [[START, main(11), *inlined, read], [START, main(11), *inlined], [START, main(12)]]
    write(RUN, [Hit(1, stack) for stack in [*stacks, stacks[0]]])
    profile = Pprof()
    start = "/lib/libc.so.6", [("start", "", 0, 0)]
    three = "/bin/app", [("g", "a.h", 3, 1), ("f", "a.h", 2, 1), ("main", "a.c", 11, 10)]
    assert [sample[:3] for sample in profile.samples] == [
        (2, 2 * MS, [("[kernel]", [("read", "", 0, 0)]), three, start]),
        (1, MS, [three, start]),
        (1, MS, [("/bin/app", [("main", "a.c", 12, 10)]), start]),
    ]
    assert len(profile.locations) == 4
    assert all(text.endswith("[FN][FL][LN][IN]") for text in profile.mappings.values())
    top = go_pprof("-top")
    assert top.startswith("File: app\n")
    assert re.search(r"1ms +25\.00% +[\d.]+% +3ms +75\.00% +g \(inline\)", top)


def test_a_clock_has_its_period_and_the_run_its_time():
    write(RUN, [Hit(249, "main")], settings={"frequency": 250})
    profile = Pprof()
    assert profile.types == ["samples/count", "cpu-clock/nanoseconds"]
    assert "PeriodType: cpu-clock nanoseconds\nPeriod: 4000000\n" in profile.head
    assert re.search(r"Time: 2001-09-0\d \d\d:\d\d:45 .*\nDuration: 250m", profile.head)


@pytest.mark.parametrize(("period", "shown"), [(0, 20), (7, 7)])
def test_other_events_are_counts_with_their_own_weights(period, shown):
    settings = {"event": "page-faults", "unit": None, "period": period}
    write(RUN, [Hit(1, "a", 1), Hit(2, "a", 9), Hit(3, "b", 50)], settings=settings)
    profile = Pprof()
    assert profile.types == ["samples/count", "page-faults/count"]
    assert f"Period: {shown}\n" in profile.head
    assert [sample[:2] for sample in profile.samples] == [(2, 10), (1, 50)]


def test_labels_select_threads_and_ranks():
    write_rank(RUN, 0, 2, [Hit(1, "zero"), Hit(2, "side", task=Task(tid=101, name="worker"))])
    write_rank(RUN, 1, 2, [Hit(1, "one", task=Task(200, 200, "child", "sh"))])
    assert Pprof().weights("rank", "process", "pid", "thread", "tid") == {
        ("0", "app", "100", "app", "100", "zero"): MS,
        ("0", "app", "100", "worker", "101", "side"): MS,
        ("1", "sh", "200", "child", "200", "one"): MS,
    }
    for focus, names in {"rank=0": {"zero", "side"}, "thread=child": {"one"}}.items():
        top = go_pprof("-top", f"-tagfocus={focus}")
        assert set(re.findall(r"1ms .*%  (\w+)$", top, re.MULTILINE)) == names


def test_names_are_not_shortened():
    names = ["py::<module>", "std::vector<int>::at(unsigned long)"]
    write(RUN, [Hit(1, names)])
    assert perfloom("export", "-o", "a.pb.gz").returncode == 0
    assert f"{names[1]}\n             {names[0]}\n" in go_pprof("-traces", path="a.pb.gz")


def test_losses_and_notes_are_comments():
    write(RUN, [Hit(1, "main")], tally={"lost": 3, "notes": ["No kernel frames."]})
    with pytest.warns(ProfilerWarning, match="3 stack samples"):
        head = Pprof().head
    assert "Comment: 3 stack samples (75.0%) found no room" in head
    assert "Comment: No kernel frames.\n" in head
