"""Turns the recording into the profile and the trace. In a job, the last rank to finish does."""

from __future__ import annotations

import marshal
import os
import sys

import _perfloom_boot
from scorep import _job
from scorep._messages import say

_NOTE = "unfinished.txt"
_FINISHED = ".finished"


class Results:
    def __init__(self, folder: str = "", rank: int = 0, size: int = 1) -> None:
        self.folder, self.rank, self.size = folder, rank, size
        self.recording = f"{folder}/run.loom"
        #: The file's name for each format that is wanted.
        self.outputs: dict[str, str] = {}
        self.keeps_files = self.is_verbose = False

    def prepare(self) -> None:
        """Says how to get the results, in case that no rank lives to write them."""
        if self.size == 1:
            return
        os.makedirs(f"{self.folder}/{_FINISHED}", exist_ok=True)
        commands = "".join(
            f"perfloom export run.loom --format {kind} -o '{name}'\n"
            for kind, name in self.outputs.items()
        )
        self.share(
            _NOTE,
            os.fsencode(
                f"# The last of the job's {self.size} ranks to finish writes the results here.\n"
                "# If the job is over, a rank died or never came. `perfloom report run.loom` says\n"
                f"# which. To export what was recorded, run this in this folder:\n{commands}"
            ),
        )

    def share(self, name: str, content: bytes) -> str:
        """Every rank writes the same bytes to the same place, so none sees less than all."""
        path = f"{self.folder}/{name}"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(content)
        return path

    def conclude(self, problems: list[str]) -> None:
        """Once this rank's recording is closed."""
        for problem in problems:
            say(problem)
        try:
            if _job.is_last(f"{self.folder}/{_FINISHED}", self.rank, self.size):
                with _perfloom_boot.OwnPackage():
                    self._write()
        except Exception as error:  # noqa: BLE001
            say(
                f"The results could not be written: {error} The recording stays, so try: "
                f"perfloom export {self.recording} --format otf2 (or cubex) -o PATH"
            )

    def _write(self) -> None:
        import contextlib
        import shutil

        from profiler import _exports

        shutil.rmtree(f"{self.folder}/{_FINISHED}", ignore_errors=True)
        for kind, name in self.outputs.items():
            write = _exports.write_cubex if kind == "cubex" else _exports.write_otf2
            for problem in write(self.recording, f"{self.folder}/{name}"):
                say(problem)
        if self.size > 1:
            with contextlib.suppress(OSError):
                os.unlink(f"{self.folder}/{_NOTE}")
        if not self.keeps_files:
            shutil.rmtree(self.recording, ignore_errors=True)
        if self.is_verbose:
            say(f"The results are in {self.folder}.")

    def command(self, import_path: list[str]) -> list[bytes]:
        """One that concludes in a new Python. Further arguments are problems."""
        code = (
            f"import sys; sys.path[:] = {import_path!a}; "
            f"import {__name__} as results; results.main()"
        )
        flags = ["-S", "-X", f"utf8={sys.flags.utf8_mode}"]
        words = [sys.executable, *flags, "-c", code, marshal.dumps(vars(self)).hex()]
        return [os.fsencode(word) for word in words]


def main() -> None:
    results = Results()
    vars(results).update(marshal.loads(bytes.fromhex(sys.argv[1])))
    results.conclude(sys.argv[2:])
