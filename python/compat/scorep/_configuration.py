"""scorep.cfg. It lists the variables, and its locks tell whether the directory is in use."""

from __future__ import annotations

import fcntl
import os
import time

NAME = "scorep.cfg"
#: The bytes that are locked: by each rank while it lives, and by its watcher.
_MEASURING, _WRITING = 0, 1
_MOST_WAIT = 60.0  # seconds
_FLOCK = "hhqqi0q"  # struct flock: type, whence, start, length and pid


def _hold(file: int, byte: int) -> None:
    """Unlike flock()'s lock, this one is not inherited by forks."""
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, byte)
    except OSError:
        return


def occupy(folder: str, content: bytes, is_shared: bool) -> None:
    """The file stays open."""
    try:
        file = os.open(f"{folder}/{NAME}", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        os.write(file, content)
    except FileExistsError:
        if not is_shared:
            raise
        file = os.open(f"{folder}/{NAME}", os.O_RDONLY)
    _hold(file, _MEASURING)


def hold_for_writing(folder: str) -> int:
    """Returns the descriptor that has the lock."""
    file = os.open(f"{folder}/{NAME}", os.O_RDONLY)
    _hold(file, _WRITING)
    return file


def read(folder: str) -> bytes:
    try:
        with open(f"{folder}/{NAME}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _is_held(folder: str, byte: int) -> bool:
    """It only asks. If it took the lock, ranks that start together would see each other."""
    try:
        with open(f"{folder}/{NAME}", "rb") as file:
            import struct

            question = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0)
            answer = struct.unpack(_FLOCK, fcntl.fcntl(file, fcntl.F_GETLK, question))
    except OSError:
        return False
    return bool(answer[0] != fcntl.F_UNLCK)


def is_in_use(folder: str) -> bool:
    """It waits while the results of a run that was killed are being written."""
    deadline = time.monotonic() + _MOST_WAIT
    while not _is_held(folder, _MEASURING) and time.monotonic() < deadline:
        if not _is_held(folder, _WRITING):
            return False
        time.sleep(0.02)
    return True
