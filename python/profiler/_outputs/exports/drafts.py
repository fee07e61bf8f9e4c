"""An output is written under another name, and takes its own when it is whole."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from io import BufferedRandom

from profiler._base import checks
from profiler._base.errors import ProfilerError

_PREFIX = ".perfloom-"


def full_path(path: checks.Path) -> str:
    name = os.path.expanduser(checks.text(path, "The output's path"))
    return checks.absolute(name, follows_links=True)


def draft_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), _PREFIX + os.urandom(6).hex())


def remove_all(folder: str) -> None:
    """For a folder in which nobody else writes."""
    import shutil

    for entry in [entry for entry in os.scandir(folder) if entry.name.startswith(_PREFIX)]:
        with contextlib.suppress(OSError):
            (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


@contextlib.contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        error = ProfilerError(f"Cannot write {path}: {cause.strerror or cause}. Give another path.")
        error.errno = cause.errno
        raise error from None


@contextlib.contextmanager
def new_file(path: checks.Path) -> Iterator[BufferedRandom]:
    name = full_path(path)
    checks.check_not_recorded(name)
    if os.path.exists(name) and not os.path.isfile(name):
        raise ProfilerError(f"Cannot write to {name}, which is no plain file. Name a file.")
    draft = draft_beside(name)
    try:
        with explained(name):
            with open(draft, "x+b") as file:
                yield file
            os.replace(draft, name)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
