"""Calls and regions that are still open when their process ends."""

from pathlib import Path

import pytest
from builder.core import MS, PID, START_NS, Probe, column, probing, write_rows
from call_helpers import NAP, app, record
from export_readers import Cube, Trace
from helpers import output_of
from streams import BEGIN, CALL, PYTHON_FUNCTION, RETURN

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
    event = column("events") if has_counts else None
    probe = Probe(probing(calls=True, readings=has_counts), pid=pid, event=event)
    for name in NAMES:
        probe.name(name, "app.py", 1, 0 if name == "phase" else PYTHON_FUNCTION)
    probe.marks([(ms * MS, *rest) for ms, *rest in marks], lane=1, tid=pid)
    probe.write(folder, born_ns=START_NS + start * MS, has_ended=has_ended, tail_error=error)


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
