"""Runs a target again and again, with the same input each time."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import stat
import sys
import termios
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from profiler._base import checks, progress
from profiler._base.errors import ArgumentError, ProfilerError, ProfilerWarning, warn
from profiler._counters.summary import Summary, facts_of
from profiler._measure.daemon_client import Background
from profiler._repeats.repeats import Repeats
from profiler._repeats.repeats_text import shortfalls
from profiler._repeats.series import Run, Series

if TYPE_CHECKING:
    from profiler._base.checks import Redirection
    from profiler._measure.profiler import profiler

MOST_RUNS = 1_000_000
ENDING_SIGNALS = signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM


class _Input:
    """The target's standard input. One that was given as a path is opened anew for each run."""

    def __init__(self, given: Redirection) -> None:
        self._fd, self._offset, self._waiting = -1, None, 0
        # A run says what is wrong with one that is closed.
        with contextlib.suppress(OSError, ValueError, OverflowError):
            if given is not None and not isinstance(given, str | bytes | os.PathLike):
                self._fd = given if isinstance(given, int) else given.fileno()
                self._offset = os.lseek(self._fd, 0, os.SEEK_CUR)

    def _bytes_in_pipe(self) -> int:
        with contextlib.suppress(OSError, OverflowError):
            mode = os.fstat(self._fd).st_mode
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                size = fcntl.ioctl(self._fd, termios.FIONREAD, bytes(4))
                return int.from_bytes(size, sys.byteorder)
        return 0

    def rewind(self) -> None:
        if self._offset is not None:
            os.lseek(self._fd, self._offset, os.SEEK_SET)
        had_input, self._waiting = self._waiting, self._bytes_in_pipe()
        if had_input and not self._waiting:
            raise ArgumentError(
                "A run has used up its input, which is a pipe, so the next would get none. Put the "
                "input into a file, and give that as standard input."
            )


def turns(stdin: Redirection, count: int, warmup: int, timeout: float | None) -> Iterator[int]:
    """Prepares each run, and gives its number: from 1, and 0 for a warm-up.

    `stdin` is None if no program is started.
    """
    if stdin is None and not checks.timeout_ns(timeout):
        raise ArgumentError(
            "To repeat the measurement of something that is already running, say how long each "
            "run lasts: --duration 1s, or timeout=1 in Python."
        )
    source = _Input(stdin)
    with progress.Work("Repeating", warmup + count, beside_target=True) as work:
        for number in range(1 - warmup, count + 1):
            source.rewind()
            yield max(number, 0)
            work.advance()


def was_asked_to_end(run: Summary) -> bool:
    return not run.timed_out and -(run.returncode or 0) in ENDING_SIGNALS


def is_gone(run: Summary) -> bool:
    """Whether the process that is watched has exited."""
    return not facts_of(run).run["argv"] and not run.timed_out


def gather(runs: list[Run], planned: int, last_is_interrupted: bool) -> Series:
    series = Series(runs, planned)
    if last_is_interrupted:
        series.interrupted.add(len(runs) - 1)
    return series


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProfilerWarning)
        yield


def repeat(
    perf: profiler,
    make_run: Callable[[Background], Run],
    stdin: Redirection,
    n: int,
    warmup: int,
    timeout: float | None,
) -> Repeats:
    count = checks.whole_number(n, "The number of runs", 1, MOST_RUNS)
    warmup = checks.whole_number(warmup, "warmup", 0, MOST_RUNS)
    runs: list[Run] = []
    perf.repeats, running, is_cut = None, 0, False
    try:
        with Background() as background:
            for turn, number in enumerate(turns(stdin, count, warmup, timeout)):
                perf.data, running = None, number
                # The first run has said which events can't be counted.
                with _without_warnings() if turn else contextlib.nullcontext():
                    run = make_run(background)
                running = 0
                if number:
                    runs.append(run)
                is_cut = background.is_cut = was_asked_to_end(run)
                if is_cut or is_gone(run):
                    break
    except BaseException as error:
        if running and perf.data is not None:
            runs.append(perf.data)
            is_cut = isinstance(error, KeyboardInterrupt)
        perf.repeats = Repeats(gather(runs, count, is_cut)) if runs else None
        if isinstance(error, ProfilerError | KeyboardInterrupt):
            vars(error)["repeats"] = perf.repeats
        raise
    if not runs:
        raise ProfilerError(
            "The target was ended during the warm-up, so nothing was measured. Run it again."
        )
    series = gather(runs, count, is_cut)
    repeats = perf.repeats = Repeats(series)
    if said := " ".join(shortfalls(series)):
        warn(said)
    return repeats
