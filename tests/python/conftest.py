"""Fixtures. The tests run against the installed package and the real kernel."""

import contextlib
import ctypes
import functools
import gc
import json
import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest
from helpers import (
    IS_ROOT,
    PARANOID,
    announced,
    descendants,
    descriptors,
    output_of,
    python,
    require_event,
    wait_for,
)
from region_helpers import build
from stack_helpers import build_callers

import profiler
from profiler import service

SOURCES = Path(__file__).parent.parent / "fixtures"
MARKED_FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-pthread", f"-I{SOURCES.parent.parent}"]
PR_SET_CHILD_SUBREAPER = 36
NOBODY = 65534

# The interpreter may lie where only root can read, so all is imported before privileges go.
BECOME_ORDINARY = f"""
import importlib, json, os, pkgutil, resource, sys, warnings
sys.path.insert(0, sys.argv.pop(1))
import profiler
need_numpy = "_arrays", "_frames", "_mean_timeline", "_plots"
for module in pkgutil.walk_packages(profiler.__path__, "profiler."):
    if module.name.split(".")[1] not in ("__main__", *need_numpy):
        importlib.import_module(module.name)
import linecache, locale, tokenize, traceback
if os.geteuid() == 0:
    os.setgroups([])
    os.setgid({NOBODY})
    os.setuid({NOBODY})
from profiler import *
"""


@pytest.fixture(scope="session")
def public_folder():
    """A folder that every user can read, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="perfloom-tests-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def program(public_folder):
    """program("NAME") is the path of tests/fixtures/NAME.c, compiled."""

    @functools.cache
    def build(name):
        path = public_folder / name
        flags = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-pthread", "-fno-pie", "-no-pie"]
        output_of(["cc", *flags, "-o", path, SOURCES / f"{name}.c"])
        path.chmod(0o755)
        return str(path)

    return build


@pytest.fixture(scope="session")
def workload(program):
    """workload("threads", 4, "pages", 5000) is a command. See workload.c for the steps."""
    path = program("workload")
    return lambda *steps: [path, *map(str, steps)]


@pytest.fixture(scope="session")
def watched_address(workload):
    """Of the variable that the steps `writes` and `reads` access, such as "0x404028"."""
    return output_of(workload("address", "-")).strip()


@pytest.fixture(scope="session")
def as_ordinary_user(public_folder):
    """Runs code without privileges, with the API imported, and returns its variable `result`."""
    library = public_folder / "library"
    shutil.copytree(Path(profiler.__file__).parent, library / "profiler")
    if IS_ROOT:
        output_of(["chmod", "-R", "a+rX", library])

    def run(code, *arguments):
        script = f"{BECOME_ORDINARY}{textwrap.dedent(code)}\nprint(json.dumps(result))"
        return json.loads(output_of(python(script, library, *arguments), cwd=public_folder))

    return run


@pytest.fixture
def spawn():
    """`subprocess.Popen`, for a process that must not outlive the test."""
    with contextlib.ExitStack() as stack:

        def start(command, **options):
            child = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(child.kill)
            return child

        yield start


@pytest.fixture
def at_terminal(spawn):
    """Starts a command in the foreground of a new terminal. Returns it, and the keyboard."""
    master, slave = os.openpty()
    with open(master, "wb", buffering=0) as keyboard, open(slave, "rb") as terminal:
        yield lambda command, **options: (
            spawn(["setsid", "--ctty", *command], stdin=terminal, **options),
            keyboard,
        )


@pytest.fixture(scope="session", autouse=True)
def _may_count():
    """At this level, Debian's and Ubuntu's kernels let an ordinary user count nothing."""
    if PARANOID > 2 and not IS_ROOT:
        require_event("task-clock")


@pytest.fixture(scope="session", autouse=True)
def _adopt_orphans():
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


@pytest.fixture(scope="session", autouse=True)
def _default_signals():
    """A shell's background job ignores these, and the targets would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The MPI interposer is built once for all tests, and never into the user's cache."""
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    os.environ.setdefault("PIP_CACHE_DIR", os.path.join(users, "pip"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("MPICC", None)


def _kill_descendants():
    family = descendants(zombies=True)
    for member in family:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(member.pid, signal.SIGKILL)
            os.waitpid(member.pid, 0)
    return family


@pytest.fixture(autouse=True)
def _nothing_is_left():
    """Fails any test that leaves a process or a descriptor, and keeps those from the next."""
    before = descriptors()
    yield
    left = descendants()
    wait_for(lambda: not _kill_descendants(), "what was left to die")
    assert not left
    if descriptors() != before:
        gc.collect()
        assert descriptors() == before


@pytest.fixture(autouse=True)
def socket_path(_nothing_is_left, monkeypatch):
    """Keeps every test from the user's own service. pytest's folders are too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="loom-", dir="/tmp") as folder:
        path = Path(folder, "run", "socket")
        monkeypatch.setenv("PERFLOOM_SOCKET", str(path))
        yield path


@pytest.fixture
def stops_service(socket_path, tmp_path, monkeypatch):
    """For a test that starts the service. It works in an empty folder."""
    monkeypatch.chdir(tmp_path)
    yield
    monkeypatch.setenv("PERFLOOM_SOCKET", str(socket_path))
    if socket_path.is_socket() and (stopped := service.stop()):
        wait_for(lambda: stopped.pid not in [p.pid for p in descendants()], "the service to exit")


@pytest.fixture
def start_job(stops_service, workload, tmp_path):
    """start_job("NAME", STEP...) returns a job and its program's pid, once the steps are taken.

    The program then waits for the file NAME.go.
    """

    def start(name, *steps, period=0.01, events=("page-faults",), **options):
        mark = tmp_path / f"{name}.pid"
        mark.unlink(missing_ok=True)
        command = workload(*steps, "announce", mark, "await", f"{name}.go")
        job = profiler.profiler(command, events).detach(name, period, **options)
        return job, announced(mark)[0]

    return start


@pytest.fixture(scope="session")
def marked(public_folder):
    """marked("nest", 1000) is a command that has regions. See marked.c for the scenarios."""
    path = build("cc", SOURCES / "marked.c", public_folder / "marked", *MARKED_FLAGS)
    os.chmod(path, 0o755)
    return lambda *words: [path, *map(str, words)]


@pytest.fixture(scope="session")
def marked_library(public_folder):
    flags = [*MARKED_FLAGS, "-shared", "-fPIC", "-fopenmp"]
    return build("cc", SOURCES / "marked.c", public_folder / "libmarked.so", *flags)


@pytest.fixture(scope="session")
def callers(public_folder):
    """callers("faults", 400, "split") is a command with known stacks. See callers.c."""
    path = build_callers(public_folder / "callers")
    return lambda *words: [path, *map(str, words)]


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
