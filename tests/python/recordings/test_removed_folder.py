"""In a working directory that has been removed, each thing works or says why it can't."""

import os
import sys

import pytest
from helpers import execute, unwrapped

import profiler
from profiler._cli.main import main

REMEDY = "working directory has been removed. Change to another, or give an absolute path."
EVENTS = ["page-faults"]


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """The parent of the removed folder. It has a recording, run.loom."""
    with profiler.profiler(["true"], EVENTS).stream(output=tmp_path / "run") as stream:
        stream.wait()
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [
        "record true",
        "record -r 2 true",
        "record --detach -o {}/job true",
        "stat -o out true",
        "report ../run.loom",
        "report {}/run.loom --html page.html",
        "compare ../run.loom ../run.loom",
        *(f"export {{}}/run.loom -o out.{kind}" for kind in ("csv", "h5", "otf2", "perfetto")),
    ],
)
def test_a_command_refuses_a_relative_path(outside, words, capfd):
    assert main([word.format(outside) for word in words.split()]) == 125
    assert REMEDY in unwrapped(capfd.readouterr().err)


@pytest.mark.parametrize(
    "words",
    [
        "stat true",
        "record -g -o {}/new true",
        "record -r 2 -o {}/new true",
        "report {}/run.loom",
        "report {0}/run.loom --html {0}/page.html",
        "compare {0}/run.loom {0}/run.loom",
        "export {0}/run.loom -o {0}/out.perfetto",
        "list page-faults",
        "config --cflags",
    ],
)
def test_a_command_works_with_absolute_paths(outside, words):
    assert main([word.format(outside) for word in words.split()]) == 0


@pytest.mark.parametrize(
    "call",
    [
        profiler.trace,
        lambda: profiler.regions(output="run"),
        lambda: profiler.load("../run.loom"),
        lambda: profiler.profiler(["true"], EVENTS).stream(output="run"),
        lambda: profiler.profiler(["true"], EVENTS).detach("job"),
        lambda: profiler.profiler(["true"], EVENTS).repeat(2).save("runs"),
        lambda: profiler.regions().to_csv("regions.csv"),
        lambda: profiler.regions().to_hdf5("regions.h5"),
    ],
)
@pytest.mark.usefixtures("outside")
def test_a_call_refuses_a_relative_path(call):
    with pytest.raises(profiler.ProfilerError, match=REMEDY):
        call()


@pytest.mark.parametrize(
    ("words", "variables"),
    [
        ("mpiprof -c pass", {}),
        ("scorep -c pass", {}),
        ("scorep app.py", {}),
        ("scorep --instrumenter-file=setup.py -c pass", {}),
        ("scorep -c pass", {"SCOREP_FILTERING_FILE": "filter"}),
    ],
)
@pytest.mark.usefixtures("outside")
def test_a_runner_refuses_a_relative_path(words, variables):
    result = execute([sys.executable, "-m", *words.split()], env=os.environ | variables)
    assert result.returncode == 2
    assert result.stderr.endswith(f"{REMEDY}\n")


def test_the_runners_work_with_absolute_paths(outside):
    (outside / "exp").mkdir()
    (outside / "exp/earlier").touch()
    env = os.environ | {
        "SCOREP_EXPERIMENT_DIRECTORY": f"{outside}/exp",
        "MPIPROF_OUT": f"{outside}/out.pstats",
    }
    for runner, output in ("scorep", "exp/profile.cubex"), ("mpiprof", "out.pstats"):
        result = execute([sys.executable, "-m", runner, "-c", "pass"], env=env)
        assert result.returncode == 0, result.stderr
        assert (outside / output).exists()


def test_a_relative_socket_is_refused(outside, monkeypatch, capfd):
    monkeypatch.setenv("PERFLOOM_SOCKET", "socket")
    assert main(["jobs"]) == 125
    assert REMEDY in unwrapped(capfd.readouterr().err)
