"""Runs a piece of a test in a fork, which may be killed or confined. It needs no pytest."""

import faulthandler
import os
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

from profiler import ProfilerError, ProfilerWarning, load
from profiler._cli.main import main

#: Seconds after which a fork counts as hung.
PATIENCE = 60
_TOLD = 125


class Shortfall(Exception):
    """A result lacks something, and says so in these words."""


class Outcome(NamedTuple):
    #: "right", "told" if perfloom gave an error or a reason, "killed" by SIGKILL, or "wrong".
    kind: str
    text: str


def command(*words):
    """`perfloom WORD...` in this process, which saves the start of a Python."""
    status = main([str(word) for word in words])
    if status == _TOLD:
        raise Shortfall("")
    assert status == 0, f"perfloom {words} gave {status}"


def _run(function, arguments):
    try:
        function(*arguments)
    except (ProfilerError, Shortfall, MemoryError) as error:
        print(repr(error) if isinstance(error, MemoryError) else error)
        return _TOLD
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        return 1
    return 0


class Fork:
    """Calls the function in a fork, and keeps all that it and its children print."""

    def __init__(self, function, *arguments):
        self._output, name = tempfile.mkstemp()
        os.unlink(name)
        self.pid = os.fork()
        if self.pid:
            return
        status = 1
        try:
            os.dup2(self._output, 1)
            os.dup2(self._output, 2)
            os.close(self._output)
            sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
            warnings.simplefilter("ignore", ProfilerWarning)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            faulthandler.register(signal.SIGALRM, 2, chain=True)
            signal.alarm(PATIENCE)
            status = _run(function, arguments)
        finally:
            os._exit(status)

    def outcome(self):
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        with open(self._output, errors="replace") as output:
            output.seek(0)
            text = output.read()
        kind = {0: "right", _TOLD: "told", -signal.SIGKILL: "killed"}.get(status, "wrong")
        if kind == "wrong" or "Traceback" in text:
            return Outcome("wrong", f"It ended with {status}.\n{text}")
        return Outcome(kind, " ".join(text.split()))


def _open(path):
    recording = load(path)
    repr(recording)
    damage = [each for each in recording.problems if "record at byte" in each]
    assert not damage, damage
    command("report", path)


def check_recordings():
    """Each recording in the working folder opens. Returns how many there are."""
    paths = list(Path().glob("*.loom"))
    for path in paths:
        outcome = Fork(_open, path).outcome()
        sizes = {file.name: file.stat().st_size for file in path.iterdir()}
        assert outcome.kind == "right", f"{path} {sizes}: {outcome.text}"
    return len(paths)


def reap_all():
    """In a process that adopts orphans: waits for the end of everything that it has started."""
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass
