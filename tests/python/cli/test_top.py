"""`perfloom top` without a terminal: its plain lines, its targets, and its arithmetic."""

import copy
import os
import re
import subprocess

import pytest
from helpers import PATIENCE, PERFLOOM, announced, needs_no_pmu, perfloom, process, unwrapped

from profiler import _native, profiler, service
from profiler._cli.live.figures import Lines, amount
from profiler._cli.live.history import History, Moment, beginning
from profiler._cli.live.view import State, View
from profiler._cli.live.watch import Watch
from profiler._cli.terminal import Output
from profiler._counters.summary import Facts


def test_piped_rates_add_up_to_the_true_count(workload, watched_address):
    event = f"mem:{watched_address}:w:u"
    command = workload(*["writes", 1000, "spin", 150] * 5, "exit", 43)
    result = perfloom("top", "-I", "1ms", "-e", f"{event},task-clock", "--", *command)
    assert (result.returncode, result.stderr) == (43, "")
    assert "\x1b" not in result.stdout
    heading, *lines = result.stdout.partition("\n\n")[0].splitlines()
    assert heading.split()[:2] == ["time", f"{event}/s"]
    times, rates = zip(*(map(float, line.split()[:2]) for line in lines), strict=True)
    assert 2 <= len(lines) <= times[-1] * 4 + 2
    spans = (end - start for start, end in zip((0, *times), times, strict=False))
    counted = sum(rate * span for rate, span in zip(rates, spans, strict=True))
    # The times are rounded to a millisecond.
    assert counted == pytest.approx(5000, abs=sum(rates) / 1000 + 1)
    assert re.search(rf"5,000 +{event}", result.stdout)


def test_it_ends_quietly_with_its_reader(spawn, workload, tmp_path):
    command = workload("announce", tmp_path / "pid", "await", tmp_path / "never")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    top = spawn([*PERFLOOM, "top", "-e", "faults", "-I", "1h", "--", *command], **pipes)
    (pid,) = announced(tmp_path / "pid")
    assert "time" in top.stdout.readline()
    top.stdout.close()
    assert (top.wait(PATIENCE), top.stderr.read()) == (143, "")
    assert not process(pid)


def test_a_file_for_the_commands_output_gets_nothing_else(tmp_path):
    with open(tmp_path / "out", "w") as file:
        options = {"capture_output": False, "stdout": file, "stderr": subprocess.PIPE}
        result = perfloom("top", "cat", input="as it is", **options)
    assert (tmp_path / "out").read_text() == "as it is"
    assert "page-faults/s" in result.stderr


@needs_no_pmu
def test_an_unsupported_event_has_a_reason_and_no_zero():
    note, _, line, *_ = perfloom("top", "-e", "cycles,faults", "true").stdout.splitlines()
    assert re.match("# cycles: unsupported: .*PMU", note)
    assert line.split()[1] == "-"


def test_a_run_that_is_over_before_the_first_look_has_its_line(workload, tmp_path):
    stream = profiler(workload("pages", 1000), ["page-faults"]).stream(1.0).wait()
    with Output(str(tmp_path / "lines")) as output:
        Watch(stream, beginning(stream), output).print_lines()
    _, line = (tmp_path / "lines").read_text().splitlines()
    assert float(line.split()[1]) == pytest.approx(stream.totals["page-faults"] / stream.seconds)


def test_names_of_jobs_and_of_programs(start_job, spawn, tmp_path):
    start_job("true", "pages", 3000)
    assert "\ntrue: exit status 0" in perfloom("top", "--", "true").stdout
    for words, status, message in [
        (["ture"], 127, "neither a job nor a program in PATH. The latest jobs are 'true'."),
        (["--job", "ture"], 125, "The latest are 'true'."),
        (["--", "ture"], 127, "no such program"),
        (["-I", "1s", "true"], 125, "Leave out -I"),
        ([], 125, "nothing to watch"),
    ]:
        result = perfloom("top", *words)
        assert (result.returncode, result.stdout) == (status, "")
        assert message in unwrapped(result.stderr)

    assert service.job("true").totals["page-faults"] > 3000
    brief = perfloom("top", "--duration", "100ms", "true")
    assert (brief.returncode, ": still running\n" in brief.stdout) == (0, True)
    top = spawn([*PERFLOOM, "top", "true"], stdout=subprocess.PIPE)
    top.stdout.readline()
    assert top.stdout.readline().split()[1] == "0.00", "what it counted before is no spike"
    (tmp_path / "true.go").touch()
    for text in top.communicate(timeout=PATIENCE)[0], perfloom("top", "--job", "true").stdout:
        assert re.search(r"job true: .*: exit status 0\n\n +3,\d{3} +page-faults", text)
    assert top.returncode == 0


def test_gaps_estimates_and_missed_ticks():
    """Made-up readings, as only a PMU makes events take turns."""
    native = profiler(["true"], ["page-faults"]).run(1.0)._facts().native

    def facts(seconds, count, running, lost, missed=0):
        made = copy.deepcopy(native) | {"stage": _native.STAGE_RUNNING}
        status = _native.STATUS_ESTIMATED if lost else _native.STATUS_EXACT
        made["progress"] |= {"time_ns": seconds * 10**9, "missed": missed}
        total = {"status": status, "count": count, "running_ns": running, "lost_ns": lost}
        made["progress"]["totals"][0] |= total
        return Facts(made)

    start = Moment(facts(0, 0, 0, 0))
    history, lines, printed = History(start), Lines(start), []
    # It runs, sleeps, is not counted, is counted again, and misses a tick.
    readings = [(1, 80, 1, 0), (2, 80, 1, 0), (3, 80, 1, 1), (4, 160, 2, 1), (6, 200, 3, 1, 1)]
    for reading in readings:
        assert history.advance(facts(*reading))
        printed.append(lines.line(history.moment()))
    assert [line.split()[1] for line in printed] == ["80.00", "0.00", "-", "40.00", "20.00"]
    assert printed[-1].endswith("estimated, counted 75.0% of the time; 1 tick missed\n")

    def drawn():
        lines = View(True).draw(history.moment(), State("", ""), os.terminal_size((100, 20)))
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))

    assert re.search(r"page-faults +20/s +~200 +75.0%  █ \?▄▂▂\n", drawn())
    assert "1 tick missed" in drawn()
    assert "? marks" in drawn()
    for seconds in range(7, 2000):
        history.advance(facts(seconds, 200, 3, 1))
    assert len(history.moment().rates[0]) == 500


def test_amounts():
    values = 0, 2.5, 812.4, 9999, 41200, 999_999, 3e9
    expected = ["0", "2.50", "812", "9,999", "41.20 K", "1.00 M", "3.00 G"]
    assert [amount(value, "") for value in values] == expected
    assert [amount(value, "ns") for value in (4e5, 999.99e6)] == ["0.4 ms", "1.00 s"]
