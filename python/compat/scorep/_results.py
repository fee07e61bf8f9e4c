"""Turns the recording into the profile and the trace.

No rank can know whether the others are measured, write to this folder, or will ever end. So each
sees to it that the profile has all that was recorded up to its own end.
"""

from __future__ import annotations

import os
import time

import _perfloom_boot
from scorep._messages import say
from scorep._progress import Progress

_NOTE = "unfinished.txt"


class Results:
    def __init__(self, folder: str = "", rank: int = 0, size: int = 1) -> None:
        self.folder, self.rank, self.size = folder, rank, size
        #: The file's name for each format that is wanted.
        self.outputs: dict[str, str] = {}
        self.keeps_files = self.is_verbose = False
        #: Where this rank's streams are, inside the recording.
        self.streams = "."
        self.user = os.geteuid()

    @property
    def recording(self) -> str:
        return f"{self.folder}/run.loom"

    @property
    def is_out_of_reach(self) -> bool:
        """Whether this process has become a user who may not write them."""
        return os.geteuid() != self.user and not os.access(self.folder, os.W_OK, effective_ids=True)

    def prepare(self) -> None:
        if self.size > 1:
            self._leave_note(
                f"Not all of the job's {self.size} ranks have ended in this folder. The results "
                "have what was recorded\n# when the last of them did. `perfloom report run.loom` "
                "says which are missing."
            )

    def begin(self) -> None:
        Progress(self.folder, self.rank, self.size).begin()

    def withdraw(self) -> None:
        """This rank has no recording."""
        Progress(self.folder, self.rank, self.size).end(is_cut=True)

    def _leave_note(self, cause: str) -> None:
        commands = "".join(
            f"perfloom export run.loom --format {kind} -o '{name}'\n"
            for kind, name in self.outputs.items()
        )
        text = f"# {cause}\n# To export all that there is now, run this in this folder:\n{commands}"
        self.share(_NOTE, os.fsencode(text))

    @property
    def awaits_forks(self) -> bool:
        return self.size == 1 and os.path.exists(f"{self.folder}/{_NOTE}")

    def share(self, name: str, content: bytes) -> str:
        """Every rank writes the same bytes to the same place, so none sees less than all."""
        path = f"{self.folder}/{name}"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(content)
        return path

    def note_end(self, pid: int) -> None:
        """It has just ended, and could not close its stream."""
        now = time.monotonic_ns()
        with _perfloom_boot.OwnPackage():
            from profiler import _native

        _native.at_exit_note_end(f"{self.recording}/{self.streams}", pid, now)

    def conclude(
        self, problems: list[str], *, is_cut: bool = False, has_forks: bool = False
    ) -> None:
        """Once this rank has ended. It `is_cut` if it has not closed its recording."""
        for problem in problems:
            say(problem)
        progress = Progress(self.folder, self.rank, self.size)
        try:
            progress.end(is_cut)
            with _perfloom_boot.OwnPackage():
                self._take_turns(progress, has_forks and self.size == 1)
        except Exception as error:  # noqa: BLE001
            if not (isinstance(error, FileNotFoundError) and os.path.isdir(self.folder)):
                self._say_failure(error)

    def conclude_forks(self) -> None:
        """Once the forks have ended that outlived the process."""
        with _perfloom_boot.OwnPackage():
            problems = self._write(list(self.outputs), shows_absent=True)
        if self._tell(problems):
            os.unlink(f"{self.folder}/{_NOTE}")

    def _say_failure(self, error: Exception) -> None:
        say(
            f"The results could not be written: {error} The recording stays, so try: "
            f"perfloom export {self.recording} --format otf2 (or cubex) -o PATH"
        )

    def _take_turns(self, progress: Progress, has_forks: bool) -> None:
        while progress.take_turn():
            counts = progress.counts()
            is_whole = counts.finished == self.size
            # A trace takes long to write, so that is left to the last rank that runs.
            kinds = [kind for kind in self.outputs if kind == "cubex" or not counts.running]
            outcome = self._write(kinds, shows_absent=is_whole)
            if is_whole:
                progress.remove()
                if self._tell(outcome):
                    self._tidy(bool(counts.cut or outcome), has_forks)
                return
            progress.give_turn_back()
            if (now := progress.counts()).finished == counts.finished:
                # A rank that runs tries again. One that is yet to come is no problem so far.
                if isinstance(outcome, Exception) and not now.running:
                    self._say_failure(outcome)
                return
        progress.await_writer()

    def _write(self, kinds: list[str], shows_absent: bool) -> list[str] | Exception:
        """Returns the recording's problems, among which an abrupt end does not count."""
        problems: list[str] = []
        try:
            from profiler._outputs import exports
            from profiler._outputs.exports import drafts, source

            drafts.remove_all(self.folder)  # of a writer that was killed
            for kind in kinds:
                path = f"{self.folder}/{self.outputs[kind]}"
                if kind == "cubex":
                    problems += exports.write_cubex(self.recording, path, shows_absent)
                else:
                    problems += exports.write_otf2(self.recording, path)
        except Exception as error:  # noqa: BLE001
            return error
        return [problem for problem in problems if not problem.endswith(source.CUT_SHORT)]

    def _tell(self, outcome: list[str] | Exception) -> bool:
        """Returns whether the results were written."""
        if isinstance(outcome, Exception):
            self._say_failure(outcome)
            return False
        for problem in outcome:
            say(problem)
        return True

    def _tidy(self, needs_recording: bool, has_forks: bool) -> None:
        import contextlib
        import shutil

        if has_forks:
            self._leave_note("The process has ended before its forks. They may have recorded more.")
        else:
            with contextlib.suppress(OSError):
                os.unlink(f"{self.folder}/{_NOTE}")
        if not (self.keeps_files or needs_recording):
            shutil.rmtree(self.recording, ignore_errors=True)
        if self.is_verbose:
            say(f"The results are in {self.folder}.")
