"""Gets an earlier launch's files out of the way, so that none passes for one of this launch.

NAME becomes NAME.earlier, and that is deleted only once there is a new NAME.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

import _perfloom_boot

with _perfloom_boot.OwnPackage():
    from profiler._base import rank_leftovers

SUFFIX = ".earlier"


def set_aside(path: str, is_earlier: Callable[[str], bool]) -> None:
    """`is_earlier` reads a plain file."""
    with contextlib.suppress(OSError):
        path = os.path.realpath(path)
        if os.path.isfile(path) and is_earlier(path):
            os.replace(path, path + SUFFIX)
            if not is_earlier(path + SUFFIX):  # its rank has written it just now
                os.replace(path + SUFFIX, path)


def set_others_aside(
    pattern: str, rank: int, size: int | None, is_earlier: Callable[[str], bool]
) -> None:
    for path in rank_leftovers.paths_of_others(pattern, rank, size):
        set_aside(path, is_earlier)


def discard(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path + SUFFIX)
