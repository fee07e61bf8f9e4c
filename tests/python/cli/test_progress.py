"""Long work shows how far it is, on a terminal and nowhere else."""

import re
import shlex
import subprocess

import pytest
from builder.ranks import write_ring
from builder.stacks import Entry, Hit, write
from helpers import PERFLOOM, execute, python
from terminals import Terminal

from profiler._base import progress
from profiler._cli.main import main

COLOUR = re.compile(rb"\x1b\[[\d;]*m")


def working(code, delay=0):
    """The command that runs `code` as the command runs a subcommand. input() waits for Enter."""
    return python(
        f"""
import os, subprocess, sys, time
from profiler._cli import status_line
from profiler._cli.terminal import Output
from profiler._base.progress import Work, shown
status_line._DELAY_SECONDS *= {delay}
subprocess.run(["stty", "-echo"], stderr=subprocess.DEVNULL)
try:
    with shown(status_line.StatusLine):
        {code}
except KeyboardInterrupt:
    print("interrupted")
"""
    )


WAITS = 'with Work("[red]\\x1b[5m", 4) as work: work.advance(); input()'


@pytest.mark.parametrize(("key", "left"), [("\n", []), ("\x03", ["interrupted"])])
def test_the_line_shows_the_share_and_is_gone_afterwards(key, left):
    with Terminal(working(WAITS)) as terminal:
        terminal.wait_for("25%")
        assert terminal.lines[0].startswith(r"[red]\x1b[5m ━")
        assert COLOUR.search(terminal.written)
        terminal.type(key)
        assert terminal.finish() == 0
        assert terminal.lines == left
        assert not terminal.screen.cursor.hidden


def test_no_color_leaves_the_line_plain():
    with Terminal(working(WAITS), NO_COLOR="1") as terminal:
        terminal.wait_for("25%")
        assert not COLOUR.search(terminal.written)


def test_a_dumb_terminal_and_a_pipe_get_nothing():
    command = working('with Work("work", 2, beside_target=True) as work: work.advance()')
    for name, is_drawn in ("xterm", True), ("dumb", False):
        with Terminal(command, TERM=name) as terminal:
            assert terminal.finish() == 0
            assert bool(terminal.written) == is_drawn
    result = execute(command, stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stderr) == (0, "")


def test_quick_work_shows_nothing_and_loads_no_rich():
    code = """with Work("work", 2, beside_target=True) as work:
            work.advance(); print("rich" in sys.modules)"""
    with Terminal(working(code, delay=100)) as terminal:
        assert terminal.finish() == 0
        assert terminal.written == b"False\r\n"


def test_our_own_output_is_not_mixed_with_the_line():
    code = """with Work("a long label", 4), Output("-") as output:
            input(); output.write("one\\n"); input()"""
    with Terminal(working(code)) as terminal:
        terminal.wait_for("0%")
        terminal.type("\n")
        terminal.wait_until(lambda: len(terminal.lines) == 2 and "0%" in terminal.lines[1])
        terminal.type("\n")
        assert terminal.finish() == 0
        assert terminal.lines == ["one"]


def test_repeats_keep_the_line_below_what_the_target_writes():
    script = "echo a line; printf 'and a part, '; read key"
    with Terminal([*PERFLOOM, "stat", "-r", "3", "-o", "/dev/null", "sh", "-c", script], 5) as tty:
        tty.wait_for("part")
        with pytest.raises(subprocess.TimeoutExpired):
            tty.process.wait(0.5)  # Work is shown only after that long.
        tty.type("1\n")
        tty.wait_until(lambda: tty.written.count(b"part") == 2)
        assert re.fullmatch(r"Repeating .* 33% 0:\d\d", tty.lines[-1])
        tty.type("2\n")
        tty.wait_until(lambda: tty.written.count(b"part") == 3)
        assert tty.lines[:-1] == ["a line", "and a part, 2", "a line", "and a part,"]
        tty.type("3\n")
        assert tty.finish() == 0
        assert tty.lines == ["and a part, 2", "a line", "and a part, 3"]
        assert tty.screen.margins in (None, (0, 4))


@pytest.mark.usefixtures("in_tmp_path")
def test_ctrl_z_during_repeats_gives_the_last_line_back():
    script = "if [ -e ran ]; then echo second; read key; else touch ran; sleep 0.5; fi"
    stat = shlex.join([*PERFLOOM, "stat", "-r", "2", "-o", "/dev/null", "sh", "-c", script])
    with Terminal(["dash", "-mc", f"{stat}; echo suspended; read key; fg >/dev/null"], 8) as tty:
        tty.wait_for("second")
        assert tty.screen.margins == (0, 6)
        tty.type("\x1a")
        tty.wait_for("suspended")
        assert tty.screen.margins in (None, (0, 7))
        assert "Repeating" not in "".join(tty.lines)
        tty.type("\n")
        tty.wait_for("Repeating")
        tty.type("\n")
        assert tty.finish() == 0
        assert tty.screen.margins in (None, (0, 7))


class Watcher:
    """In the place of the line."""

    def __init__(self):
        self.ended = []

    def add(self, work):
        pass

    def remove(self, work):
        self.ended.append(work)

    pause = resume = close = lambda self: None


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    hits = [Hit(ms, "main;work") for ms in range(20_000)]
    write(folder / "one.loom", hits, regions=[Entry("solve", 1, 2)])
    write_ring(folder / "ring.loom", 3, 10, rows=20_000)
    return folder


@pytest.mark.parametrize(
    ("command", "labels"),
    [
        ("report one.loom", {"reading rows", "reading regions and calls", "reading stacks"}),
        ("report ring.loom", {"3 ranks", "matching messages"}),
        *((f"export ring.loom -f {name} -o out", {"writing rows"}) for name in ("csv", "json")),
        ("export ring.loom -f hdf5 -o out", {"reading rows"}),
        *(
            (f"export ring.loom -f {name} -o out", {"reading regions and calls", "writing rows"})
            for name in ("otf2", "cubex", "pstats", "perfetto")
        ),
        *(
            (f"export one.loom -f {name} -o out", {"reading stacks"})
            for name in ("folded", "pprof")
        ),
    ],
)
@pytest.mark.usefixtures("in_tmp_path")
def test_the_fractions_of_long_work_are_true(recordings, monkeypatch, command, labels):
    watcher = Watcher()
    monkeypatch.setattr("profiler._cli.status_line.StatusLine", lambda: watcher)
    monkeypatch.setattr(progress.os, "isatty", lambda fd: True)
    monkeypatch.setenv("TERM", "xterm")
    verb, name, *options = command.split()
    assert main([verb, str(recordings / name), *options]) == 0
    measured = [work for work in watcher.ended if work.total]
    assert labels <= {work.label for work in measured}
    assert max(work.total for work in measured) >= 3
    for work in measured:
        # The end of a folder may take a step, and the first piece may have been read before.
        assert abs(work.done - work.total) <= 1, work.label
