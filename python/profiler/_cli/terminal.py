"""Where the command's own text goes, and how it shares the terminal."""

import contextlib
import os
import re
import select
import shlex
import signal
import sys
from collections.abc import Callable, Iterator

from profiler._base import progress
from profiler._base.checks import check_not_recorded
from profiler._base.errors import ProfilerError
from profiler._base.plain_text import printable, wrap

#: The exit status for a failure of perfloom itself.
OUR_FAILURE = 125


def _write_all(fd: int, text: str) -> None:
    """The target may share the stream, and may have made it non-blocking."""
    data = memoryview(os.fsencode(text))
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            room = select.poll()
            room.register(fd, select.POLLOUT)
            room.poll()


def is_our_terminal(fd: int) -> bool:
    """Whether it is the one that /dev/tty names."""
    try:
        return os.isatty(fd) and os.tcgetpgrp(fd) >= 0
    except OSError:
        return False


def window_size(fd: int) -> os.terminal_size:
    columns = lines = 0
    with contextlib.suppress(OSError):
        columns, lines = os.get_terminal_size(fd)
    return os.terminal_size((columns or 80, lines or 24))


@contextlib.contextmanager
def handling(handler: Callable[..., None] | signal.Handlers, *numbers: int) -> Iterator[None]:
    """A signal that was ignored stays so."""
    with contextlib.ExitStack() as stack:
        for number in numbers:
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def short_path(path: str) -> str:
    """As one would type it in this folder."""
    with contextlib.suppress(OSError):
        path = path.removeprefix(os.path.join(os.getcwd(), ""))
    return printable(shlex.quote(f"./{path}" if path.startswith(("-", "~")) else path))


def complain(message: str) -> None:
    lines = (wrap(f"perfloom: {line}") for line in message.split("\n"))
    if sys.stderr:
        with contextlib.suppress(OSError), progress.aside(2):
            # In one write, because other ranks share the stream.
            print("".join(f"{line}\n" for line in lines), end="", file=sys.stderr, flush=True)


def is_own_file(path: str) -> bool:
    """False for a device, a pipe, or a descriptor's name: those are never emptied or renamed."""
    if path == "-" or re.fullmatch(r"/dev/std\w+|/(dev|proc/.+)/fd/\d+", os.path.normpath(path)):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


class Output:
    """A file, "-" for standard output, or None for standard error. With `fd`, it is open already.

    A failed write must not disturb the target, so it is raised only at the end of the `with` block.
    """

    def __init__(self, path: str | None, fd: int | None = None) -> None:
        self._name = {None: "standard error", "-": "standard output"}.get(path, path)
        self._is_standard = path in (None, "-")
        self._failure: OSError | None = None
        #: Whether standard error is free for other text.
        self.is_apart = path is not None
        # Emptied only at the first write, so that a run that fails to start leaves old results.
        self._is_stale = False
        # Likewise, a file that is made here goes again if nothing is written.
        self._unused_path: str | None = None
        try:
            if fd is not None:
                self._fd = os.dup(fd)
            elif path is None:
                self._fd = os.dup(2) if sys.stderr else os.open(os.devnull, os.O_WRONLY)
            elif path == "-":
                self._fd = os.dup(1)
            else:
                check_not_recorded(path)
                self._is_stale = os.path.isfile(path) and is_own_file(path)
                self._unused_path = None if os.path.lexists(path) else path
                self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise self._explain(error) from None

    def _explain(self, error: OSError) -> ProfilerError:
        remedy = "Redirect it elsewhere" if self._is_standard else "Give another with -o"
        return ProfilerError(f"Cannot write to {self._name}: {error.strerror}. {remedy}.")

    def fileno(self) -> int:
        return self._fd

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def write(self, text: str) -> None:
        self._unused_path = None
        try:
            if self._is_stale:
                os.ftruncate(self._fd, 0)
                self._is_stale = False
            if not self._failure:
                with progress.aside(self._fd):
                    _write_all(self._fd, text)
        except OSError as error:
            self._failure = error

    def write_data(self, text: str) -> None:
        """Names stay exact for the program that reads them, but a terminal would obey them."""
        self.write("\n".join(map(printable, text.split("\n"))) if os.isatty(self._fd) else text)

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        os.close(self._fd)
        if self._unused_path:
            with contextlib.suppress(OSError):
                os.unlink(self._unused_path)
        if self._failure and not isinstance(self._failure, BrokenPipeError) and kind is None:
            raise self._explain(self._failure)
