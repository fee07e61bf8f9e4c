"""Traced calls as weighted paths. See workload/analysis/stacks/call_paths.h."""

from __future__ import annotations

from profiler import _native
from profiler._base import progress
from profiler._probes.probe_streams import Sites, batches
from profiler._stacks.profile import Profile
from profiler._stacks.weights import CALLS


class TracedCalls(Profile):
    """A path has no time of its own, so the calls are selected and divided while they are read.

    `sites` may be a selected part. `slices` has the times at which slices start.
    """

    sites: Sites

    def __init__(self, sites: Sites, slices: range = range(0)) -> None:
        super().__init__(CALLS, sites)
        self._slices = slices

    def read(self) -> _native.Profile:
        profile = _native.profile_new()
        paths = _native.call_paths_new(profile, False)
        _native.call_paths_slice(paths, self._slices.start, self._slices.step, len(self._slices))
        for site in progress.each("", self.sites.sites):
            reader = self.sites.mark_reader(site)
            _native.call_paths_watch(paths, reader, site.rank)
            for _ in batches(reader, site.folder):
                _native.call_paths_check(paths)
        return profile
