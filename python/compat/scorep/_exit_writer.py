"""Writes the results from another Python, where the measured process can't.

At os._exit, on SIGTERM and after MPI_Finalize, the process runs that itself: see at_exit.h.
For a crash, SIGKILL, MPI_Abort or an exec, a watcher waits from the start. It is no child of the
program, and has only its standard error. The process ends it when the results are written.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import marshal
import os
import sys
import time

import _perfloom_boot
from scorep import _configuration
from scorep._messages import say
from scorep._results import Results

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    #: A pid, and the time at which that process started.
    _Process = tuple[int, bytes]

_CODE = f"import {__name__} as writer; writer.main()"
#: Fields of /proc/PID/stat, counted from the state.
_START_TIME, _START_OF_STACK = 19, 25
#: Seconds between looks at the process, with a pidfd that tells of its end and without.
_SELDOM, _OFTEN = 0.5, 0.05


def _status(pid: int) -> list[bytes]:
    """Empty once it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return []
    return [] if fields[:1] in ([b"Z"], [b"X"]) else fields


def _is_alive(process: _Process) -> bool:
    return _status(process[0])[_START_TIME : _START_TIME + 1] == [process[1]]


def _stack_of(pid: int) -> bytes:
    """A fork keeps it, and an exec moves it. Empty if the process has ended, or is hidden."""
    stack = b"".join(_status(pid)[_START_OF_STACK : _START_OF_STACK + 1])
    return b"" if stack == b"0" else stack


def _relatives(recording: str) -> set[int]:
    """The processes that are recording, and this one's children, which may be about to."""
    pids: set[int] = set()
    try:
        tails = (name for name in os.listdir(recording) if name.endswith(".tail"))
        pids.update(int(name.split("-")[1]) for name in tails)
        for thread in os.listdir("/proc/self/task"):
            with open(f"/proc/self/task/{thread}/children", "rb") as file:
                pids.update(map(int, file.read().split()))
    except (OSError, ValueError, IndexError):
        pass
    return pids


def _environment() -> list[bytes]:
    """Without what would have it recorded."""
    variables = {k: v for k, v in os.environb.items() if not k.startswith(b"PERFLOOM_")}
    preloaded = variables.get(b"LD_PRELOAD", b"").replace(b":", b" ").split()
    variables[b"LD_PRELOAD"] = b" ".join(path for path in preloaded if b"libperfloom" not in path)
    return [b"=".join(variable) for variable in variables.items()]


class ExitWriter:
    def __init__(self, results: Results, import_path: list[str]) -> None:
        with _perfloom_boot.OwnPackage():  # not in the watcher, which stays small
            from profiler import _native

        self._release = _native.at_exit_release
        self._results = results
        self._watcher: _Process | None = None
        self._import_path = [path for path in import_path if os.path.isabs(path)]
        # In a program that embeds Python or is frozen, it may be the program itself.
        self.is_armed = os.path.basename(sys.executable or "").startswith("python")
        if not self.is_armed:
            return
        own, environment = _status(os.getpid()), _environment()
        try:
            # When the first process of a container ends, all others do.
            if own and os.getpid() != 1:
                watched = os.getpid(), own[_START_TIME], own[_START_OF_STACK]
                command = [*self._command(watched), b"watch"]
                pid = _native.at_exit_detach(command, environment, results.folder)
                self._watcher = (pid, theirs[_START_TIME]) if (theirs := _status(pid)) else None
        except OSError as error:
            say(
                f"No process can be started to write the results after a crash: {error.strerror}. "
                f"Export {results.recording} yourself in that case."
            )
        _native.at_exit_arm(self._command(self._watcher), environment)

    def _command(self, other: tuple[int | bytes, ...] | None) -> list[bytes]:
        code = f"import sys; sys.path[:] = {self._import_path!a}; {_CODE}"
        state = marshal.dumps((vars(self._results), other)).hex()
        options = ["-S", "-X", f"utf8={sys.flags.utf8_mode}"]
        words = [sys.executable, *options, "-c", code, state]
        return [os.fsencode(word) for word in words]

    def has_forks_to_await(self) -> bool:
        """Whether forks of this process live on, which the watcher can wait for."""
        if not self._watcher or self._results.size > 1:
            return False
        stack = _stack_of(os.getpid())
        others = _relatives(self._results.recording) - {os.getpid()}
        return any(_stack_of(pid) == stack for pid in others)

    @property
    def takes_over(self) -> bool:
        """Whether the results are left to the watcher, which is still the user who began them."""
        return bool(self._watcher) and self._results.is_out_of_reach

    def dismiss(self) -> None:
        if not self._results.awaits_forks and not self.takes_over:
            _dismiss(self._watcher)
        self._release()


