"""Fixtures that keep a test from the user's things, and what it leaves from the next test."""

import contextlib
import ctypes
import gc
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import (
    IS_ROOT,
    PARANOID,
    descendants,
    descriptors,
    require_event,
    wait_for,
)

from profiler import service

__all__ = [
    "_adopt_orphans",
    "_default_signals",
    "_may_count",
    "_nothing_is_left",
    "_own_cache",
    "in_tmp_path",
    "socket_path",
    "spawn",
    "stops_service",
]

PR_SET_CHILD_SUBREAPER = 36


@pytest.fixture
def spawn():
    """`subprocess.Popen`, for a process that must not outlive the test."""
    with contextlib.ExitStack() as stack:

        def start(command, **options):
            child = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(child.kill)
            return child

        yield start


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


def _is_leaving(process):
    """multiprocessing's helpers exit just after their program. In its exit, none has a command."""
    with contextlib.suppress(OSError):
        command = Path(f"/proc/{process.pid}/cmdline").read_bytes()
        return not command or b"from multiprocessing." in command
    return False


@pytest.fixture(autouse=True)
def _nothing_is_left():
    """Fails any test that leaves a process or a descriptor, and keeps those from the next."""
    before = descriptors()
    yield
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not any(map(_is_leaving, descendants())), "Python's helpers to exit")
    left = descendants()
    wait_for(lambda: not _kill_descendants(), "what was left to die")
    assert not left, f"left running: {left}"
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
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
