"""Where sampled stacks come from: a recording, or a run that kept them."""

from __future__ import annotations

import os

from profiler import _native
from profiler._base import progress
from profiler._base.errors import RecordingError
from profiler._counters.columns import Columns
from profiler._counters.replay import Replay
from profiler._counters.summary import Facts
from profiler._probes.probe_streams import Sites, batches
from profiler._probes.region_sums import unfinished_regions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import cached_property

    from profiler._stacks.hotspots import Stacks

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
_UNMOVED: _native.Alignment = {"clock": 0, "local_ns": 0, "offset_ns": 0, "drift": 0.0}


def without_caches(owner: object) -> dict[str, object]:
    """Its state, for pickling."""
    kind = type(owner)
    return {k: v for k, v in vars(owner).items() if not isinstance(getattr(kind, k, None), once)}


def _read(sites: Sites) -> _native.Profile:
    profile = _native.profile_new()
    for site in progress.each("", sites.sites):
        replay = Replay(site.folder, differences=False)
        _native.timeline_keep_stacks(replay.timeline, profile)
        try:
            with replay.work("reading stacks"):
                while replay.is_open:
                    replay.receive(Columns())
        finally:
            replay.close(None)
        if site.start_ns not in (0, Facts.of(replay.timeline).native["started"]["monotonic_ns"]):
            raise RecordingError(
                f"{site.folder} has been recorded anew since it was loaded, and its stacks had not "
                "been read. Load it again, or the earlier one, whose name ends in .old."
            )
        alignment, *_ = *sites.clocks.alignments([site.header["clock"]]), _UNMOVED
        _native.profile_end_folder(profile, site.rank, alignment)
    return profile


class Source:
    """What all selections of the same stacks share. Without `sites`, they are a run's."""

    def __init__(self, facts: Facts, problems: list[str], sites: Sites | None = None) -> None:
        self.facts, self.problems, self.sites = facts, problems, sites
        self._dump = b""

    @staticmethod
    def of_run(facts: Facts, profile: _native.Profile) -> Source:
        source = Source(facts, facts.problems)
        _native.profile_end_folder(profile, 0, _UNMOVED)
        source.profile = profile
        return source

    def __getstate__(self) -> dict[str, object]:
        """A recording's own stacks go along too, as its rows do. Those of a launch stay there."""
        is_portable = not self.sites or len(self.sites.sites) == 1
        dump = _native.profile_dump(self.profile) if is_portable else b""
        return without_caches(self) | {"_dump": dump}

    @once
    def profile(self) -> _native.Profile:
        if self.sites and not self._dump:
            return _read(self.sites)
        profile = _native.profile_new()
        _native.profile_restore(profile, self._dump)
        _native.profile_end_folder(profile, self.sites.sites[0].rank if self.sites else 0, _UNMOVED)
        return profile

    @once
    def subset(self) -> _native.Subset:
        return _native.subset_new(self.profile)

    @once
    def legend(self) -> _native.Legend:
        return _native.subset_legend(self.subset)

    @once
    def origin_ns(self) -> int:
        return self.sites.origin_ns if self.sites else self.facts.native["started"]["monotonic_ns"]

    @once
    def tasks(self) -> list[_native.Task]:
        """With the launcher itself as the target, one folder has all ranks."""
        sites = self.sites.sites if self.sites else []
        ranks = {(s.rank, p["run"]["pid"]): p["rank"] for s in sites for p in s.processes}
        tasks = self.legend["tasks"]
        return [{**t, "rank": ranks.get((t["rank"], t["pid"]), t["rank"])} for t in tasks]

    @once
    def keys(self) -> list[str]:
        """For each function its name, with as much as it takes to tell it from its namesakes."""
        functions = self.legend["functions"]
        keys = [function["name"] or LOST for function in functions]
        namesakes: dict[str, list[int]] = {}
        for index, key in enumerate(keys):
            namesakes.setdefault(key, []).append(index)
        for name, indexes in namesakes.items():
            if len(indexes) > 1:
                marks = self._marks([functions[index] for index in indexes])
                for index, mark in zip(indexes, marks, strict=True):
                    keys[index] = f"{name} ({mark})" if index else LOST
        return keys

    def _marks(self, functions: list[_native.SampledFunction]) -> list[str]:
        modules = [self.legend["modules"][f["module"]]["path"] or "?" for f in functions]
        places = [
            (self.legend["files"][f["file"]]["path"] or "?") + f":{f['line']}" * bool(f["line"])
            for f in functions
        ]
        shorteners: tuple[Callable[[str], str], ...] = os.path.basename, str
        for shorten in shorteners:
            ms, ps = [*map(shorten, modules)], [*map(shorten, places)]
            for marks in ms, ps, [f"{m}, {p}" for m, p in zip(ms, ps, strict=True)]:
                if len(set(marks)) == len(marks):
                    return marks
        return [f"{os.path.basename(module)} #{n}" for n, module in enumerate(modules, 1)]

    @once
    def region_filter(self) -> _native.RegionFilter:
        assert self.sites
        region_filter = _native.region_filter_new(self.profile)
        for site in progress.each("", self.sites.sites):
            reader = self.sites.mark_reader(site)
            _native.region_filter_watch(region_filter, reader, site.rank)
            for _ in batches(reader, site.folder):
                pass
            # A process that was killed was in its open regions for as long as it had samples.
            for process in (p for p in site.processes if not (p["end_is_known"] or p["problems"])):
                clock, pid = process["header"]["clock"], process["header"]["pid"]
                for region in unfinished_regions(process):
                    tid = region.tid if process["run"]["probe"]["per_thread"] else 0
                    since_ns = self.sites.clocks.align(clock, region.until_ns) % 2**64
                    _native.region_filter_add_endless(
                        region_filter, region.name, pid, tid, since_ns
                    )
        return region_filter

    @once
    def _whole(self) -> Stacks:
        from profiler._stacks.hotspots import Stacks

        return Stacks(self)

    def whole(self) -> Stacks:
        """They are read now, while the recording is most likely still there."""
        _ = self.profile
        return self._whole
