"""Finds what an earlier launch has left under a name with {rank}, where it would pass for a part of
this one: a rank that is missing this time replaces nothing."""

from __future__ import annotations

import os

from profiler._base import folder_layout

#: More ranks than this would all read the same folder to no purpose.
_MOST_SEARCHERS = 64


def paths_of_others(pattern: str, rank: int, size: int | None) -> list[str]:
    """Where other ranks may have written. In a large launch, most ranks get none."""
    before, has_rank, after = pattern.partition("{rank}")
    if not has_rank or rank % ((size or rank) // _MOST_SEARCHERS + 1):
        return []
    folder, prefix = os.path.split(before)
    numbers = folder_layout.numbered(folder or ".", prefix, after.partition("/")[0])
    return [pattern.replace("{rank}", str(number)) for number in numbers if number != rank]
