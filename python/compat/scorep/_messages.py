"""The exception and the warnings."""

from __future__ import annotations

import sys

import _perfloom_boot

_said: set[str] = set()


class SetupError(RuntimeError):
    """The measurement can't start. `args[0]` names the cause and the remedy."""


def say(message: str) -> None:
    """Says each thing once. Not through `warnings`, whose filters could make it an exception."""
    if message in _said or not sys.stderr:
        return
    _said.add(message)
    if not message.isprintable():
        with _perfloom_boot.OwnPackage():
            from profiler._base.printable import printable

        message = printable(message)
    try:
        sys.stderr.write(f"scorep: {message}\n")  # in one piece, as ranks share the stream
        sys.stderr.flush()
    except (OSError, ValueError):
        return
