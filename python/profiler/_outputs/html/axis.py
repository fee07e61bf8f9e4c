"""Chooses the page's time axis, and how finely it is divided."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from profiler._counters.columns import Columns
from profiler._counters.replay import Replay
from profiler._probes.folders import Folder
from profiler._probes.region_sums import all_values
from profiler._recordings.recording import Recording, state_of

MOST_SERIES = 128
_MOST_STEPS, _FEWEST_STEPS = 16_384, 512
_MOST_BINS = 65_536
#: A long call or row is entered into each step that it covers, for each thread or rank.
_MOST_WORK = 2**23


def _first_row_ns(folder: Folder) -> int:
    replay, columns = Replay(folder.path, differences=False), Columns()
    try:
        while replay.is_open and not columns.times:
            replay.receive(columns)
    finally:
        replay.close(None)
    return folder.start_ns + int(columns.times[0] * 1e9) if columns.times else folder.start_ns


def _round_step(least_ns: float) -> int:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return int(next(step for step in steps if step >= least_ns))


class Axis:
    """Times are on the common clock. It ends with what the first reading of the recording saw."""

    def __init__(self, recording: Recording, last_sample_ns: int) -> None:
        self._folders = folders = state_of(recording).folders
        first = folders[0]
        #: What the page's times count from.
        self.origin_ns = folders.origin_ns or self._aligned(first, first.header["monotonic_ns"])
        start_ns = self.origin_ns
        if all(own.rotated for own in recording.ranks.values()):
            start_ns = max(start_ns, min(self._aligned(s, _first_row_ns(s)) for s in folders))
        self.end_ns = max(start_ns + 1, last_sample_ns + 1, *self._ends())
        if selection := folders.selection:
            start_ns = min(max(start_ns, selection.begin_ns), self.end_ns - 1)
            self.end_ns = max(min(self.end_ns, selection.end_ns), start_ns + 1)

        threads = len(folders) + sum(
            len(set(all_values(process, "tid"))) for process in folders.processes
        )
        most = max(_FEWEST_STEPS, min(_MOST_STEPS, _MOST_WORK // threads))
        self.step_ns = _round_step((self.end_ns - start_ns) / (most - 2))
        self.start_ns = start_ns - (start_ns - self.origin_ns) % self.step_ns
        self.length_ns = self.end_ns - self.start_ns
        steps = self.length_ns // self.step_ns

        series = min(
            sum(not c["reason"] for c in state_of(recording).facts.run["columns"]), MOST_SERIES
        )
        self.bin_shift = next(n for n in count() if series * (steps >> n) <= _MOST_BINS)

    def _aligned(self, folder: Folder, time_ns: int) -> int:
        return self._folders.clocks.align(folder.header["clock"], time_ns)

    def _ends(self) -> Iterator[int]:
        """If the recorder was killed, the program's marks may go on after the last row."""
        yield from (
            self._aligned(folder, folder.end_ns) for folder in self._folders if folder.start_ns
        )
        for process in self._folders.processes:
            last_ns = max(all_values(process, "until_ns"), default=0)
            if last_ns and not process["run"]["probe"]["calls"]["is_folded"]:
                yield self._folders.clocks.align(process["header"]["clock"], last_ns)

    def place(self, time_ns: int) -> int:
        """The nearest point of the axis, from its start."""
        return max(min(time_ns, self.end_ns) - self.start_ns, 0)
