"""Python's perf trampoline: what it can do to a program, and for whom it is worth offering."""

from __future__ import annotations

import re

from profiler import _native

TRAMPOLINE_HARM = (
    "Python's perf trampoline can crash a program that recurses deeply or has small thread stacks, "
    "and overwrite the files of one that closes all its descriptors."
)
_FIRST_TRACED, _FIRST_WITH_TRAMPOLINE = (3, 10), (3, 12)


def has_x_perf(argv: list[str]) -> bool:
    return bool(re.search(r" -X ?perf", " ".join(argv)))


def _ways_to_the_trampoline(run: _native.Run) -> str | None:
    if has_x_perf(run["argv"] or run["pid_argv"]):
        return None
    if run["stacks"]["asks_python"]:
        return "start it with -X perf (it ignores its variables after -E or -I)"
    return "record with --python" if run["argv"] else "start it with -X perf"


def advice(run: _native.Run, interpreter: str | None) -> str:
    """For stacks that have the frames of the module `interpreter`, and none of its functions."""
    said = ["Python's own functions are not among these."]
    found = re.search(r"python(\d)\.(\d+)[^/]*$", interpreter or "")
    version = (int(found[1]), int(found[2])) if found else None
    if not run["probe"]["calls"]["is_wanted"] and (not version or version >= _FIRST_TRACED):
        start = "record with" if run["argv"] else "let `perfloom record` start the program, with"
        said.append(f"To trace them, {start} --calls.")
    if (not version or version >= _FIRST_WITH_TRAMPOLINE) and (way := _ways_to_the_trampoline(run)):
        said.append(f"To sample them{'' if version else ' in Python 3.12 and later'}, {way}.")
        said.append(TRAMPOLINE_HARM)
    return " ".join(said)
