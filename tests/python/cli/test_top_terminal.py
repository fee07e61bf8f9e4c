"""`perfloom top` in a real terminal."""

import os
import re
import signal

import pytest
from helpers import announced, descendant, descendants, process, unwrapped, wait_for
from tmux import Terminal

from profiler import service

VIEW = "q quit"


@pytest.fixture
def terminal(stops_service, socket_path, tmp_path):
    terminal = Terminal(socket_path.parent.parent / "tmux", tmp_path)
    family = [int(pid) for pid in terminal.ask("pid", "pane_pid").split()]
    yield terminal
    terminal.tmux("kill-server")
    wait_for(lambda: not [p for p in descendants() if p.pid in family], "tmux to end")


@pytest.fixture
def waiting(workload):
    return workload("announce", "pid", "await", "go", "exit", 43)


def row(screen, name):
    found = re.search(rf"^{re.escape(name)}  +(.*)", screen, re.MULTILINE)
    return found[1] if found else ""


def clock(screen):
    return re.search(r"\d:\d\d:\d\d", screen)[0]


def test_rates_totals_and_pausing(terminal, workload, watched_address, tmp_path):
    event = f"mem:{watched_address}:w:u"
    steps = "writes", 700, "await", "more", "writes", 500, "announce", "pid", "await", "go"
    terminal.top("-e", f"{event},task-clock", "--", *workload(*steps, "exit", 43))
    screen = terminal.until(lambda screen: re.match(r"0/s +700 +100%  .*█", row(screen, event)))
    assert row(screen, "cpu-utilisation")
    assert "every 250 ms" in screen
    assert "\x1b[36m" in terminal.screen("-e")

    terminal.press("p")
    paused = terminal.expect("PAUSED: the measurement goes on")
    (tmp_path / "more").touch()
    announced(tmp_path / "pid")
    terminal.resize(100, 30)
    redrawn = terminal.until(lambda screen: "PAUSED" in screen.splitlines()[29])
    assert (clock(redrawn), row(redrawn, event).split()[1]) == (clock(paused), "700")
    terminal.press("Space")
    terminal.until(lambda screen: " 1,200 " in row(screen, event) and "PAUSED" not in screen)

    (tmp_path / "go").touch()
    assert terminal.status() == 43
    assert re.search(rf"1,200 +{event}", terminal.screen())
    assert terminal.is_as_found()


@pytest.mark.parametrize(
    ("how", "status"),
    [("q", 143), ("C-c", 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), ("error", 125)],
)
def test_every_end_leaves_the_terminal_as_it_was(terminal, waiting, tmp_path, how, status):
    terminal.top("--", "sh", "-c", 'echo "last" words; exec "$@"', "-", *waiting)
    terminal.expect(VIEW, "last words")
    (pid,) = announced(tmp_path / "pid")
    assert not terminal.is_as_found()
    if how == "error":
        os.kill(descendant("perfloomd"), signal.SIGKILL)
    elif isinstance(how, str):
        terminal.press(how)
    else:
        os.kill(descendant("perfloom"), how)
    assert terminal.status() == status
    assert terminal.is_as_found()
    assert re.search(r"\. \./start\nlast words\n", terminal.screen())
    assert VIEW not in terminal.screen()
    assert not process(pid)
    assert not [*tmp_path.glob("perfloom-top-*")]


def test_job_control(terminal, waiting, tmp_path):
    terminal.top("--", *waiting, after="&")
    terminal.expect("`fg` shows the view")
    (pid,) = announced(tmp_path / "pid")
    assert terminal.is_as_found()
    terminal.type("fg")
    terminal.expect(VIEW)

    terminal.press("C-z")
    terminal.expect("Stopped")
    assert terminal.is_as_found()
    wait_for(lambda: process(pid).state == "T", "the command to stop too")
    terminal.type("bg")
    wait_for(lambda: process(pid).state != "T", "the command to go on")
    terminal.type("echo $((6 * 7)) is typed")
    terminal.expect("42 is typed")
    assert terminal.is_as_found()

    terminal.type("fg")
    terminal.expect(VIEW)
    terminal.press("q")
    assert terminal.status() == 143
    assert terminal.is_as_found()


def test_the_command_gets_no_keys_and_loses_no_output(terminal, tmp_path):
    script = r"""cat; echo to the file; true 2>/dev/null </dev/tty && echo has a terminal
        test -t 2 && printf '\033[2J\033[Hwiped\n[red]as it is[/red]\nno newline' >&2
        exec sleep 600"""
    (tmp_path / "script").write_text(script)
    terminal.top("--", "sh", "script", after="> out")
    screen = terminal.expect(VIEW, "\nwiped\n[red]as it is[/red]\nno newline\n")
    assert screen.startswith("sh script ")
    terminal.press("q")
    assert terminal.status() == 143
    assert terminal.screen().startswith("wiped\n[red]as it is[/red]\nno newline\n\nsh script: ")
    assert (tmp_path / "out").read_text() == "to the file\n"


