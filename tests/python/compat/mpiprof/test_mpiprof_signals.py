"""On SIGINT and SIGTERM the profile is written, and the script ends as it would have."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import PATIENCE, descendants, process, wait_for
from mpi_helpers import OPTIONS, mpiexec
from mpiprof_helpers import MPIPROF, both, calls, write

pytestmark = pytest.mark.usefixtures("in_tmp_path")

START = """\
import ctypes, os, signal, sys, threading, time
from signal import SIG_DFL, SIG_IGN, SIGINT, SIGTERM
def work(): pass
def kill(number): os.kill(os.getpid(), number)
def stick(library):
    "Waits in C code that no signal ends, once it has said so from there."
    lock, libc = ctypes.create_string_buffer(64), library(None)
    libc.pthread_mutex_lock(lock)
    list(map(ctypes._CFuncPtr.__call__, [libc.close, libc.pthread_mutex_lock], [1, lock]))
work()
"""


def start_until_output_closes(spawn, script):
    write(START + script)
    child = spawn([*MPIPROF, "app.py"], stdout=subprocess.PIPE, stdin=subprocess.PIPE)
    assert child.stdout.read() == ""
    return child


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("kill(SIGTERM); print('not reached', flush=True)", -15),
        ("try: kill(SIGINT); time.sleep(60)\nfinally: print('cleaned up')", -2),
        ("signal.signal(SIGINT, SIG_DFL); kill(SIGINT)", -2),
        ("signal.signal(SIGTERM, SIG_IGN); kill(SIGTERM); os.system('kill $$; echo on')", 0),
        ("signal.signal(SIGTERM, lambda *_: sys.exit(5)); kill(SIGTERM); time.sleep(60)", 5),
        ("print(signal.signal(SIGTERM, lambda *_: print('seen'))); kill(SIGTERM)", 0),
        (
            "signal.signal(SIGTERM, lambda n, _: (signal.signal(n, SIG_DFL), kill(n)))\n"
            "kill(SIGTERM); time.sleep(60)",
            -15,
        ),
        (
            "threading.Thread(target=signal.raise_signal, args=[SIGTERM]).start(); time.sleep(60)",
            -15,
        ),
        ("import atexit; atexit.register(kill, SIGTERM)", -15),
        (
            "if not os.fork(): kill(SIGTERM)\n"
            "print(os.wait()[1], flush=True); kill(SIGTERM); time.sleep(60)",
            -15,
        ),
    ],
)
def test_the_script_ends_as_under_python(script, status):
    write(START + script)
    assert both("app.py").returncode == status
    assert calls()["work"] == 1
    assert sorted(os.listdir()) == ["app.py", "mpiprof.0.pstats"]


@pytest.mark.parametrize(
    ("script", "open_call"),
    [
        ("def spin():\n os.close(1)\n while True: work()\nspin()", "spin"),
        ("stick(ctypes.CDLL)", "stick"),
        ("stick(ctypes.PyDLL)", "stick"),
        ("threading.Thread(target=stick, args=[ctypes.PyDLL]).start(); time.sleep(60)", "start"),
        ("os.fork() or os._exit(0); os.wait(); stick(ctypes.CDLL)", "stick"),
    ],
    ids=["in Python", "in C", "in C with the GIL", "another thread has the GIL", "after a fork"],
)
def test_sigterm_ends_it_wherever_it_is(spawn, script, open_call):
    child = start_until_output_closes(spawn, script)
    child.terminate()
    assert child.wait(PATIENCE) == -signal.SIGTERM
    assert calls()[open_call] == 1


def test_the_gils_holder_is_found_after_a_sub_interpreter_has_run(spawn):
    """From then on, PyGILState_Check() says yes to every thread."""
    pytest.importorskip("_testcapi")
    script = (
        "import _testcapi; _testcapi.run_in_subinterp('pass')\n"
        "def hold(): time.sleep(0.05); stick(ctypes.PyDLL)\n"
        "for _ in range(3): threading.Thread(target=time.sleep, args=[60]).start()\n"
        "threading.Thread(target=hold).start(); time.sleep(60)"
    )
    child = start_until_output_closes(spawn, script)
    child.terminate()
    assert child.wait(PATIENCE) == -signal.SIGTERM
    assert calls()["work"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_handler_that_never_gets_to_run_costs_no_profile(spawn, number):
    child = start_until_output_closes(spawn, "signal.signal(SIGTERM, print); stick(ctypes.CDLL)")
    child.send_signal(number)
    wait_for(Path("mpiprof.0.pstats").exists, "the profile")
    wait_for(lambda: [each.pid for each in descendants()] == [child.pid], "its writer to exit")
    assert process(child.pid).state == "S"
    assert calls()["stick"] == calls()["work"] == 1


def test_a_script_that_outlives_its_signal_gets_its_whole_profile(spawn):
    script = (
        "def main():\n"
        "    signal.signal(SIGTERM, lambda *_: None); signal.signal(signal.SIGCHLD, sys.exit)\n"
        "    os.close(1); input(); work()\n"
        "    try: os.wait()\n"
        "    except ChildProcessError: work()\n"
        "main()"
    )
    child = start_until_output_closes(spawn, script)
    child.terminate()
    wait_for(Path("mpiprof.0.pstats").exists, "the first profile")
    assert calls()["work"] == 1
    child.stdin.write("\n")
    child.stdin.close()
    assert child.wait(PATIENCE) == 0
    assert (calls()["work"], calls()["main"]) == (3, 1)


def test_a_rank_that_aborts_and_those_that_wait_for_it_keep_their_profiles(monkeypatch):
    script = """
        from mpi4py import MPI
        def wait(comm):
            comm.gather(0)
            comm.recv() if comm.rank else comm.Abort(3)
        wait(MPI.COMM_WORLD)
    """
    write(script)
    # Open MPI's own second between SIGTERM and SIGKILL, which the other tests do without.
    options = list(OPTIONS["openmpi"])
    options[options.index("odls_base_sigkill_timeout") + 1] = "1"
    monkeypatch.setitem(OPTIONS, "openmpi", options)
    assert mpiexec(3, [*MPIPROF, "app.py"]).returncode == 3
    assert [calls(f"mpiprof.{rank}.pstats")["wait"] for rank in range(3)] == [1, 1, 1]
