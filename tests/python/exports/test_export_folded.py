"""Folded stacks, on made-up recordings."""

import os
import subprocess
from pathlib import Path

import pytest
from builder.core import MS
from builder.stacks import KERNEL, Frame, Hit, Task, write, write_rank
from exported_stacks import RUN, folded
from helpers import perfloom, unwrapped

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WORKER = Task(tid=101, name="worker")


def test_a_path_of_names_is_one_line_with_the_sum_of_its_weights():
    lines = [Frame("main", file="a.c", at=at) for at in (3, 4)]
    hits = [
        Hit(1, [lines[0], "zip"], 5),
        Hit(2, [lines[1], Frame("zip", "/lib/other.so")], 2**40, WORKER),
        Hit(3, "main", 7),
        Hit(4, "main;add;main", 11),
        Hit(5, "[cut];zip", 13),
        Hit(6, "main", 17, Task(200, 200, "child", "child")),
    ]
    write(RUN, hits, settings={"event": "page-faults", "unit": None})
    result = perfloom("export", "--format", "folded")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "app;[cut];zip 13",
        "app;main 7",
        "app;main;add;main 11",
        f"app;main;zip {2**40 + 5}",
        "child;main 17",
    ]
    assert perfloom("export", "-o", "a.folded").returncode == 0
    assert Path("a.folded").read_text() == result.stdout


def test_kernel_and_inlined_frames_are_marked():
    write(RUN, [Hit(1, ["main", Frame("get", inlined=True), Frame("read", code=KERNEL)])])
    assert folded() == {"app;main;get_[i];read_[k]": MS}


def test_no_name_is_taken_for_syntax():
    names = {
        "<[u8; 4] as Read>::read": r"<[u8\x3b 4] as Read>::read",
        "two\nlines\r": r"two\x0alines\x0d",
        "stub 12": r"stub\x2012",
        "f(int, 12 + x)": "f(int, 12 + x)",
        " padded ": r"\x20padded\x20",
    }
    task = Task(process_name="# note")
    write(RUN, [Hit(1, [name], task=task) for name in names])
    assert folded() == {rf"\x23 note;{name}": MS for name in names.values()}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["app;main 10"]),
        (["--per-rank"], ["rank-0;app;main 3", "rank-1;app;main 7"]),
        (["--rank", "1"], ["app;main 7"]),
        (
            ["--rank", "1", "--per-thread"],
            ["rank-1;app;app-100;main 3", "rank-1;app;worker-101;main 4"],
        ),
    ],
)
def test_ranks_and_threads_are_roots_on_demand(options, expected):
    for rank in range(2):
        hits = [Hit(1, "main", 1 + 2 * rank), Hit(2, "main", 2 + 2 * rank, WORKER)]
        write_rank(RUN, rank, 2, hits)
    assert perfloom("export", "-f", "folded", *options).stdout.splitlines() == expected


def test_a_process_that_is_no_rank_has_no_such_root():
    write(RUN, [Hit(1, "main", task=WORKER)])
    assert folded(per_rank=True, per_thread=True) == {"app;worker-101;main": MS}


def test_a_long_output_is_whole_and_its_reader_may_leave():
    names = [f"caf\xe9{depth}" for depth in range(700)]
    write(RUN, [Hit(1, names[: depth + 1]) for depth in range(700)])
    assert folded() == {";".join(["app", *names[: depth + 1]]): MS for depth in range(700)}
    assert os.path.getsize("run.folded") > 2**20
    assert perfloom("export", "-f", "folded").stdout == Path("run.folded").read_text()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        result = perfloom(
            "export", "-f", "folded", capture_output=False, stdout=pipe, stderr=subprocess.PIPE
        )
    assert (result.returncode, result.stderr) == (0, "")


def test_what_the_samples_lack_is_said():
    write(
        RUN,
        [Hit(1, "main")],
        tally={"lost": 3, "throttled": 2, "failure": "It broke."},
        rotated=True,
    )
    result = perfloom("export", "-f", "folded")
    assert (result.returncode, result.stdout) == (0, f"app;main {MS}\n")
    for text in ("3 stack samples (75.0%)", "of stacks 2 times", "rotated away", "It broke."):
        assert text in unwrapped(result.stderr)
