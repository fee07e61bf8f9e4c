"""Finds the folder that a path means, and reads its rows."""

from __future__ import annotations

import os

from profiler import _native
from profiler._base import checks, folder_layout
from profiler._base.errors import ArgumentError, RecordingError
from profiler._counters.columns import Columns
from profiler._counters.samples import Samples
from profiler._counters.summary import Facts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._base.checks import Path
    from profiler._base.progress import Work

_OF_SCOREP = "`python -m scorep --keep-files` also leaves a recording"
#: What to do with other tools' files, by the end of their names.
_OTHER_FILES = {
    (".pstats", ".prof"): "Read it with `python -m pstats`, or snakeviz",
    ("perf.data", "perf.data.old"): "Read it with `perf report`, or use `perfloom record -g`",
    (".cubex",): f"Read it with Cube. {_OF_SCOREP}",
    (".otf2",): f"Read it with Vampir or otf2-print. {_OF_SCOREP}",
}


def refuse_other_file(name: str) -> None:
    for endings, advice in _OTHER_FILES.items():
        if name.lower().endswith(endings) and os.path.isfile(name):
            raise RecordingError(f"{name} is not a recording. {advice}.")


def _locate_run(name: str, run: int | None) -> str:
    if not folder_layout.has_repeats(name):
        if run not in (None, 1) and os.path.isdir(name):
            raise ArgumentError(f"{name} has no repeats. Leave out --run.")
        return name
    numbers = folder_layout.run_numbers(name)
    if run in numbers or (run is None and len(numbers) == 1):
        return folder_layout.run_folder(name, run or numbers[0])
    from profiler._base.plain_text import ranks

    if not numbers:
        raise RecordingError(f"{name} has no run left. Record it again.")
    cause = "holds repeats, and this needs one run" if run is None else f"has no run {run}"
    raise ArgumentError(
        f"{name} {cause}. Choose from {ranks(numbers)}, as in --run {numbers[0]}, or give the "
        f"path {folder_layout.run_folder(name, numbers[0])}."
    )


def find(path: Path) -> str:
    """The folder that the user means."""
    name = os.path.expanduser(checks.text(path, "The recording's path"))
    if os.path.isdir(longer := f"{name.rstrip('/')}.loom") and not folder_layout.is_recording(name):
        return longer
    refuse_other_file(name)
    return name


def locate(path: Path, rank: int | None = None, run: int | None = None) -> str:
    """The folder of a recording, of one of its repeats, or of one of its ranks."""
    name = _locate_run(find(path), run)
    if rank is None:
        return name
    folders = folder_layout.rank_folders(name)
    if folders is None:
        replay = Replay(name, differences=False)
        replay.join()
        folders = {Facts.of(replay.timeline).native["header"]["rank"]: name}
    if rank not in folders:
        from profiler._base.plain_text import named_ranks

        raise ArgumentError(
            f"{name} has no folder of rank {rank}. Choose from {named_ranks(folders)}."
        )
    return folders[rank]


class Replay:
    """Gives one folder's rows a piece at a time, as a `Measurement` gives live ones.

    With a `span`, in nanoseconds since the folder's start, the rows and the totals are of that.
    """

    def __init__(self, path: Path, differences: bool, span: tuple[int, int] | None = None) -> None:
        self.path = locate(path)
        self.timeline = _native.timeline_new(differences)
        if span:
            _native.timeline_select(self.timeline, *span)
        self._replay: _native.Replay | None = _native.replay_open(self.path)
        self._work: Work | None = None

    @property
    def is_open(self) -> bool:
        return self._replay is not None

    def work(self, label: str) -> Work:
        """Reading advances it."""
        from profiler._base.progress import reading

        def steps(name: str, pieces: int) -> int:
            return pieces + 1 if name.startswith(("samples-", "stacks.")) else 0

        self._work = reading(label, self.path, steps)
        return self._work

    def read(self) -> None:
        if self._work:
            self._work.advance()
        if self._replay and not _native.replay_read(self._replay, self.timeline):
            self._replay = None

    def join(self) -> None:
        """Reads up to where the columns are known."""
        while self.is_open and _native.timeline_stage(self.timeline) < _native.STAGE_RUNNING:
            self.read()

    def receive(self, columns: Columns, pieces: int = 1) -> None:
        for _ in range(pieces):
            if self.is_open:
                self.read()
        columns.take(self.timeline)

    def close(self, columns: Columns | None) -> None:
        self._replay = None

    def check_recording(self) -> None:
        """Nothing is being written."""

    def signal(self, number: int) -> None:
        """There is no target."""

    def stop(self) -> None:
        self.close(None)


def read_rows(
    folder: str, differences: bool, keeps_rows: bool, span: tuple[int, int] | None = None
) -> Samples:
    replay, columns = Replay(folder, differences, span), Columns()
    try:
        with replay.work("reading rows"):
            while replay.is_open:
                if keeps_rows:
                    # An array is copied as it grows by a sixteenth, so it gets few, large parts.
                    replay.receive(columns, pieces=128)
                else:
                    replay.receive(Columns())
    finally:
        replay.close(None)
    return Samples(Facts.of(replay.timeline), columns, differences)
