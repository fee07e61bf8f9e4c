"""Where sampled stacks come from: a recording, or a run that kept them."""

from __future__ import annotations

from profiler import _native
from profiler._counters.summary import Facts
from profiler._probes.folders import Folders
from profiler._probes.stack_streams import UNMOVED, read_profile
from profiler._stacks.profile import Profile, once, without_caches
from profiler._stacks.weights import sampled_weight

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._probes.selection import Selection
    from profiler._stacks.hotspots import Stacks


class Source(Profile):
    """Each sample has its time, so all selections are made of one reading."""

    def __init__(self, facts: Facts, problems: list[str], folders: Folders | None = None) -> None:
        super().__init__(sampled_weight(facts.run["stacks"]), folders)
        self.facts, self.problems = facts, problems
        self._dump = b""

    @staticmethod
    def of_run(facts: Facts, profile: _native.Profile) -> Source:
        source = Source(facts, facts.problems)
        _native.profile_end_folder(profile, 0, UNMOVED)
        source.handle = profile
        return source

    def __getstate__(self) -> dict[str, object]:
        """A recording's own stacks go along too, as its rows do. Those of a launch stay there."""
        is_portable = not self.folders or len(self.folders) == 1
        dump = _native.profile_dump(self.handle) if is_portable else b""
        return without_caches(self) | {"_dump": dump}

    def read(self) -> _native.Profile:
        if self.folders and not self._dump:
            return read_profile(self.folders)
        profile = _native.profile_new()
        _native.profile_restore(profile, self._dump)
        _native.profile_end_folder(profile, self.folders[0].rank if self.folders else 0, UNMOVED)
        return profile

    @once
    def origin_ns(self) -> int:
        return (
            self.folders.origin_ns if self.folders else self.facts.native["started"]["monotonic_ns"]
        )

    @once
    def _whole(self) -> Stacks:
        from profiler._stacks.hotspots import Stacks
        from profiler._stacks.paths import Paths

        return Stacks(self, Paths(self))

    def stacks(self, selection: Selection | None = None) -> Stacks:
        """They are read now, while the recording is most likely still there."""
        from profiler._stacks.hotspots import Stacks, paths_of

        _ = self.handle
        if selection is None:
            return self._whole
        return Stacks(self, paths_of(self._whole).selected(selection))
