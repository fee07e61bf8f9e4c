"""Writes and reads repeats in a recording: NAME.loom/run-N.loom. See docs/format.md."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from profiler import _native
from profiler._base import checks, folder_layout, progress, rank_environment
from profiler._base.errors import ArgumentError, RecordingError
from profiler._counters.samples import Samples
from profiler._recordings import recording
from profiler._repeats.series import Series, has_succeeded, was_interrupted

if TYPE_CHECKING:
    from profiler._repeats.figures import Figures

_INTERRUPTED = "interrupted-"


class RunFolders:
    """For a `with` block. It writes to NAME.loom.new until `put_in_place`, as one run does."""

    def __init__(self, path: checks.Path, planned: int) -> None:
        if rank_environment.label() and "{rank}" not in checks.text(path, "The recording's path"):
            raise ArgumentError(
                "Ranks can't share a recording of repeats. Put {rank} into its name."
            )
        self.path = checks.recording_path(path)
        self._planned = planned
        self._new = f"{self.path}.new"
        self._folder = self._new
        self._lock = -1

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RecordingError(
                f"Cannot write {self.path}: {error.strerror}. Record into a folder that exists, "
                "has room, and that this user may write."
            ) from None

    def _mark(self, name: str) -> None:
        with self._writing():
            os.close(os.open(f"{self._folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o600))

    def __enter__(self) -> RunFolders:
        _native.folder_make_way(self.path)
        with self._writing():
            os.mkdir(self._new, 0o700)
            self._lock = os.open(self._new, os.O_RDONLY | os.O_DIRECTORY)
        # Some network file systems have no locks.
        with contextlib.suppress(OSError):
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            self._mark(f"{folder_layout.PLANNED}{self._planned}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def of_run(self, number: int) -> checks.RunFolder:
        return checks.RunFolder(folder_layout.run_folder(self._folder, number))

    def put_in_place(self) -> None:
        """Call it once a run has started. An earlier recording then becomes NAME.loom.old."""
        if self._folder != self.path:
            _native.folder_put_in_place(self.path)
            self._folder = self.path

    def mark_interrupted(self, number: int) -> None:
        """A program that handles Ctrl-C may end as if nothing had happened."""
        self._mark(f"{_INTERRUPTED}{number}")

    def __exit__(self, *exception: object) -> None:
        # Closing would not be enough while a fork holds the descriptor too.
        with contextlib.suppress(OSError):
            fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)
        if self._folder == self._new:
            with contextlib.suppress(RecordingError):
                _native.folder_remove(self._new)


def save(series: Series, path: checks.Path) -> str:
    results = [run for run in series.runs if isinstance(run, Samples)]
    if len(results) < len(series.runs):
        raise ArgumentError(
            "These runs are recordings already, and saving would lose their regions and calls. "
            "Copy their folders instead."
        )
    with RunFolders(path, series.planned) as folders:
        for index, result in enumerate(results):
            result.save(folders.of_run(index + 1))
            if index in series.interrupted:
                folders.mark_interrupted(index + 1)
        folders.put_in_place()
    return folders.path


def read(
    path: str,
    differences: bool,
    figures: Figures | None = None,
    narrow: Callable[[recording.Recording], recording.Recording] | None = None,
) -> Series:
    """With `figures`, the runs are added to those, and keep neither their rows nor their functions.

    They are read again if they are asked for. `narrow` gives the part of each that is wanted.
    """
    runs: dict[int, recording.Recording] = {}
    unreadable, marked = [], folder_layout.numbered(path, _INTERRUPTED)
    for number in progress.each("Reading runs", folder_layout.run_numbers(path)):
        try:
            folder = folder_layout.run_folder(path, number)
            run = recording.read(folder, differences, keeps_rows=not figures)
        except RecordingError as error:
            unreadable.append(f"Run {number}: {error}")
            continue
        runs[number] = run = narrow(run) if narrow else run
        if figures:
            # Whether any other run counts is known only at the end.
            if has_succeeded(run) and not was_interrupted(run) and number not in marked:
                figures.add(len(runs) - 1, run)
            recording.forget_functions(run)
    if not runs:
        raise RecordingError(" ".join([f"{path} has no run left. Record it again.", *unreadable]))
    planned = max(len(runs) + len(unreadable), *folder_layout.numbered(path, folder_layout.PLANNED))
    series = Series([*runs.values()], planned, path)
    series.numbers, series.unreadable = list(runs), unreadable
    series.interrupted |= {index for index, number in enumerate(runs) if number in marked}
    if figures:
        figures.add_rest(series)
    return series
