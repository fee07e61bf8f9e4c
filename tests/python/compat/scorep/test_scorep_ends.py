"""However a measured process ends, it does so as under plain Python, and leaves its results."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import IS_ROOT, NOBODY, PATIENCE, PERFLOOM, descendants, execute, wait_for
from scorep_helpers import SCOREP, attempt, entries, environment, profiled, run, write

import profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

START = "import ctypes, os, signal, sys, threading, time\ndef work(): pass\nwork()\n"


def status_of(command):
    """It waits for the process alone, and not for the end of its output."""
    return subprocess.run(command, env=environment(), timeout=PATIENCE).returncode


def await_watchers():
    wait_for(lambda: not descendants(), "the watchers to exit")


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(3)", 3),
        ("threading.Thread(target=os._exit, kwargs={'status': 4}).start(); time.sleep(60)", 4),
        ("os.kill(os.getpid(), 15); open('went on', 'w')", -15),
        ("threading.Timer(0.01, signal.raise_signal, [15]).start(); time.sleep(60)", -15),
    ],
)
def test_the_results_are_there_when_the_process_has_ended(ending, status):
    write("app.py", START + ending)
    assert status_of([*SCOREP, "app.py"]) == status
    assert not descendants()
    assert profiled()["__main__:work"] == entries()["__main__:work"] == 1
    assert profiler.load("exp/run.loom").calls["__main__:work"].calls == 1
    assert sorted(os.listdir()) == ["app.py", "exp"]


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_recorder_of_calls_does_not_miss_those_of_the_helpers(ending):
    write("app.py", START + f"time.sleep(0.1)\n{ending}")
    assert status_of([*PERFLOOM, "record", "--calls", "--", *SCOREP, "app.py"]) == 0
    assert profiler.load("run.loom").complete
    assert profiled()["__main__:work"] == 1


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os.kill(os.getpid(), 9)", -9),
        ("ctypes.string_at(0)", -11),
        ("os.closerange(3, 1000); time.sleep(0.6); work(); ctypes.CDLL(None)._exit(5)", 5),
        ("os.execv('/bin/true', ['true'])", 0),
    ],
)
def test_after_a_crash_the_watcher_writes_them(ending, status):
    result = attempt(START + ending)
    assert (result.returncode, result.stderr) == (status, "")
    await_watchers()
    assert profiled()["__main__:work"] == entries()["__main__:work"] == 1 + ending.count("work")


@pytest.mark.parametrize(
    "ending",
    [
        "os._exit(0)",
        "os.kill(os.getpid(), 15)",
        "os.kill(os.getpid(), 9)",
        "os.fork(); os._exit(0)",
    ],
)
def test_an_open_call_counts_up_to_the_end(ending):
    attempt(f"{START}def stuck():\n    time.sleep(0.3)\n    {ending}\nstuck()", "--nocompiler")
    await_watchers()
    assert profiled("time")["__main__:stuck"] >= 0.3


@pytest.mark.skipif(not IS_ROOT, reason="changing the user needs root")
@pytest.mark.parametrize("change", ["setuid", "seteuid"])
def test_after_a_change_of_user_the_watcher_writes_them(change):
    result = attempt(f"{START}os.{change}({NOBODY}); work()")
    assert (result.returncode, result.stderr) == (0, "")
    await_watchers()
    assert profiled()["__main__:work"] == entries()["__main__:work"] == 2


def test_no_file_has_a_credential_from_the_command_line():
    write("app.py", START + "os._exit(0)")
    assert status_of([*SCOREP, "app.py", "--password", "hunter2"]) == 0
    files = [path for path in Path("exp").rglob("*") if path.is_file()]
    assert len(files) > 5
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_the_next_run_waits_for_the_results_of_a_killed_one():
    write("app.py", START + "os.kill(os.getpid(), 9)")
    assert status_of([*SCOREP, "app.py"]) == -9
    run("def later(): pass\nlater()")
    await_watchers()
    (earlier,) = Path().glob("exp-*")
    assert (entries(earlier)["__main__:work"], entries()["__main__:later"]) == (1, 1)


def test_the_script_sees_nothing_of_the_watcher():
    script = """
        import os, pickle, posix, signal
        try: os.wait()
        except ChildProcessError: print("no child")
        print(os._exit, os._exit.__doc__, os._exit is posix._exit, pickle.dumps(os._exit))
        print(signal.getsignal(15), signal.pthread_sigmask(signal.SIG_BLOCK, []))
        try: os._exit("no number")
        except TypeError as error: print(error)
        if not os.fork(): os.kill(os.getpid(), 15)
        print(os.wait()[1])
    """
    assert run(script) == execute([sys.executable, "app.py"]).stdout


def test_the_watcher_keeps_no_stream_open_that_the_script_has_closed(spawn):
    write("app.py", "import os; os.close(1); os.close(2); os.read(0, 1)")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    child = spawn([*SCOREP, "app.py"], env=environment(), **pipes)
    assert child.stdout.read() == ""
    child.stdin.close()
    child.wait(PATIENCE)


@pytest.mark.parametrize("leave", ["os._exit", "sys.exit"])
def test_a_fork_that_goes_on_in_the_background_is_added(leave):
    script = f"""
if os.fork(): {leave}(0)
while not os.path.exists("go"): time.sleep(0.01)
for _ in range(20000): work()
"""
    write("app.py", START + script)
    assert status_of([*SCOREP, "app.py"]) == 0
    assert profiled()["__main__:work"] == 1
    assert Path("exp/unfinished.txt").exists()
    Path("go").touch()
    await_watchers()
    assert profiled()["__main__:work"] == 20001
    assert not Path("exp/unfinished.txt").exists()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_that_register_have_results_even_if_their_pool_terminates_them(method):
    script = f"""
        import multiprocessing, os, time
        def work(): pass
        def child(name, queue=None):
            os.environ["SCOREP_EXPERIMENT_DIRECTORY"] = name
            import scorep
            scorep.register()
            work()
            if queue:
                queue.put(0)
                time.sleep(60)
        def start(queue):
            child("stuck", queue)

        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            process = context.Process(target=child, args=["plain"])
            process.start()
            process.join()
            queue = context.SimpleQueue()
            with context.Pool(1, start, [queue]):
                queue.get()
            with context.Pool(1) as pool:
                pool.apply(child, ["idle"])
            print([os.path.exists(f"{{n}}/profile.cubex") for n in ("plain", "stuck", "idle")])
    """
    write("app.py", script)
    result = execute([sys.executable, "app.py"], env=environment())
    assert (result.stdout, result.stderr) == ("[True, True, True]\n", "")
    for name in ("plain", "stuck", "idle"):
        assert entries(name)["__main__:work"] == 1
