"""Weighted paths in memory, whatever was measured, and the names in them."""

from __future__ import annotations

import os
from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING

from profiler import _native
from profiler._base import progress
from profiler._probes.folders import Folders
from profiler._probes.selection import Task, sampled_tasks
from profiler._stacks.weights import Weight

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from functools import cached_property

    once = cached_property
else:

    class once:
        """As `cached_property`, but if threads race, all get the first value. C's handles borrow
        from each other, so none may be replaced."""

        def __init__(self, make):
            self._make, self.__doc__ = make, make.__doc__

        def __get__(self, owner, kind=None):
            if owner is None:
                return self
            return vars(owner).setdefault(self._make.__name__, self._make(owner))


#: In the place of a frame that damage has lost.
LOST = "[lost]"


def without_caches(owner: object) -> dict[str, object]:
    """Its state, for pickling."""
    kind = type(owner)
    return {k: v for k, v in vars(owner).items() if not isinstance(getattr(kind, k, None), once)}


def indexes_where(test: Callable[[int], bool], values: Sequence[int]) -> list[int]:
    """With a built-in `test`, no Python runs for each value."""
    return [*compress(range(len(values)), map(test, values))]


class Profile:
    """What all selections of the same paths share. Each kind of measurement has a subclass.

    Without `folders`, it is of a run that left no recording.
    """

    def __init__(self, weight: Weight, folders: Folders | None) -> None:
        self.weight, self.folders = weight, folders

    def read(self) -> _native.Profile:
        raise NotImplementedError

    @once
    def handle(self) -> _native.Profile:
        return self.read()

    @once
    def subset(self) -> _native.Subset:
        return _native.subset_new(self.handle)

    @once
    def legend(self) -> _native.Legend:
        return _native.subset_legend(self.subset)

    @once
    def tasks(self) -> list[Task]:
        return sampled_tasks(self.legend, self.folders)

    @once
    def region_filter(self) -> _native.RegionFilter:
        """For paths that each have one time, as real samples do."""
        assert self.folders
        regions = _native.region_filter_new(self.handle)
        for folder in progress.each("", self.folders):
            folder.find_regions(
                _native.region_filter_finder(regions, folder.rank), self.folders.clocks
            )
        return regions

    def functions_with(self, code: int) -> set[int]:
        codes = self.legend["functions"]["code"]
        return set(indexes_where(code.__eq__, codes))

    @once
    def cuts(self) -> set[int]:
        """The functions that stand for unknown callers."""
        return self.functions_with(_native.CODE_CUT)

    @once
    def names(self) -> list[str]:
        return [name or LOST for name in self.legend["functions"]["name"]]

    @once
    def keys(self) -> list[str]:
        """For each function its name, with as much as it takes to tell it from its namesakes."""
        keys, counts = self.names.copy(), Counter(self.names)
        namesakes: dict[str, list[int]] = {}
        for function, name in enumerate(keys) if len(counts) < len(keys) else ():
            if counts[name] > 1:
                namesakes.setdefault(name, []).append(function)
        for name, functions in namesakes.items():
            for function, mark in zip(functions, self._marks(functions), strict=True):
                keys[function] = f"{name} ({mark})" if function else LOST
        return keys

    def module_of(self, function: int) -> str | None:
        return self.legend["modules"]["path"][self.legend["functions"]["module"][function]]

    def file_of(self, function: int) -> str | None:
        return self.legend["files"]["path"][self.legend["functions"]["file"][function]]

    def line_of(self, function: int) -> int | None:
        return self.legend["functions"]["line"][function] or None

    def _place_of(self, function: int) -> str:
        file, line = self.file_of(function) or "?", self.line_of(function)
        return f"{file}:{line}" if line else file

    def _marks(self, functions: list[int]) -> list[str]:
        modules = [self.module_of(function) or "?" for function in functions]
        places = [*map(self._place_of, functions)]
        shorteners: tuple[Callable[[str], str], ...] = os.path.basename, str
        for shorten in shorteners:
            ms, ps = [*map(shorten, modules)], [*map(shorten, places)]
            for marks in ms, ps, [f"{m}, {p}" for m, p in zip(ms, ps, strict=True)]:
                if len(set(marks)) == len(marks):
                    return marks
        return [f"{os.path.basename(module)} #{n}" for n, module in enumerate(modules, 1)]
