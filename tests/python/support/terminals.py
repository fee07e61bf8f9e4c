"""A program on a terminal of its own, and what that terminal shows."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte
from helpers import PATIENCE


class Terminal:
    def __init__(self, command, rows=12, stdout=None, **env):
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, 100, 0, 0))
        self.screen = pyte.Screen(100, rows)
        self._emulator = pyte.ByteStream(self.screen)
        self.written = b""
        inherited = {k: v for k, v in os.environ.items() if "COLOR" not in k and k != "COLUMNS"}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(os.fspath, command)],
            stdin=slave,
            stdout=slave if stdout is None else stdout,
            stderr=slave,
            env=inherited | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | env,
        )
        os.close(slave)

    @property
    def lines(self):
        return [line.rstrip() for line in self.screen.display if line.strip()]

    def type(self, keys):
        os.write(self._master, keys.encode())

    def _read(self, deadline):
        """False once the program has closed the terminal."""
        assert select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0], (
            f"gave up waiting, with this on the screen: {self.lines}"
        )
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:
            return False
        self.written += data
        self._emulator.feed(data)
        return True

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self._read(deadline), f"it ended, with this on the screen: {self.lines}"

    def wait_for(self, text):
        self.wait_until(lambda: any(text in line for line in self.lines))

    def finish(self):
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        return self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *unused):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
