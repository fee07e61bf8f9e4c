"""Which ranks run and which have ended, and whose turn it is to write. As in `_job`, each step is
one operation on a file."""

from __future__ import annotations

import os
import time

from scorep._job import remove_folder

FOLDER = ".ranks"
_RUNNING, _ENDED, _CUT = "running-", "ended-", "cut-"
_MOST_WAIT = 5.0  # seconds


class RankCounts:
    def __init__(self, names: list[str]) -> None:
        self.running, ended, self.cut = (
            sum(name.startswith(state) for name in names) for state in (_RUNNING, _ENDED, _CUT)
        )
        self.finished = ended + self.cut


class Progress:
    """Once the results are final, its folder is gone, and FileNotFoundError is raised."""

    def __init__(self, experiment: str, rank: int, size: int) -> None:
        self._is_alone = size == 1
        self._path, self._rank = f"{experiment}/{FOLDER}", str(rank)
        self._turn = f"{self._path}/writer"

    def begin(self) -> None:
        os.close(os.open(f"{self._path}/{_RUNNING}{self._rank}", os.O_WRONLY | os.O_CREAT, 0o666))

    def end(self, is_cut: bool) -> None:
        """A rank that is killed as it writes gets here twice, and the first time holds."""
        running = f"{self._path}/{_RUNNING}{self._rank}"
        if os.path.exists(running):
            os.rename(running, f"{self._path}/{_CUT if is_cut else _ENDED}{self._rank}")

    def counts(self) -> RankCounts:
        return RankCounts(os.listdir(self._path))

    def _writer(self) -> str:
        try:
            return os.readlink(self._turn)
        except FileNotFoundError:
            return ""

    def take_turn(self) -> bool:
        """False if another rank has it. That one looks for new ends when it has written."""
        try:
            if not self._is_alone:  # some file systems have no links
                os.symlink(self._rank, self._turn)
        except FileExistsError:
            return self._writer() == self._rank
        return True

    def give_turn_back(self) -> None:
        os.unlink(self._turn)

    def await_writer(self) -> None:
        """If this rank has failed, the launcher ends the writer as soon as this one is gone."""
        nap, deadline = 0.01, time.monotonic() + _MOST_WAIT
        while self._writer() and time.monotonic() < deadline:
            time.sleep(nap)
            nap = min(nap * 1.5, 0.25)

    def remove(self) -> None:
        remove_folder(self._path)
