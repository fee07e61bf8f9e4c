"""However the script ends, the profile is written, and it ends as it would have."""

import os
import pstats
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import PATIENCE, descendants, process, wait_for
from mpi_helpers import MPIS, OPTIONS, mpiexec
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


def start_until_output_closes(spawn, script, **options):
    write(START + script)
    child = spawn([*MPIPROF, "app.py"], stdout=subprocess.PIPE, stdin=subprocess.PIPE, **options)
    assert child.stdout.read() == ""
    return child


def kill_the_watcher(child):
    """As a batch system's SIGKILL would, so that the file is the script's own work."""
    (watcher,) = (each.pid for each in descendants() if each.pid != child.pid)
    os.kill(watcher, signal.SIGKILL)
    wait_for(lambda: [each.pid for each in descendants()] == [child.pid], "the watcher to end")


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
        ("kill(signal.SIGKILL)", -9),
        ("ctypes.string_at(0)", -11),
        ("os.abort()", -6),
        ("os.execlp('sh', 'sh', '-c', 'exit 4')", 4),
        ("os.fork() or (work(), os._exit(0)); os.wait(); kill(signal.SIGKILL)", -9),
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
    kill_the_watcher(child)
    child.terminate()
    assert child.wait(PATIENCE) == -signal.SIGTERM
    assert calls()[open_call] == 1


def test_sigterm_inside_malloc_or_the_hook_costs_no_profile(spawn):
    script = "os.close(1)\nwhile True: exec(compile('[0] * 999', os.urandom(4).hex(), 'exec'))"
    for _ in range(3):
        child = start_until_output_closes(spawn, script)
        child.terminate()
        assert child.wait(PATIENCE) == -signal.SIGTERM
        assert calls()["work"] == 1
        os.unlink("mpiprof.0.pstats")


def test_a_call_that_sigkill_ends_counts_up_to_then(spawn):
    script = "def wait(): time.sleep(0.1); stick(ctypes.PyDLL)\nwait()"
    child = start_until_output_closes(spawn, script, stderr=subprocess.PIPE)
    child.kill()
    assert child.stderr.read() == ""
    stats = pstats.Stats("mpiprof.0.pstats").stats
    totals = {key[2]: row[3] for key, row in stats.items() if key[0].endswith("app.py")}
    assert totals["<module>"] > totals["wait"] > totals["stick"] + 0.1 > 0.1


def test_the_watcher_keeps_no_stream_open_that_the_script_has_closed(spawn):
    child = start_until_output_closes(
        spawn, "os.close(1); os.close(2); os.read(0, 1)", stderr=subprocess.PIPE
    )
    assert child.stderr.read() == ""
    assert child.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_handler_that_never_gets_to_run_costs_no_profile(spawn, number):
    child = start_until_output_closes(spawn, "signal.signal(SIGTERM, print); stick(ctypes.CDLL)")
    child.send_signal(number)
    wait_for(Path("mpiprof.0.pstats").exists, "the profile")
    wait_for(lambda: process(child.pid).state == "S", "it to wait again")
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


BLOCKED = """
    import ctypes, os, sys
    from mpi4py import MPI
    def wait(comm):
        comm.Barrier()
        if comm.rank == 0:
            exec(sys.argv[1])
        if comm.rank == 1:  # as a compiled library does, which keeps the GIL
            handle = ctypes.c_void_p(MPI._handleof(comm))
            ctypes.PyDLL(MPI.__file__).MPI_Barrier(handle)
        comm.recv()
    wait(MPI.COMM_WORLD)
"""


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize(
    "ending",
    ["os.kill(int(open('launcher').read()), 15)", "os.kill(os.getpid(), 9)"],
    ids=["the launcher is ended", "a rank is killed"],
)
def test_ranks_that_wait_inside_mpi_keep_their_profiles(mpi, ending):
    def note_pid():
        Path("launcher").write_text(str(os.getpid()))

    write(BLOCKED)
    result = mpiexec(3, [*MPIPROF, "app.py", ending], mpi=mpi, preexec_fn=note_pid)
    assert "Traceback" not in result.stderr
    assert [calls(f"mpiprof.{rank}.pstats")["wait"] for rank in range(3)] == [1, 1, 1]
