"""Calls and regions that are still open when their process ends."""

import struct
from pathlib import Path

import pytest
from call_helpers import NAP, app, record
from export_readers import Cube, Trace
from helpers import output_of
from html_streams import BEGIN, CALL, PID, PYTHON, RETURN, _header, write_rows
from simulated import varints
from stack_streams import MARKS, MS, NAME, PREAMBLE, START_NS, _message
from streams import END, RUN, frame

from profiler import ProfilerWarning, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SWITCH = 8 * 6 + 4
NAMES = ["main", "setup", "stuck", "phase"]
MAIN, SETUP, STUCK, PHASE = (8 * (n + 1) + (CALL, CALL, CALL, BEGIN)[n] for n in range(4))
#: Each is a time in milliseconds, a head, and what follows. The recording ends at 100.
STORY = [(10, MAIN), (11, SETUP), (15, RETURN), (18, PHASE), (20, STUCK)]


def write_killed(marks=STORY, *, pid=PID, start=1, error=0, has_counts=False, has_ended=False):
    folder = Path("run.loom")
    if not folder.exists():
        write_rows(folder, [50 * MS, 100 * MS], [1, 2], has_calls=True)
    column = _message("events", _7=3, _10=_message(0, 0, 0, 2))
    counted = {"_4": column, "_5": _message(1)} if has_counts else {}
    calls = _message(1, _4=int(has_counts))
    records = [_header(pid), frame(RUN, _message(**counted, _8=pid, _12=_message(1, _6=calls)))]
    for number, name in enumerate(NAMES, 1):
        records.append(frame(NAME, _message(number, name, "app.py", 1, PYTHON * (name != "phase"))))
    payload, before = struct.pack("<4I", 1, pid, 0, 0), -START_NS
    for ms, head, *rest in marks:
        payload += varints(head, ms * MS - before, *rest)
        before = ms * MS
    records += [frame(MARKS, payload), frame(END, b"") * has_ended]
    stem = f"probe-{pid}-{START_NS + start * MS}"
    (folder / f"{stem}.000000.stream").write_bytes(PREAMBLE + b"".join(records))
    (folder / f"{stem}.tail").write_bytes(struct.pack("<8xi", error).ljust(32 << 10, b"\0"))


def milliseconds(found):
    return {name: round(1000 * (each.seconds or 0)) for name, each in found.items()}


def test_sums_and_timelines_reach_to_the_final_row():
    write_killed()
    recording = load("run.loom")
    assert milliseconds(recording.calls) == {"main": 90, "setup": 4, "stuck": 80}
    assert recording.calls["main"].exclusive.seconds == 0.006
    assert recording.calls["stuck"].unfinished == 1
    assert milliseconds(recording.regions) == {"phase": 82}
    ends = {each["name"]: (each["end"] - START_NS) / MS for each in Trace().slices}
    assert ends == {"main": 100, "setup": 15, "stuck": 100, "phase": 100}
    assert Cube().total("time", "stuck") == pytest.approx(0.08)


def test_an_exec_ends_the_calls_before_it():
    write_killed()
    write_killed([(61, SETUP)], start=60)
    assert milliseconds(load("run.loom").calls) == {"main": 50, "setup": 4 + 39, "stuck": 40}


@pytest.mark.parametrize(
    "how",
    [{"pid": PID + 1}, {"has_ended": True}, {"marks": [*STORY, (20, SWITCH, 0)]}],
    ids=["another process", "a trace that was stopped", "switched off"],
)
def test_nothing_runs_on_to_an_end_that_may_not_be_its_own(how):
    write_killed(**how)
    assert milliseconds(load("run.loom").calls) == {"main": 10, "setup": 4, "stuck": 0}


def test_nothing_runs_on_after_the_disk_was_full():
    write_killed(error=28)
    with pytest.warns(ProfilerWarning, match="No space left"):
        assert milliseconds(load("run.loom").calls) == {"main": 10, "setup": 4, "stuck": 0}


def test_counts_that_lack_their_last_reading_are_never_exact():
    # After a head: what the time enabled, the time waiting and the count have gained.
    marks = [(10, MAIN, 0, 0, 0), (20, SETUP, 10 * MS, 0, 100), (70, RETURN, 50 * MS, 0, 500)]
    write_killed([*marks, (70, STUCK, 0, 0, 0)], has_counts=True)
    main, setup, stuck = map(load("run.loom").calls.get, NAMES[:3])
    assert (setup.status["events"], setup.totals["events"]) == ("exact", 500)
    assert (main.exclusive.status["events"], main.exclusive.totals["events"]) == ("exact", 100)
    assert (main.status["events"], main.totals["events"]) == ("estimated", 900)
    assert main.coverage["events"] == pytest.approx(2 / 3)
    assert (stuck.seconds, stuck.totals["events"]) == (0.03, None)
    assert "still open when its process ended" in stuck.reasons["events"]


@pytest.mark.parametrize(
    ("ending", "options"),
    [
        ("os.kill(os.getpid(), signal.SIGTERM)", []),
        ("os.kill(os.getpid(), signal.SIGKILL)", ["--no-timeline"]),
        ("os._exit(0)", []),
        ("os.execv(sys.executable, [sys.executable, '-c', 'import time; time.sleep(0.2)'])", []),
    ],
)
def test_a_real_call_lasts_until_its_process_ends(ending, options):
    code = f"""
        def stuck():
            time.sleep({NAP})
            {ending}
        repeat(100_000)
        with region("phase"): stuck()
    """
    record(app(code), *options)
    recording = load("run.loom")
    left = recording.seconds - NAP * ("exec" in ending)
    assert NAP <= recording.calls["__main__:stuck"].seconds < left
    assert NAP <= recording.regions["phase"].seconds < left


@pytest.mark.parametrize(
    ("measurement", "method"),
    [("trace()", "fork"), ("trace()", "spawn"), ("regions(output='run.loom')", "fork")],
)
def test_a_program_that_records_itself_knows_when_its_child_was_killed(measurement, method):
    code = f"""
        import multiprocessing
        from profiler import regions
        def stuck(pipe):
            with region("phase"):
                os.write(pipe.fileno(), b"x")
                time.sleep(600)
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            ours, theirs = context.Pipe()
            with {measurement}:
                start = time.monotonic()
                child = context.Process(target=stuck, args=[theirs])
                child.start()
                os.read(ours.fileno(), 1)
                time.sleep({NAP})
                child.kill()
                child.join()
                print(time.monotonic() - start)
                time.sleep({NAP})
    """
    lifetime = float(output_of(app(code)))
    recording = load("run.loom")
    assert NAP <= recording.regions["phase"].seconds < lifetime
    if measurement == "trace()":
        (stuck,) = (each for name, each in recording.calls.items() if name.endswith(":stuck"))
        assert NAP <= stuck.seconds < lifetime
