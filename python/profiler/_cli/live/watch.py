"""The loops that follow a stream to its end: one draws the view, and one prints lines."""

from __future__ import annotations

import math
import select
import time
from typing import TYPE_CHECKING

from profiler._cli.live.figures import Lines
from profiler._cli.live.history import SHORTEST_STEP, History
from profiler._cli.live.screen import Screen
from profiler._cli.live.spool import Spool
from profiler._cli.terminal import Output, complain
from profiler._counters.summary import Summary, facts_of
from profiler._measure.stream import Stream, receiver_of
from profiler.service import Job

if TYPE_CHECKING:
    from profiler._cli.live.view import State, View

_LOOK_EVERY = 0.02
_LINES = {"j": 1, "\x1b[B": 1, "\x1bOB": 1, "k": -1, "\x1b[A": -1, "\x1bOA": -1}
_PAGES = {"\x1b[6~": 1, "\x1b[5~": -1}


def _has_no_reader(output: Output) -> bool:
    errors = select.poll()
    errors.register(output.fileno(), 0)
    return output.has_failed or bool(errors.poll(0))


class Watch:
    def __init__(
        self, stream: Stream, start: Summary, output: Output, seconds: float | None = None
    ) -> None:
        """It quits after `seconds`. A target of our own has a timeout instead."""
        self._until = time.monotonic() + (seconds or math.inf)
        self._stream, self._start, self._output = stream, start, output
        self._history = History(start)
        self._is_job = isinstance(start, Job)
        self._wants_end = self._has_stopped = False

    def quit(self, *signal: object) -> None:
        """Ends a command of ours, detaches from a process, or leaves a job."""
        self._wants_end = True

    def _receive(self) -> bool:
        """Takes rows for up to a tenth of a second. Returns whether there is more to wait for."""
        if time.monotonic() > self._until:
            self.quit()
        if self._wants_end and not self._has_stopped:
            if self._is_job:
                return False
            self._stream.stop()
            self._has_stopped = True
        until = time.monotonic() + _LOOK_EVERY
        receiver = receiver_of(self._stream)
        while receiver.next_columns():
            if time.monotonic() > until or not receiver.measurement.is_open:
                return True
        return False

    def print_lines(self) -> None:
        lines = Lines(self._start)
        self._output.write(lines.heading)
        has_more = True
        while has_more:
            has_more = self._receive()
            if self._history.advance(facts_of(self._stream)):
                self._output.write(lines.line(self._history.moment()))
            if _has_no_reader(self._output):
                self.quit()

    def _press(self, key: str, state: State) -> None:
        if key in ("q", "Q"):
            self.quit()
        elif key in ("p", "P", " "):
            state.is_paused = not state.is_paused
        state.scroll(_LINES.get(key, 0) + _PAGES.get(key, 0) * state.page)

    def draw(self, view: View, title: str, on_quit: str, spool: Spool | None) -> None:
        from profiler._cli.live.view import State

        state = State(title, on_quit)
        moment, drawn_at, has_news = self._history.moment(), 0.0, False
        with Screen(self._output, spool) as screen:
            if not screen.is_in_foreground():
                complain("Measuring in the background. `fg` shows the view.")
            while not (spool and spool.failure):
                screen.attend()
                for key in (keys := screen.keys()):
                    self._press(key, state)
                if screen.has_hung_up:
                    self.quit()
                state.is_quitting = bool(spool) and self._wants_end
                is_due = time.monotonic() - drawn_at > SHORTEST_STEP * (0.6 if has_news else 2)
                if screen.is_held and (keys or screen.is_blank or (is_due and not state.is_paused)):
                    if not state.is_paused:
                        moment, has_news = self._history.moment(), False
                        state.output = spool.last_lines() if spool else []
                    screen.show(view.draw(moment, state, screen.size))
                    drawn_at = time.monotonic()
                if not self._receive():
                    return
                has_news |= self._history.advance(facts_of(self._stream))
        if spool:
            spool.let_through()
            complain(
                f"No more of the command's output can be held back, as {spool.failure}. Plain "
                "lines follow. To keep the view, redirect the output, or set TMPDIR."
            )
        self.print_lines()
