"""Draws the work of `profiler._base.progress` as one line on standard error.

rich only renders it. Its own live display would hide the cursor, which then stays hidden after a
kill or Ctrl-Z, and it can't share the terminal with a target.
"""

from __future__ import annotations

import contextlib
import io
import os
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING

from profiler._base.plain_text import printable
from profiler._cli.terminal import handling

if TYPE_CHECKING:
    from profiler._base.progress import Work

_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_COLUMNS = 30

_ERASE = "\r\x1b[K"
_SAVE, _RESTORE = "\x1b7", "\x1b8"
_MAKE_ROOM_BELOW = "\x1bD\x1b[A"
_SCROLL_ALL = "\x1b[r"


def _share(works: list[Work]) -> float | None:
    """Inner work is a part of the outer one's next step. If a step has several, the bar waits."""
    share = None
    for work in reversed(works):
        if work.total:
            reached = min((work.done + (share or 0)) / work.total, 1)
            share = work.shown_share = max(reached, work.shown_share)
    return share


def _render(works: list[Work], columns: int, encoding: str) -> str:
    from rich.console import Console
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    console = Console(
        file=io.TextIOWrapper(io.BytesIO(), encoding),
        force_terminal=True,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=columns,
    )
    share, seconds = _share(works), int(time.monotonic() - works[0].began)
    figures = ("" if share is None else f" {int(share * 100):3}%") + (
        f" {seconds // 60}:{seconds % 60:02}"
    )
    width = min(_BAR_COLUMNS, columns // 4)
    line = Text(printable(": ".join(work.label for work in works if work.label)))
    line.truncate(max(columns - width - len(figures) - 2, 0))
    bar = Text()
    if share is not None or console.color_system:
        pieces = ProgressBar(None if share is None else 1, share or 0, width)
        for piece in console.render(pieces):
            bar.append(piece.text, piece.style)
        bar.truncate(width, pad=True)
    line = Text.assemble(line, " ", bar, figures)
    line.truncate(columns - 1)  # A line that wraps can't be erased.
    with console.capture() as captured:
        console.print(line, end="", soft_wrap=True)
    return captured.get()


def _is_in_background() -> bool:
    try:
        return os.tcgetpgrp(2) not in (0, os.getpgrp())
    except OSError:
        return False


class StatusLine:
    """It is at the cursor. Beside a target it is the last line, kept out of the scrolling."""

    def __init__(self) -> None:
        self._works: list[Work] = []
        self._lock = threading.RLock()
        self._pauses = 0
        self._quiet_since = time.monotonic()
        self._undo = ""
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        self._handlers = contextlib.ExitStack()

    def add(self, work: Work) -> None:
        with self._lock:
            if work.beside_target:
                self._erase()
                self._handlers.enter_context(handling(self._suspend, signal.SIGTSTP))
            self._works.append(work)
        if not self._thread and not self._is_beside_target():
            self._thread = threading.Thread(target=self._keep_drawing, daemon=True)
            # The thread inherits the mask, and so leaves all signals to the main one.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                with contextlib.suppress(RuntimeError):  # At the limit of threads, do without.
                    self._thread.start()
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def remove(self, work: Work) -> None:
        with self._lock:
            if work in self._works:
                self._works.remove(work)
            if not self._works or work.beside_target:
                self._erase()
            if work.beside_target:
                self._handlers.close()

    def _suspend(self, *unused: object) -> None:
        """For Ctrl-Z, after which the shell needs the last line too."""
        with self._lock:
            was_drawn = bool(self._undo)
            self._erase()
            with handling(signal.SIG_DFL, signal.SIGTSTP):
                signal.raise_signal(signal.SIGTSTP)
            if was_drawn:
                self.draw()

    def pause(self) -> None:
        with self._lock:
            self._pauses += 1
            self._erase()

    def resume(self) -> None:
        with self._lock:
            self._pauses -= 1
            # Text that keeps coming shows progress by itself.
            if not self._is_beside_target():
                self._quiet_since = time.monotonic()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._works.clear()
            self._erase()
            self._handlers.close()

    def _is_beside_target(self) -> bool:
        return any(work.beside_target for work in self._works)

    def _keep_drawing(self) -> None:
        while not self._closed.wait(_REDRAW_SECONDS):
            with self._lock:
                if not self._is_beside_target():
                    self.draw()

    def draw(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            is_early = time.monotonic() - self._quiet_since < _DELAY_SECONDS
            if is_early or self._pauses or not self._works or _is_in_background():
                return
            columns, rows = os.get_terminal_size(2)
            encoding = sys.stderr.encoding if sys.stderr else "ascii"
            text = _render(self._works, columns or 80, encoding).encode(encoding, "replace")
            if not self._is_beside_target():
                self._undo = _ERASE
                os.write(2, b"\r" + text + b"\x1b[K")
            elif rows > 2:
                last_line = f"\x1b[{rows};1H\x1b[K"
                start = f"{_MAKE_ROOM_BELOW * (not self._undo)}{_SAVE}\x1b[1;{rows - 1}r{last_line}"
                self._undo = f"{_SAVE}{_SCROLL_ALL}{last_line}{_RESTORE}"
                os.write(2, start.encode() + text + _RESTORE.encode())

    def _erase(self) -> None:
        if self._undo:
            with contextlib.suppress(OSError):
                os.write(2, self._undo.encode())
            self._undo = ""
