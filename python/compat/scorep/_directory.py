"""The experiment directory. Nothing in it is deleted: an earlier one is renamed."""

from __future__ import annotations

import fcntl
import os
import time

from scorep import _environment
from scorep._messages import SetupError, say

_VARIABLE = "SCOREP_EXPERIMENT_DIRECTORY"
#: A run holds a lock on this file while it lives.
_CONFIGURATION = "scorep.cfg"


def _stamp() -> str:
    return f"{time.strftime('%Y%m%d_%H%M')}_{time.monotonic_ns()}{os.getpid()}"


def _wait_for_turn(folder: int) -> None:
    """Gives up in the end, since the lock may be the user's own, or not to be had on NFS."""
    for _ in range(200):
        try:
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:
            break
    return None


def _is_in_use(path: str) -> bool:
    try:
        with open(f"{path}/{_CONFIGURATION}", "rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _set_aside(path: str, needed: list[str]) -> None:
    if not os.path.isdir(path):
        raise SetupError(f"{path} is a file. Set {_VARIABLE} to another name.")
    if not _environment.flag("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", True):
        raise SetupError(
            f"{path} exists, and SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY is false. Move it, or set "
            f"{_VARIABLE} to another name."
        )
    entries = os.listdir(path)
    if not entries:
        return
    for other in map(os.path.realpath, needed):
        if os.path.commonpath([path, other]) == path:
            raise SetupError(
                f"The experiment directory {path} would be renamed, but the run needs {other}. "
                f"Set {_VARIABLE} to a folder of its own."
            )
    renamed = f"{path}-{_stamp()}"
    os.rename(path, renamed)
    if _CONFIGURATION not in entries:
        say(f"{path} held no experiment. Its files are now in {renamed}.")


def _occupy(path: str) -> None:
    os.makedirs(path, exist_ok=True)
    # It stays open. Unlike flock()'s lock, this one is not inherited by forks.
    file = os.open(f"{path}/{_CONFIGURATION}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    os.write(file, _environment.listing())
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(file)


def _claim(path: str, needed: list[str]) -> str:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    parent = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
    try:
        _wait_for_turn(parent)
        if _is_in_use(path):
            taken, path = path, f"{path}-{_stamp()}"
            say(f"Another run is writing to {taken}, so this one writes to {path}.")
        elif os.path.exists(path):
            _set_aside(path, needed)
        _occupy(path)
    finally:
        os.close(parent)
    return path


def create(needed: list[str]) -> str:
    """Returns its absolute path. It refuses to rename a folder that has one of `needed`."""
    path = _environment.text(_VARIABLE) or f"scorep-{_stamp()}"
    try:
        path = os.path.realpath(os.path.expanduser(path))
        if rank := _environment.rank():
            path += f".rank-{rank}"
        return _claim(path, [".", *filter(None, needed)])
    except OSError as error:
        raise SetupError(
            f"Cannot create the experiment directory {path}: {error.strerror}. Set {_VARIABLE} to "
            "a new name in a folder that you can write to."
        ) from None
