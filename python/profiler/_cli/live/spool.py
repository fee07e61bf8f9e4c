"""Holds back what a command writes to the terminal, for as long as the view covers that."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import tempfile
import termios
import threading
from collections.abc import Iterator
from typing import BinaryIO

from profiler._cli.terminal import Output, complain, is_our_terminal, short_path, window_size
from profiler._measure.profiler import profiler, setup_of

_CHUNK = 1 << 16
_TAIL_BYTES = 1 << 13
_MOST_REPLAYED = 1 << 20
_MOST_HELD = 1 << 30
_OUTPUT_MODES = 1
_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)|\x1b\(B")


class Spool:
    """The command gets a terminal of its own. Into a file or a pipe its C library would buffer
    whole blocks, which a signal would lose.

    What is held back lies in a temporary file with a name, so that it outlives even SIGKILL.
    """

    def __init__(self, terminal: Output) -> None:
        self._terminal = terminal
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        modes = termios.tcgetattr(self._slave)
        modes[_OUTPUT_MODES] &= ~termios.OPOST  # The real terminal does that.
        termios.tcsetattr(self._slave, termios.TCSANOW, modes)
        self.resize(window_size(terminal.fileno()))
        self._lock = threading.Lock()
        self._file: BinaryIO | None = None
        self._path = ""
        self._size = 0
        self._unwritten = self._tail = b""
        self._is_holding, self._is_mid_line = True, False
        #: Why no more can be held back. The command then waits until `let_through()`.
        self.failure: str | None = None

    def close(self) -> None:
        os.close(self._master)
        os.close(self._slave)

    def connect(self, perf: profiler) -> None:
        """Streams that lead anywhere but to the view's terminal stay as they are."""
        stdin = subprocess.DEVNULL if is_our_terminal(0) else None
        stdout, stderr = (self._slave if is_our_terminal(n) else None for n in (1, 2))
        setup = setup_of(perf)
        setup.streams, setup.leaves_terminal = (stdin, stdout, stderr), True

    def resize(self, size: os.terminal_size) -> None:
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", *size[::-1], 0, 0))

    def last_lines(self) -> list[str]:
        """Roughly as a terminal would show them, but without their codes."""
        text = _CODES.sub("", self._tail.decode(errors="replace")).rstrip()
        lines = text.split("\n")[-50:] if text else []
        return [line.rstrip("\r").rpartition("\r")[2].expandtabs() for line in lines]

    def _write(self, data: bytes) -> None:
        if data:
            self._terminal.write(os.fsdecode(data))
            self._is_mid_line = not data.endswith(b"\n")

    def _keep(self, data: bytes) -> None:
        try:
            if not self._file:
                fd, self._path = tempfile.mkstemp(".log", "perfloom-top-")
                self._file = open(fd, "r+b", buffering=0)  # noqa: SIM115
            while data:
                written = self._file.write(data)
                self._size, data = self._size + written, data[written:]
            if self._size > _MOST_HELD:
                self.failure = "it has reached 1 GiB"
        except OSError as error:
            self.failure = f"writing a temporary file failed ({error.strerror})"
            self._unwritten += data

    def _take_some(self) -> bool:
        try:
            data = os.read(self._master, _CHUNK)
        except BlockingIOError:
            return False
        with self._lock:
            self._tail = (self._tail + data)[-_TAIL_BYTES:]
            if not self._is_holding:
                self._write(data)
            elif self.failure:
                self._unwritten += data
            else:
                self._keep(data)
        return True

    def _read(self, done: threading.Event) -> None:
        readable = select.poll()
        readable.register(self._master, select.POLLIN)
        while not done.wait(0.05 if self.failure and self._is_holding else 0):
            if not (self.failure and self._is_holding) and readable.poll(100):
                self._take_some()

    def hold(self) -> None:
        with self._lock:
            self._is_holding = True

    def _end_line(self) -> None:
        self._write(b"\n" * self._is_mid_line)

    def let_through(self) -> None:
        """Writes what was held back. If the terminal does not get it all, the file stays."""
        with self._lock:
            self._is_holding = False
            file, size, self._file, self._size = self._file, self._size, None, 0
            if file:
                with file:
                    file.seek(max(size - _MOST_REPLAYED, 0))
                    data = file.read()
                if size > _MOST_REPLAYED:
                    data = data[data.find(b"\n") + 1 :]
                self._write(data)
            self._write(self._unwritten)
            self._unwritten = b""
            if size or self.failure:
                self._end_line()
            if size > _MOST_REPLAYED:
                complain(
                    f"That was the end of {size:,} bytes of output. All of them are in "
                    f"{short_path(self._path)}."
                )
            elif file and not self._terminal.has_failed:
                with contextlib.suppress(OSError):
                    os.unlink(self._path)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """In a thread, so that the command never waits for a redraw."""
        done = threading.Event()
        reader = threading.Thread(target=self._read, args=(done,), daemon=True)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()
            self.hold()
            # Not for ever: a child that the command left behind may go on writing.
            for _ in range(256):
                if not self._take_some():
                    break
            self.let_through()
            self._end_line()
