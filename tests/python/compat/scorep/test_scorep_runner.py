"""Under `python -m scorep`, a script behaves as under plain `python`."""

import os
import re
import sys
from pathlib import Path

import pytest
from helpers import execute
from scorep_helpers import SCOREP, attempt, entries, environment, profiled, run, write

import profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SURROUNDINGS = """
import os, pickle, signal, sys, traceback
class Point: pass
def work(): pass
work()
print(sys.argv, sys.path, sys.flags, sys._xoptions, sys.orig_argv[1:], sys.warnoptions)
print(__name__, __file__, sorted(globals()), len(traceback.extract_stack()), pickle.dumps(Point()))
print([signal.getsignal(number) for number in range(1, 32)], input(), os.getenv("LC_CTYPE"))
"""


def both(command, flags=(), runner=("-m", "scorep"), **variables):
    """The status and the output under plain Python, which must be those under the runner."""
    plain, measured = (
        execute([sys.executable, *words], env=environment(**variables), input="typed\n")
        for words in ([*flags, *command], [*flags, *runner, *command])
    )
    assert measured.stderr == plain.stderr
    assert (measured.returncode, measured.stdout) == (plain.returncode, plain.stdout)
    return plain


@pytest.mark.parametrize(
    ("flags", "command"),
    [
        ([], ["sub/app.py", "--help", "", "-m", "scorep", "--"]),
        (["-OO", "-uB", "-X", "dev", "-Werror", "-bW", "once"], ["sub/app.py"]),
        (["-I", "--check-hash-based-pycs", "never"], ["--", "-dash.py"]),
        ([], ["-m", "sub.app", "word"]),
    ],
)
def test_the_script_finds_the_same_surroundings(flags, command):
    write("sub/app.py", SURROUNDINGS)
    write("-dash.py", SURROUNDINGS)
    assert both(command, flags, LC_ALL=None, LC_CTYPE=None, LANG="C").returncode == 0
    assert profiled()["__main__:work"] == 1


def test_a_flag_that_shares_its_dash_with_m_is_kept():
    write("app.py", "import sys; print(sys.flags.optimize)")
    assert execute([sys.executable, "-Omscorep", "app.py"], env=environment()).stdout == "1\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("1 / 0", 1),
        ("sys.exit(7)", 7),
        ("sys.exit('why')", 1),
        ("signal.raise_signal(signal.SIGINT)", -2),
        ("os.chdir('/'); sys.path.clear(); sys.stdout.close()", 0),
    ],
)
def test_the_traceback_and_the_status_are_the_same_and_results_are_written(ending, status):
    write("app.py", f"import os, signal, sys\ndef work():\n    {ending}\nwork()")
    assert both(["app.py"]).returncode == status
    assert entries()["__main__:work"] == 1


def test_a_missing_script_gets_pythons_error_and_no_directory():
    assert both(["absent.py"]).returncode == 2
    assert os.listdir() == []


def test_results_are_written_last_and_only_by_the_first_process():
    script = """
        import atexit, os, scorep, sys, threading, time
        def handler(): pass
        def in_fork(): pass
        def in_thread(): pass

        if not os.fork():
            in_fork()
            scorep.user.force_finalize()
            sys.exit()
        os.wait()
        print(os.path.exists("exp/traces.otf2"))
        atexit.register(handler)
        threading.Timer(0.1, in_thread).start()
    """
    assert run(script) == "False\n"
    found = entries()
    assert [found[f"__main__:{name}"] for name in ("handler", "in_fork", "in_thread")] == [1] * 3


@pytest.mark.parametrize("runner", [["-m", "scorep"], []])
def test_the_script_may_have_its_own_module_named_profiler(runner):
    write("profiler.py", "def mine(): return 'mine'")
    script = """
        import multiprocessing, profiler, scorep, sys

        @scorep.user.region("steps")
        def steps():
            yield profiler.mine()

        def child():
            print(*steps())

        if __name__ == "__main__":
            scorep.register()
            process = multiprocessing.get_context("spawn").Process(target=child)
            process.start()
            process.join()
            print(*steps(), sys.modules["profiler"] is profiler)
    """
    write("app.py", script)
    result = execute([sys.executable, *runner, "app.py"], env=environment())
    assert (result.stdout, result.stderr) == ("mine\nmine True\n", "")
    assert entries()["profiler:mine"] == 2


def test_the_script_may_use_perfloom_itself():
    script = """
        import profiler, scorep
        with profiler.regions() as r, profiler.region("ours"), scorep.user.region("theirs"):
            try:
                profiler.load("absent.loom")
            except profiler.RecordingError:
                pass
        print(sorted(r))
    """
    assert run(script, "--noinstrumenter") == "['ours', 'user:theirs']\n"
    assert entries() == {"ours": 1, "user:theirs": 1}


def test_a_further_interpreter_leaves_the_instrumenter_as_it_is():
    pytest.importorskip("_testcapi", reason="this Python was built without its test modules")
    script = """
        import _testcapi, scorep
        def work(): pass
        with scorep.instrumenter.enable():
            _testcapi.run_in_subinterp("pass")
            work()
    """
    result = attempt(script, "--noinstrumenter")
    (said,) = result.stderr.splitlines()
    assert (result.returncode, "The calls of a sub-interpreter are missing" in said) == (0, True)
    assert entries()["__main__:work"] == 1


def test_without_the_site_module_the_script_and_its_workers_are_measured():
    import scorep

    folders = [str(Path(module.__file__).parents[1]) for module in (profiler, scorep)]
    script = """
        import multiprocessing, sys
        def work(): pass
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
            work()
            print(sys.flags.no_site, sys._getframe().f_back)
    """
    write("app.py", script)
    env = environment(PYTHONPATH=":".join(folders))
    result = execute([sys.executable, "-S", "-m", "scorep", "app.py"], env=env)
    assert (result.stdout, result.stderr) == ("1 None\n", "")
    assert entries()["__main__:work"] == 2


def test_options_that_cannot_be_honoured_get_one_warning():
    quiet = "--thread=pthread", "--user", "--compiler", "--mpp=none", "--nocuda"
    result = attempt(
        "print('ran')", "--mpp=shmem", "--cuda", *quiet, "--cuda", "--io=runtime:posix"
    )
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert re.fullmatch(r"scorep: .* --mpp=shmem, --cuda, --io=runtime:posix\. .*\n", result.stderr)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--noinstrumenter"], "There is no script"),
        (["--instrumenter-type=fast", "app.py"], "'fast' is no instrumenter type"),
        (["--instrumenter-file=absent.py", "app.py"], "no instrumenter file 'absent.py'"),
    ],
)
def test_a_bad_command_line_is_explained(words, message):
    result = execute([*SCOREP, *words])
    assert result.returncode == 2
    assert message in result.stderr


def test_help_needs_no_script():
    result = execute([*SCOREP, "--help"])
    assert (result.returncode, result.stderr) == (0, "")
    assert "--noinstrumenter" in result.stdout


def test_verbose_names_the_directory():
    result = attempt("", "--verbose")
    assert result.stdout == ""
    assert os.path.realpath("exp") in result.stderr


@pytest.mark.parametrize(("option", "value"), [("--mpp", "mpi"), ("--thread", "pthread")])
def test_a_value_after_a_space_is_not_taken_for_the_script(option, value):
    os.mkdir(value)
    result = attempt("", option, value)
    assert result.returncode == 2
    assert f"Write {option}={value}" in result.stderr
