"""Takes the terminal while this process is in the foreground, and gives it back as it was."""

import contextlib
import os
import re
import signal
import termios
from typing import Any

from profiler._base.progress import is_terminal_dumb
from profiler._cli.live.spool import Spool
from profiler._cli.terminal import Output, handling, is_our_terminal, window_size

_ENTER = "\x1b[?1049h\x1b[?25l"
_LEAVE = "\x1b[H\x1b[2J\x1b[?25h\x1b[?1049l"
_KEY = re.compile(r"\x1b\[[0-?]*[@-~]|\x1bO.|.", re.DOTALL)
_LOCAL_MODES, _CHARACTERS = 3, 6


def can_draw_on(fd: int) -> bool:
    # A script's `&` leaves a job in the foreground group, and marks it only by ignoring these.
    is_aside = all(signal.getsignal(n) == signal.SIG_IGN for n in (signal.SIGINT, signal.SIGQUIT))
    return is_our_terminal(fd) and not is_terminal_dumb() and not is_aside


class Screen:
    """Enter it after the target has started, which must not inherit its signal handling."""

    def __init__(self, output: Output, spool: Spool | None) -> None:
        self._output, self._fd, self._spool = output, output.fileno(), spool
        self._found: list[Any] | None = None  # the modes, while the terminal is ours
        self._ours: list[Any] = []
        self._shown: list[str] = []
        self._signals: set[int] = set()
        self.size = window_size(self._fd)
        self.has_hung_up = False

    def __enter__(self) -> "Screen":
        with contextlib.ExitStack() as stack:
            # Standard input may be the target's, and others must not find it non-blocking.
            self._keyboard = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, self._keyboard)
            stack.enter_context(handling(signal.SIG_IGN, signal.SIGTTIN, signal.SIGTTOU))
            stack.enter_context(handling(self._note, signal.SIGTSTP, signal.SIGCONT))
            stack.callback(self.release)
            self._undo = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def _note(self, number: int, frame: object) -> None:
        self._signals.add(number)

    @property
    def is_held(self) -> bool:
        return self._found is not None

    @property
    def is_blank(self) -> bool:
        return not self._shown

    def is_in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self._fd) == os.getpgrp()
        except OSError:
            self.has_hung_up = True
            return False

    def _take(self) -> None:
        if self._spool:
            self._spool.hold()
        with contextlib.suppress(termios.error):
            self._found, modes = termios.tcgetattr(self._fd), termios.tcgetattr(self._fd)
            modes[_LOCAL_MODES] &= ~(termios.ECHO | termios.ICANON)
            modes[_CHARACTERS][termios.VMIN], modes[_CHARACTERS][termios.VTIME] = 1, 0
            termios.tcsetattr(self._fd, termios.TCSANOW, modes)
            self._ours = termios.tcgetattr(self._fd)
            self._output.write(_ENTER)

    def release(self) -> None:
        found, self._found, self._shown = self._found, None, []
        if found is None:
            return
        self._output.write(_LEAVE)
        with contextlib.suppress(termios.error):
            # Otherwise a shell has taken the terminal back, and has set modes of its own.
            if termios.tcgetattr(self._fd) == self._ours:
                termios.tcsetattr(self._fd, termios.TCSANOW, found)

    def _step_aside(self) -> None:
        self.release()
        if self._spool and not self.has_hung_up:
            self._spool.let_through()

    def attend(self) -> None:
        """Follows Ctrl-Z, `fg`, `bg` and the window's size."""
        if signal.SIGTSTP in self._signals:
            self._step_aside()
            with handling(signal.SIG_DFL, signal.SIGTSTP):
                self._signals.clear()
                signal.raise_signal(signal.SIGTSTP)
        if signal.SIGCONT in self._signals:
            # After SIGSTOP, which gives no warning, the screen and the modes may be anything.
            self._signals.discard(signal.SIGCONT)
            self.release()
        if not self.is_in_foreground():
            self._step_aside()
        elif not self.is_held:
            self._take()
        if (size := window_size(self._fd)) != self.size:
            self.size, self._shown = size, []
            if self._spool:
                self._spool.resize(size)

    def keys(self) -> list[str]:
        if not self.is_held:
            return []
        try:
            keys = _KEY.findall(os.read(self._keyboard, 4096).decode(errors="replace"))
        except OSError:
            return []
        if "\f" in keys:
            self._shown = []
        return keys

    def show(self, lines: list[str]) -> None:
        """Writes only the lines that have changed."""
        changes = (
            f"\x1b[{index + 1};1H{line}\x1b[K"
            for index, line in enumerate(lines)
            if self._shown[index : index + 1] != [line]
        )
        self._output.write("\x1b[2J" * self.is_blank + "".join(changes))
        self._shown = lines
