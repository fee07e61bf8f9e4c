"""What the two formats share: a region's figures, and access to the file."""

from __future__ import annotations

import contextlib
import fcntl
import io
import os
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

from pyperfdump._messages import error

RUNTIME = "Runtime"
LOCK_PATIENCE = 10.0  # seconds
ELSEWHERE = "Set PDUMP_DUMP_DIR or PDUMP_FILENAME to another place."


class Dump(NamedTuple):
    """One region on one rank."""

    rank: int
    region: str
    #: For each event of any rank, and then for RUNTIME. None was not counted.
    values: dict[str, float | None]


@contextlib.contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        cause = os.strerror(problem.errno) if problem.errno else problem
        raise error(f"Cannot write {path}: {cause}. {ELSEWHERE}") from None


def _lock(file: io.FileIO, path: str) -> None:
    """Takes the lock that HDF5 takes too, as processes without MPI may share the file."""
    deadline = time.monotonic() + LOCK_PATIENCE
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.005)
            continue
        except OSError:
            pass  # Some cluster file systems have no locks.
        return
    raise error(f"Cannot write {path}: a program has it open and locked. Close it there.")


@contextlib.contextmanager
def locked(path: str) -> Iterator[io.FileIO]:
    """Opens or creates the file. Any OSError in the block becomes an `error`."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise error(f"Cannot write {path}, which is no plain file. {ELSEWHERE}")
    with _explained(path), io.FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+") as file:
        _lock(file, path)
        yield file


def check_writable(path: str) -> None:
    """Leaves no file where there was none."""
    with _explained(path):
        try:
            os.stat(path)
        except FileNotFoundError:
            with tempfile.TemporaryFile(dir=os.path.dirname(path), buffering=0) as trial:
                trial.write(b"\n")
        else:
            with locked(path):
                pass
