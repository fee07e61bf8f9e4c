"""Python in sampled stacks. Its perf trampoline is on only if that is asked for."""

import os
import sys
from pathlib import Path

import pytest
from helpers import execute, perfloom, unwrapped
from interpreters import interpreters

from profiler import StackSampling, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SCRIPT = """
import os
def inner():
    return sum(i * i for i in range(1_000_000))
class Solver:
    def outer(self):
        if os.fork() == 0:
            inner()
            os._exit(0)
        os.wait()
Solver().outer()
print(os.environ.get("PYTHONPERFSUPPORT"))
"""


@pytest.fixture(scope="module")
def new_python():
    for python in interpreters().values():
        probe = "import sys; sys.activate_stack_trampoline; print(sys.executable)"
        if (result := execute([python, "-c", probe])).returncode == 0:
            return result.stdout.strip()
    return pytest.skip("there is no Python 3.12 or later in PATH or pyenv")


def run_script(*command, **settings):
    Path("app.py").write_text(SCRIPT)
    perf = profiler(command, ["task-clock"], stdout="output")
    data = perf.run(stacks=StackSampling(**settings))
    assert data.returncode == 0
    return data, Path("output").read_text().strip()


def test_python_s_functions_are_among_the_native_ones_also_in_a_fork(new_python):
    data, _ = run_script(new_python, "app.py", python=True)
    stacks = data.stacks
    assert (stacks["inner"].kind, stacks["inner"].file) == ("python", os.path.abspath("app.py"))
    assert stacks["inner"].total > 0.4
    whole = {p: w for p, w in stacks.paths().items() if "inner" in p and p[0] != "[cut]"}
    assert all(path[0].startswith("_start") and "Solver.outer" in path for path in whole)
    assert sum(whole.values()) > 0.95 * stacks["inner"].total * stacks.weight
    assert "can overwrite the files" in unwrapped(repr(stacks))
    assert not [pid for pid in stacks.per_process if os.path.exists(f"/tmp/perf-{pid}.map")]


@pytest.mark.parametrize("settings", [{}, {"python": False}])
def test_python_is_left_alone_unless_it_is_asked_for(new_python, settings):
    Path("tool").write_text(f"#!{new_python} -u\n{SCRIPT}")
    Path("tool").chmod(0o755)
    for command in [new_python, "app.py"], ["./tool"]:
        data, variable = run_script(*command, **settings)
        assert (variable, "inner" in data.stacks) == ("None", False)


def test_the_request_holds_behind_another_program_and_over_the_variable(new_python, monkeypatch):
    monkeypatch.setenv("PYTHONPERFSUPPORT", "0")
    assert "inner" in run_script("env", new_python, "app.py", python=True)[0].stacks


def test_a_word_is_no_request():
    with pytest.raises(TypeError, match="True or False"):
        StackSampling(python="no")


FRAGILE = """
import os, threading
def down(n):
    return n and 1 + down(n - 1)
os.closerange(3, 256)
with open("data", "a") as file:
    threading.stack_size(64 << 10)
    thread = threading.Thread(target=lambda: print(down(900), file=file))
    thread.start()
    thread.join()
"""


def test_a_program_that_the_trampoline_would_harm_runs_as_it_does_alone(new_python):
    Path("fragile.py").write_text(FRAGILE)
    assert perfloom("record", "-g", new_python, "fragile.py").returncode == 0
    profiler([new_python, "fragile.py"], ["task-clock"]).run(stacks=True)
    assert Path("data").read_text() == "900\n" * 2


def test_maps_that_the_user_asked_for_stay(new_python):
    data, variable = run_script(new_python, "-X", "perf", "app.py", python=True)
    for pid in data.stacks.per_process:
        os.remove(f"/tmp/perf-{pid}.map")
    assert (variable, "inner" in data.stacks) == ("None", True)


def report_of(*arguments):
    Path("app.py").write_text(SCRIPT)
    assert perfloom("record", *arguments, "app.py").returncode == 0
    return unwrapped(perfloom("report", "-n", "6").stdout)


def test_the_report_lists_python_s_functions(new_python):
    report = report_of("--python", new_python)
    assert "Solver.outer" in report.partition("Python's functions")[2]
    assert "record with --python" not in report


def test_the_report_offers_the_trampoline_with_its_harm(new_python):
    report = report_of("-g", new_python)
    assert "record with --python. Python's perf trampoline can crash" in report


def test_a_python_that_ignored_the_request_is_not_offered_it_again(new_python):
    report = report_of("--python", new_python, "-E")
    assert ("record with --python" in report, "-X perf" in report) == (False, True)


def test_a_python_without_the_trampoline_is_not_offered_it():
    if not (old := [path for minor, path in interpreters().items() if minor < 12]):
        pytest.skip("there is no Python before 3.12 in PATH or pyenv")
    report = report_of("-g", old[0])
    assert "To trace them, record with --calls." in report
    assert ("--python" in report, "-X perf" in report) == (False, False)


def test_calls_that_were_traced_are_not_offered():
    report = report_of("-g", "--calls", sys.executable)
    assert "Python's own functions are not among these." in report
    assert "with --calls" not in report
