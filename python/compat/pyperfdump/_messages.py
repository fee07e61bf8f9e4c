"""The exception and the warnings."""

from __future__ import annotations

import contextlib
import sys

import _perfloom_boot

with _perfloom_boot.OwnPackage():
    from profiler import ProfilerError


class error(ProfilerError):
    """The counters or the file can't be used. `args[0]` names the cause and the remedy."""

    __module__ = "pyperfdump"


def warn(message: str) -> None:
    """Not through `warnings`, whose filters would hide a repeat or make it an exception."""
    if sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(f"pyperfdump: {message}\n")  # in one piece, as ranks share the stream
            sys.stderr.flush()
