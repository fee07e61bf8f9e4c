"""The experiment directory. Nothing in it is deleted: an earlier one is renamed."""

from __future__ import annotations

import errno
import fcntl
import os
import time

import _perfloom_boot
from scorep import _configuration, _environment, _progress
from scorep._job import Rendezvous
from scorep._messages import SetupError, say

with _perfloom_boot.OwnPackage():
    from profiler._base import folder_layout, rank_environment, rank_leftovers

_VARIABLE = "SCOREP_EXPERIMENT_DIRECTORY"


def _stamp() -> str:
    return f"{time.strftime('%Y%m%d_%H%M')}_{time.monotonic_ns()}{os.getpid()}"


def _wait_for_turn(folder: int, rendezvous: Rendezvous | None) -> None:
    """Gives up in the end, since the lock may be the user's own, or not to be had on NFS."""
    for _ in range(200):
        kind = fcntl.LOCK_SH if rendezvous and rendezvous.decision() else fcntl.LOCK_EX
        try:
            return fcntl.flock(folder, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:
            break
    return None


def _require_movable(path: str, needed: list[str]) -> list[str]:
    """Returns what it holds."""
    if not os.path.isdir(path):
        raise SetupError(f"{path} is a file. Set {_VARIABLE} to another name.")
    if not _environment.flag("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", True):
        raise SetupError(
            f"{path} exists, and SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY is false. Move it, or set "
            f"{_VARIABLE} to another name."
        )
    entries = os.listdir(path)
    for other in map(os.path.realpath, needed if entries else []):
        if os.path.commonpath([path, other]) == path:
            raise SetupError(
                f"The experiment directory {path} would be renamed, but the run needs {other}. "
                f"Set {_VARIABLE} to a folder of its own."
            )
    return entries


def _plan(path: str, needed: list[str]) -> tuple[str, str, str]:
    """Where to write, where what is there goes if anything is, and what to say about it."""
    other = f"{path}-{_stamp()}"
    if _configuration.is_in_use(path):
        return other, "", f"Another run is writing to {path}, so this one writes to {other}."
    entries = _require_movable(path, needed) if os.path.exists(path) else []
    if entries and _configuration.NAME not in entries:
        return path, other, f"{path} held no experiment. Its files are now in {other}."
    return path, other if entries else "", ""


def _agree(rendezvous: Rendezvous, path: str, needed: list[str]) -> tuple[str, str, str]:
    """No rank changes anything before there is a decision, so its maker saw no other's work."""
    parent = os.path.dirname(path)
    try:
        if not rendezvous.decision():
            own, aside, remark = _plan(path, needed)
            if rendezvous.propose(f"{os.path.basename(own)}/{os.path.basename(aside)}"):
                return own, aside, remark
    except (SetupError, OSError):
        if not rendezvous.decision():
            rendezvous.withdraw()
            raise
    own, _, aside = (rendezvous.new_name() or rendezvous.decision()).partition("/")
    return os.path.join(parent, own), aside and os.path.join(parent, aside), ""


def _set_aside(path: str, aside: str) -> None:
    """Every rank tries, and one succeeds: from then on, `aside` is a folder that is not empty."""
    try:
        os.rename(path, aside)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST):
            raise


def _signature() -> bytes:
    """Tells one launch's directories from another's, if each rank has its own."""
    is_needed = "{rank}" in _environment.text(_VARIABLE)
    return f"# launch {folder_layout.key()}\n".encode() if is_needed else b""


def _set_leftover_aside(path: str, needed: list[str]) -> None:
    """Of a rank of an earlier launch, which this launch may not have."""
    parent = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
    try:
        _wait_for_turn(parent, None)
        content = _configuration.read(path)
        if b"{rank}" in content and _signature() not in content:
            _, aside, _ = _plan(path, needed)
            if aside:
                _set_aside(path, aside)
    finally:
        os.close(parent)


def _set_leftovers_aside(needed: list[str]) -> None:
    pattern = os.path.expanduser(_environment.text(_VARIABLE))
    for path in rank_leftovers.paths_of_others(
        pattern, rank_environment.rank(), rank_environment.size()
    ):
        try:
            _set_leftover_aside(_environment.absolute(path, follows_links=True), needed)
        except (SetupError, OSError):
            continue


def _claim(path: str, needed: list[str], rendezvous: Rendezvous | None) -> str:
    parent = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
    try:
        _wait_for_turn(parent, rendezvous)
        path, aside, remark = (
            _agree(rendezvous, path, needed) if rendezvous else _plan(path, needed)
        )
        if aside:
            _set_aside(path, aside)
        if remark:
            say(remark)
        os.makedirs(path, exist_ok=True)
        _configuration.occupy(path, _environment.listing() + _signature(), bool(rendezvous))
        os.makedirs(f"{path}/{_progress.FOLDER}", exist_ok=True)
        if rendezvous:
            rendezvous.sign(f"{path}/{_progress.FOLDER}")
        if rendezvous and aside:
            rendezvous.succeed(f"{aside}/{_progress.FOLDER}", os.path.basename(aside))
    finally:
        os.close(parent)
    if rendezvous:
        rendezvous.leave()
    return path


def place() -> tuple[int, int]:
    """The rank of this process among those that share the directory, and their number."""
    rank, size = rank_environment.rank(), rank_environment.size()
    if "{rank}" in _environment.text(_VARIABLE):
        return 0, 1
    if size is None and rank:
        say(
            f"The launcher does not say how many ranks there are, so rank {rank} gets an "
            "experiment directory of its own. Start the ranks with mpiexec or srun."
        )
    return (rank, size) if size else (0, 1)


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def create(needed: list[str], rank: int, size: int) -> str:
    """Returns its absolute path. It refuses to rename a folder that has one of `needed`."""
    given = rank_environment.expand(_environment.text(_VARIABLE))
    path = given or f"scorep-{_stamp()}"
    try:
        path = _environment.absolute(os.path.expanduser(path), follows_links=True)
        parent, name = os.path.split(path)
        os.makedirs(parent, exist_ok=True)
        rendezvous = None
        if size > 1:
            rendezvous = Rendezvous(
                parent, f"{rank_environment.identity()}/{given and name}", rank, size
            )
        needed = [*filter(None, [_working_directory(), *needed])]
        path = _claim(path, needed, rendezvous)
    except OSError as error:
        raise SetupError(
            f"Cannot create the experiment directory {path}: {error.strerror}. Set {_VARIABLE} to "
            "a new name in a folder that you can write to."
        ) from None
    _set_leftovers_aside(needed)
    return path
