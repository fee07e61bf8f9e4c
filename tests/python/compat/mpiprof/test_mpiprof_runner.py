"""`python -m mpiprof` runs a script as Python does, and records what cProfile does."""

import os
import pstats
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import execute, output_of, perfloom
from mpi_helpers import MPIS, mpiexec
from mpiprof_helpers import MPIPROF, both, calls, write

import profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WORK = "def work(): pass\nwork()\n"

VARIED = """
import atexit, signal, time
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def numbers():
    yield from map(abs, range(5))
def fail():
    raise ValueError
class Point:
    def __init__(self):
        self.items = sorted([3, 1, 2], key=lambda item: -item)
        self.items.append(len(self.items))
        dict.fromkeys("ab"), str.maketrans("a", "b"), "a b".split()
def even(n):
    return n == 0 or odd(n - 1)
def odd(n):
    return n != 0 and even(n - 1)
def catch():
    try:
        yield
    except KeyError:
        yield next(iter([]), None)
def nap():
    time.sleep(0.05)
fib(10), sum(numbers()), Point(), nap(), even(6), odd(3)
thrown = catch()
next(thrown), thrown.throw(KeyError)
try:
    [].pop()
except IndexError:
    pass
try:
    fail()
except ValueError:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
atexit.register(fib, 3)
"""


def shape(path):
    """Without the times, and without what cProfile records of its own runner and of imports."""
    stats = pstats.Stats(path).stats

    def from_script(callers):
        return {(Path(k[0]).name, *k[1:]): row[:2] for k, row in callers.items() if is_own(k)}

    def is_own(key):
        return key[0].endswith("app.py") or key[2] == "signal"

    return {
        (Path(key[0]).name, *key[1:]): (row[:2] if is_own(key) else None, from_script(row[4]))
        for key, row in stats.items()
        if (is_own(key) or from_script(row[4])) and "importlib" not in key[0]
    }


def test_the_profile_is_that_of_cprofile():
    write(VARIED)
    output_of([*MPIPROF, "app.py"])
    output_of([sys.executable, "-m", "cProfile", "-o", "reference", "app.py"])
    ours = shape("mpiprof.0.pstats")
    assert ours == shape("reference")
    assert ours["app.py", 3, "fib"][0] == (1, 177)
    assert ("~", 0, "<built-in method _signal.signal>") in ours
    stats = pstats.Stats("mpiprof.0.pstats").stats
    (nap,) = (row for key, row in stats.items() if key[2] == "nap")
    sleep = stats["~", 0, "<built-in method time.sleep>"]
    assert nap[2] < nap[3] >= sleep[2] >= 0.05
    assert list(sleep[4].values()) == [(1, 1, *sleep[2:4])]


def test_a_bound_builtin_does_not_become_the_caller_of_what_follows():
    """Such are pybind11's methods. Python 3.13 tells of no return from them after `*arguments`."""
    write(f"import types\nbound = types.MethodType(len, [])\nbound(), bound(*[])\n{WORK}")
    output_of([*MPIPROF, "app.py"])
    assert shape("mpiprof.0.pstats")["app.py", 4, "work"][1] == {("app.py", 1, "<module>"): (1, 1)}


@pytest.mark.parametrize(
    "command", [["app.py"], ["-m", "app"], ["-c", WORK], ["-"], ["folder"], ["--", "-dash.py"]]
)
def test_the_profile_has_nothing_but_the_script(command):
    for name in ("app.py", "folder/__main__.py", "-dash.py"):
        write(WORK, name)
    output_of([*MPIPROF, *command], input=WORK)
    assert calls() == {"<module>": 1, "work": 1}


def test_functions_with_one_label_are_added_up():
    write("first, second = lambda: 1, lambda: 2\nfirst(), second(), second()")
    output_of([*MPIPROF, "app.py"])
    assert calls() == {"<module>": 1, "<lambda>": 3}


def test_own_times_add_up_to_the_scripts_total():
    write(VARIED)
    output_of([*MPIPROF, "app.py"])
    stats = pstats.Stats("mpiprof.0.pstats")
    (total,) = (row[3] for row in stats.stats.values() if not row[4])
    assert stats.total_tt == pytest.approx(total)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="only the main thread is profiled")
def test_threads_that_are_in_one_function_at_once_are_no_recursion():
    script = """
        import threading, time
        barrier = threading.Barrier(3)
        def meet(depth):
            return meet(depth - 1) if depth else (barrier.wait(), time.sleep(0.05))
        def run():
            meet(1)
        threads = [threading.Thread(target=run) for _ in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """
    write(script)
    output_of([*MPIPROF, "app.py"])
    stats = pstats.Stats("mpiprof.0.pstats").stats
    (row,) = (row for key, row in stats.items() if key[2] == "meet")
    assert row[:2] == (3, 6)
    assert row[3] >= 0.15
    assert {key[2]: sums[:2] for key, sums in row[4].items()} == {"run": (3, 3), "meet": (3, 3)}


