"""Opens recordings."""

from __future__ import annotations

import os

from profiler import _arguments, _native
from profiler._calls import Calls
from profiler._columns import Columns
from profiler._errors import warn
from profiler._regions import Regions, read_regions
from profiler._samples import Samples
from profiler._summary import Facts, Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._arguments import Path


class Replay:
    """Gives a recording's rows a piece at a time, as a `Measurement` gives live ones."""

    def __init__(self, path: Path, differences: bool) -> None:
        name = os.path.expanduser(_arguments.text(path, "The recording's path"))
        lacks_ending = not os.path.isdir(name) and os.path.isdir(f"{name}.loom")
        self.path = f"{name}.loom" if lacks_ending else name
        self.timeline = _native.timeline_new(differences)
        self._replay: _native.Replay | None = _native.replay_open(self.path)

    @property
    def is_open(self) -> bool:
        return self._replay is not None

    def _read(self) -> None:
        if self._replay and not _native.replay_read(self._replay, self.timeline):
            self._replay = None

    def join(self) -> None:
        """Reads up to where the columns are known."""
        while self.is_open and _native.timeline_stage(self.timeline) < _native.STAGE_RUNNING:
            self._read()

    def regions(self) -> Regions:
        started = Facts.of(self.timeline).native["started"]
        return read_regions(self.path, started["monotonic_ns"])

    def receive(self, columns: Columns) -> None:
        self._read()
        columns.take(self.timeline)

    def close(self, columns: Columns | None) -> None:
        self._replay = None

    def check_recording(self) -> None:
        """Nothing is being written."""

    def signal(self, number: int) -> None:
        """There is no target."""

    def stop(self) -> None:
        self.close(None)


class Recording(Summary):
    """What a NAME.loom folder holds. It has the attributes of `samples`, apart from the rows."""

    def __init__(self, path: str, samples: Samples, regions: Regions) -> None:
        self.path = path
        self.samples = samples
        self.regions = regions
        self._calls: Calls | None = None

    def _facts(self) -> Facts:
        return self.samples._facts()

    @property
    def calls(self) -> Calls:
        """Each function's calls and times, if they were traced."""
        if self._calls is None:
            self._calls = Calls(self.regions._facts().processes)
        return self._calls

    @property
    def _has_calls(self) -> bool:
        return bool(self._facts().run["probe"]["calls"]["is_wanted"])

    @property
    def problems(self) -> list[str]:
        """What is damaged in it, and what failed while it was written."""
        return self._facts().native["problems"] + self.regions.problems

    @property
    def complete(self) -> bool:
        """False if the final row is missing, anything is damaged, or the program crashed."""
        return super().complete and not self.regions.problems

    @property
    def rotated(self) -> bool:
        """Whether its earliest rows were rotated away. The totals still count from the start."""
        return bool(self._facts().progress["starts_late"])

    def __repr__(self) -> str:
        from profiler._text import printable

        regions = f"\n\n{self.regions!r}" if self.regions._facts().has_news else ""
        calls = f"\n\n{self.calls!r}" if self._has_calls else ""
        return f"{printable(self.path)}\n{self.samples!r}{regions}{calls}"


def read(path: Path, differences: bool) -> Recording:
    replay, columns = Replay(path, differences), Columns()
    try:
        while replay.is_open:
            replay.receive(columns)
    finally:
        replay.close(None)
    samples = Samples(Facts.of(replay.timeline), columns, differences)
    return Recording(replay.path, samples, replay.regions())


def load(path: Path, reset_on_sample: bool = False) -> Recording:
    """Reads a recording, also one that was cut short, is damaged or is still being written.

    With `reset_on_sample`, each row holds the counts since the row before.
    """
    recording = read(path, bool(reset_on_sample))
    if recording.problems:
        warn(f"{recording.path} is not whole. {' '.join(recording.problems)} The rest was read.")
    return recording
