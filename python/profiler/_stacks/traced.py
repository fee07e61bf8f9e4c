"""Traced calls as weighted paths. See workload/analysis/stacks/call_paths.h."""

from __future__ import annotations

from profiler import _native
from profiler._base import progress
from profiler._probes.folders import Folders, batches
from profiler._stacks.profile import Profile
from profiler._stacks.weights import CALLS


class TracedCalls(Profile):
    """A path has no time of its own, so the calls are selected and divided while they are read.

    `folders` may be a selected part. `slices` has the times at which slices start.
    """

    folders: Folders

    def __init__(self, folders: Folders, slices: range = range(0)) -> None:
        super().__init__(CALLS, folders)
        self._slices = slices

    def read(self) -> _native.Profile:
        profile = _native.profile_new()
        paths = _native.call_paths_new(profile, False)
        _native.call_paths_slice(paths, self._slices.start, self._slices.step, len(self._slices))
        for folder in progress.each("", self.folders):
            reader = self.folders.mark_reader(folder)
            _native.call_paths_watch(paths, reader, folder.rank)
            for _ in batches(reader, folder.path):
                _native.call_paths_check(paths)
        return profile