def test_long_output_stays_in_a_file(terminal, tmp_path):
    terminal.top("--", "seq", "-f", "%0100.0f", 20000)
    assert terminal.status() == 0
    (kept,) = tmp_path.glob("perfloom-top-*.log")
    assert kept.read_text() == "".join(f"{n:0100}\n" for n in range(1, 20001))
    assert f"{20000:0100}\n" in terminal.screen()
    assert kept.name in terminal.screen()


def test_output_that_cannot_be_held_ends_the_view(terminal):
    terminal.top("--", "sh", "-c", "seq 400 | cat; exec sleep 600", before="ulimit -f 1;")
    terminal.until(lambda _: "page-faults/s" in terminal.screen("-S", "-"))
    assert "(File too large). Plain lines follow" in unwrapped(terminal.screen("-S", "-"))
    assert terminal.is_as_found()
    terminal.press("C-c")
    assert terminal.status() == 130
    numbers = re.findall(r"^\d+$", terminal.screen("-S", "-"), re.MULTILINE)
    assert numbers == [*map(str, range(1, 401))]


def test_closing_the_terminal_ends_the_command_and_keeps_its_output(terminal, tmp_path):
    terminal.top("--", "sh", "-c", "echo 'last' words; exec sleep 600", before="exec")
    terminal.tmux("new-window", "-d", "dash")
    terminal.expect(VIEW, "\nlast words")
    terminal.tmux("kill-pane")
    names = {"perfloom", "perfloomd", "perfloom-keeper", "sleep"}
    wait_for(lambda: not names & {p.name for p in descendants()}, "all to end")
    assert [path.read_text() for path in tmp_path.glob("perfloom-top-*")] == ["last words\n"]


def test_small_windows_in_ascii_without_colour(terminal, waiting, spawn, tmp_path):
    target = spawn(waiting)
    events = ",".join(["task-clock", *["page-faults"] * 28, "minor-faults"])
    terminal.top("-e", events, "-p", target.pid, before="LANG=C NO_COLOR=1")
    screen = terminal.until(lambda screen: "@" in row(screen, "task-clock"))
    assert screen.isascii()
    assert "\x1b" not in terminal.screen("-e")
    assert "minor-faults" not in screen
    terminal.press("NPage")
    terminal.expect("minor-faults", "j/k scroll")

    terminal.resize(30, 5)
    terminal.press("PPage", "PPage", "PPage", "PPage", "PPage", "PPage", "PPage", "Down")
    shape = r"process .*\d:\d\d:\d\d.*\nevent +rate\n(page-faults\S* +\S+/s\n){2}q quit.*\n"
    terminal.until(lambda screen: re.fullmatch(shape, screen) and "faults#2 " in screen)
    terminal.resize(2, 1)
    terminal.until(lambda screen: len(screen) < 4)
    terminal.resize(110, 60)
    terminal.expect("task-clock", "minor-faults", "leaving it running")
    terminal.press("q")
    assert terminal.status() == 0
    assert target.poll() is None


def test_a_job_with_a_hostile_name_runs_on(terminal, start_job):
    name = "[red]web[bold]"
    start_job(name, "pages", 3000)
    wait_for(lambda: (service.job(name).totals["page-faults"] or 0) > 3000, "the job's rows")
    terminal.top(name)
    screen = terminal.until(lambda screen: re.match(r"0/s +3,\d\d\d ", row(screen, "page-faults")))
    assert screen.startswith(f"job {name}: ")
    terminal.press("C-c")
    assert terminal.status() == 0
    assert "still running" in terminal.screen("-J")
    assert service.job(name).running


def test_hostile_arguments_stay_text(terminal, tmp_path):
    terminal.top("--", "sh", "-c", "sleep 600", "[red]\x1b]2;t\x07\x9b\u202e\n")
    shown = r"'[red]\x1b]2;t\x07\x9b\u202e\n'"
    terminal.expect(VIEW, shown)
    terminal.press("q")
    assert terminal.status() == 143
    assert shown in terminal.screen()
    assert terminal.is_as_found()


def test_a_dumb_terminal_gets_plain_lines(terminal, waiting, tmp_path):
    terminal.top("-I", 250, "-e", "page-faults", "--", *waiting, before="TERM=dumb")
    terminal.until(lambda screen: re.search(r"page-faults/s\n +\d+\.\d+ +\d", screen))
    assert terminal.is_as_found()
    (tmp_path / "go").touch()
    assert terminal.status() == 43