def test_a_profile_that_outgrows_its_room_says_so_and_the_script_goes_on():
    write(f"{WORK}for n in range(400): exec(compile('', str(n) * 20_000, 'exec'))\nprint('end')")
    result = execute(["prlimit", f"--as={512 << 20}", *MPIPROF, "app.py"])
    assert (result.returncode, result.stdout) == (0, "end\n")
    assert "lacks the calls from then on. Raise `ulimit -v`" in result.stderr
    assert calls()["work"] == 1


def test_a_limit_on_files_below_the_profiles_room_does_no_harm():
    write(WORK)
    output_of(["prlimit", f"--fsize={1 << 20}", *MPIPROF, "app.py"])
    assert calls()["work"] == 1


def test_a_script_that_uses_scorep_gets_both_results_at_os_exit():
    write(f"import os, scorep\nscorep.register()\n{WORK}os._exit(3)")
    env = os.environ | {"SCOREP_EXPERIMENT_DIRECTORY": "exp"}
    # With no stream to read to its end, this waits for neither's watcher.
    status = subprocess.call([*MPIPROF, "app.py"], env=env, stderr=subprocess.DEVNULL)
    assert (status, calls()["work"], os.path.exists("exp/profile.cubex")) == (3, 1, True)


def test_the_script_finds_the_same_surroundings():
    script = """
        import os, pickle, profiler, signal, sys, traceback
        class Point: pass
        print(sys.argv, sys.path, sys.flags, sorted(os.environ.items()), profiler.MINE, input())
        print(__name__, __file__, sorted(globals()), len(traceback.extract_stack()))
        print(pickle.dumps(Point()), "mpi4py" in sys.modules, os.listdir("/proc/self/fd"))
        print([signal.getsignal(number) for number in range(1, 32)], signal.signal.__doc__)
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    write(script)
    write("MINE = 1", "profiler.py")
    assert both("app.py", "-o", "--help", "", "--", input="typed\n").returncode == 0


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("1 / 0", 1),
        ("sys.exit(7)", 7),
        ("sys.exit('why')", 1),
        ("raise KeyboardInterrupt", -2),
        ("os._exit(3)", 3),
        ("os.chdir('/'); sys.path.clear(); sys.stdout.close()", 0),
    ],
)
def test_the_traceback_and_the_status_are_the_same(ending, status):
    write(f"import os, sys\ndef work():\n    {ending}\nwork()")
    assert both("app.py").returncode == status
    assert calls()["work"] == 1
    assert sorted(os.listdir()) == ["app.py", "mpiprof.0.pstats"]


def test_a_script_that_cannot_start_gets_pythons_error():
    write("def")
    assert [both(name).returncode for name in ("absent.py", "app.py")] == [2, 1]
    assert os.listdir() == ["app.py"]


def test_children_and_forks_write_nothing():
    script = """
        import os, subprocess, sys
        subprocess.run([sys.executable, "-c", "pass"])
        if not os.fork():
            sys.exit()
        print(os.wait()[1], os.listdir())
    """
    write(script)
    result = execute([*MPIPROF, "app.py"])
    assert (result.stdout, result.stderr) == ("0 ['app.py']\n", "")
    assert calls()["<built-in method posix.wait>"] == 1


@pytest.mark.parametrize(
    ("options", "variables", "name"),
    [
        (["-o", "a{rank}.{x}"], {"PMI_RANK": "3"}, "a3.{x}"),
        (["-oa.prof", "--"], {"MPIPROF_OUT": "other"}, "a.prof"),
        (["--outfile=a.prof"], {"PMI_RANK": "0", "PMI_SIZE": "2"}, "a.0.prof"),
        (["--out", "a.prof"], {"PMIX_RANK": "5"}, "a.5.prof"),
        ([], {"MPIPROF_OUT": "b{rank}", "SLURM_PROCID": "2"}, "b2"),
        ([], {"MPIPROF_OUT": ""}, "mpiprof.0.pstats"),
    ],
)
def test_the_output_is_named_by_the_pattern(options, variables, name):
    write(f"{WORK}import sys; print(sys.argv)")
    output = output_of([*MPIPROF, *options, "app.py", "--", "-o"], env=os.environ | variables)
    assert output == "['app.py', '-o']\n"
    assert set(os.listdir()) == {name, "app.py"}
    assert calls(name)["work"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "There is no script"),
        (["-o"], "-o needs a file's name"),
        (["--sort", "app.py"], "no option '--sort'"),
        (["-o", "absent/x", "app.py"], "No such file or directory. Give another path."),
        (["-o", "x" * 300, "app.py"], "File name too long"),
        (["-o", ".", "app.py"], "is a folder"),
        (["-o", "/dev/null", "app.py"], "no plain file"),
        (["-o", "app.py", "app.py"], "is the script itself"),
    ],
)
def test_a_bad_command_fails_before_the_script(words, message):
    write("print('ran')")
    result = execute([*MPIPROF, *words])
    assert (result.returncode, result.stdout, os.listdir()) == (2, "", ["app.py"])
    assert message in result.stderr


def test_a_failed_write_is_told_and_keeps_the_status_and_the_earlier_file():
    write("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); exit(3)")
    Path("out").write_text("earlier")
    result = execute([*MPIPROF, "-o", "out", "app.py"])
    assert result.returncode == 3
    assert "File too large. Give another path" in result.stderr
    assert (Path("out").read_text(), sorted(os.listdir())) == ("earlier", ["app.py", "out"])


def launch(name, size, ranks, *options, ending=""):
    write(f"import os\ndef {name}(): pass\n{name}()\n{ending}")
    for rank in ranks:
        place = {"PMI_RANK": str(rank), "PMI_SIZE": str(size), "PERFLOOM_LAUNCH": name}
        execute([*MPIPROF, *options, "app.py"], env=os.environ | place)


def profiles():
    """The launch that each file is from."""
    paths = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".py")
    return {str(path): "".join({"old", "new"} & set(calls(path))) for path in paths}


@pytest.mark.parametrize(
    ("pattern", "name"), [("p{rank}", "p{}"), ("a.prof", "a.{}.prof"), ("{rank}/p", "{}/p")]
)
def test_a_launch_with_fewer_ranks_sets_the_other_profiles_aside(pattern, name):
    for rank in range(4):
        os.mkdir(str(rank))
    launch("old", 4, [0, 1, 3], "-o", pattern)
    launch("new", 3, [2, 0], "-o", pattern)
    assert profiles() == {name.format(rank): "new" for rank in (0, 2)} | {
        f"{name.format(rank)}.earlier": "old" for rank in (1, 3)
    }


def test_a_launch_that_dies_early_leaves_the_earlier_profiles_under_other_names():
    launch("old", 2, [0, 1])
    for _ in range(2):
        launch("new", 2, [1], ending="syntax error")
    assert profiles() == {f"mpiprof.{rank}.pstats.earlier": "old" for rank in range(2)}


def test_a_run_that_was_given_a_name_like_a_ranks_is_left_alone():
    launch("old", 1, [0], "-o", "a.1.prof")
    launch("new", 1, [0], "-o", "a.prof")
    assert profiles() == {"a.1.prof": "old", "a.prof": "new"}


def test_a_second_profiler_is_not_passed_over_in_silence():
    write("import cProfile\nwith cProfile.Profile(): pass")
    told = "mpiprof: The script set a profiler" if sys.version_info < (3, 12) else "ValueError: "
    assert execute([*MPIPROF, "app.py"]).stderr.splitlines()[-1].startswith(told)


def test_it_runs_inside_a_trace():
    write(WORK)
    assert perfloom("record", "--calls", "--", *MPIPROF, "app.py").returncode == 0
    assert calls() == {"<module>": 1, "work": 1}
    recording = profiler.load("run.loom")
    assert (recording.calls["__main__:work"].calls, recording.complete) == (1, True)


def test_without_mpi4py_only_the_wrapper_fails():
    packages = Path(profiler.__file__).parents[1]
    import mpiprof

    os.mkdir("only")
    for path in (packages / "profiler", packages / "_perfloom_boot.py", Path(mpiprof.__path__[0])):
        Path("only", path.name).symlink_to(path)
    write(f"{WORK}from mpiprof.profiler import MPIProfiler\nMPIProfiler(None)")
    env = os.environ | {"PYTHONPATH": "only"}
    result = execute([sys.executable, "-S", *MPIPROF[1:], "app.py"], env=env)
    assert "MPIProfiler needs mpi4py. Install it: pip install 'perfloom[mpi]'" in result.stderr
    assert calls()["work"] == 1


@pytest.mark.parametrize("mpi", MPIS)
def test_each_rank_has_a_file_of_its_own(mpi):
    write(
        "from mpi4py import MPI\ndef work(): pass\nfor _ in range(MPI.COMM_WORLD.rank + 1): work()"
    )
    result = mpiexec(2, [*MPIPROF, "-o", "all.prof", "app.py"], mpi=mpi)
    assert result.returncode == 0, result.stderr
    assert [calls(f"all.{rank}.prof")["work"] for rank in range(2)] == [1, 2]