def _dismiss(watcher: _Process | None) -> None:
    try:
        if watcher and _is_alive(watcher):
            os.kill(watcher[0], _signal.SIGKILL)
    except OSError:  # After a change of user. It goes when this process does.
        return
    deadline = time.monotonic() + 1
    while watcher and _is_alive(watcher) and time.monotonic() < deadline:
        time.sleep(0.0005)


def _drop_standard_error() -> None:
    os.dup2(1, 2)  # which is /dev/null


def _follow_standard_error(pid: int) -> None:
    """Its reader may be waiting for the end of the stream."""
    try:
        is_shared = os.path.samestat(os.stat(f"/proc/{pid}/fd/2"), os.fstat(2))
    except OSError as error:
        is_shared = not isinstance(error, FileNotFoundError) or not _status(pid)
    if not is_shared:
        _drop_standard_error()


def _is_another_program(pid: int, stack: bytes) -> bool:
    if _stack_of(pid) in (b"", stack):
        return False
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            command = file.read()
    except OSError:
        return False
    return bool(command) and _CODE.encode() not in command


def _await_end(process: _Process, stack: bytes) -> None:
    import select

    pid = process[0]
    try:
        descriptors = [os.pidfd_open(pid)]
    except (AttributeError, OSError):
        descriptors = []
    while _is_alive(process) and not _is_another_program(pid, stack):
        if select.select(descriptors, [], [], _SELDOM if descriptors else _OFTEN)[0]:
            return
        _follow_standard_error(pid)


def _await_forks(results: Results, *, waits: bool) -> bool:
    """Forks inherit the lock on the recording. Returns whether one has it."""
    import fcntl

    try:
        folder = os.open(results.recording, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(folder, fcntl.LOCK_SH | (0 if waits else fcntl.LOCK_NB))
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(folder)
    return False


def _watch(results: Results, pid: int, start: bytes, stack: bytes) -> None:
    """It works in the experiment directory, which a later run may rename."""
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    lock = _configuration.hold_for_writing(".")
    _await_end((pid, start), stack)
    results.folder = os.getcwd()
    results.note_end(pid)
    results.conclude([], is_cut=True, has_forks=_await_forks(results, waits=False))
    if results.awaits_forks:
        os.close(lock)
        _drop_standard_error()
        _await_forks(results, waits=True)
        results.folder = os.getcwd()
        results.conclude_forks()


def _end_by_sigterm() -> None:
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGTERM])
    _signal.raise_signal(_signal.SIGTERM)


def main() -> NoReturn:
    packed, task, *rest = sys.argv[1:]
    try:
        results = Results()
        state, other = marshal.loads(bytes.fromhex(packed))
        vars(results).update(state)
        if task == "watch":
            _watch(results, *other)
        elif not (other and results.is_out_of_reach):
            if task == "terminated":
                results.note_end(os.getpid())
            is_cut = task != "stopped"
            results.conclude(rest[1:], is_cut=is_cut, has_forks=is_cut and rest[0] == "1")
            if not results.awaits_forks:
                _dismiss(other)
    except FileNotFoundError:
        pass  # The directory has been removed.
    finally:
        if task == "terminated":
            _end_by_sigterm()
    os._exit(0)
