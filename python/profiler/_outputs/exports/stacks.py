"""Hands the weighted paths of a recording to an exporter, a folder at a time."""

from __future__ import annotations

from profiler import _native
from profiler._base.errors import ArgumentError, warn
from profiler._counters.summary import Facts
from profiler._probes.folders import Folder
from profiler._probes.stack_streams import read_stacks
from profiler._stacks.weights import CALLS, Weight, sampled_weight, wants_calls


def pointer_to_stacks(path: str) -> str:
    return (
        f"For the sampled stacks of {path}, export it as folded or pprof, or as CSV with --stacks."
    )


def weight_for(name: str, path: str, folders: list[Facts], calls: bool | None) -> Weight:
    """What the format `name`, which adds up all folders, gets. If `calls` does not say whether that
    is the traced calls, it is the sampled stacks where there are any."""
    sampled = [facts.run["stacks"] for facts in folders if facts.has_stacks]
    if wants_calls(path, folders, calls, name):
        return CALLS
    events = {settings["event"] or "" for settings in sampled}
    if len(events) > 1:
        raise ArgumentError(
            f"The ranks of {path} sampled different events ({', '.join(sorted(events))}), which "
            f"{name} would add up. Export one at a time with --rank, or record all with the "
            "same --stack-event."
        )
    return sampled_weight(sampled[0])


class CallFeed:
    """Gathers the calls while they are read. Readers and the exporter borrow from it."""

    def __init__(self, with_regions: bool = False) -> None:
        self.profile = _native.profile_new()
        self._paths = _native.call_paths_new(self.profile, with_regions)

    def watch(self, reader: _native.MarkReader, rank: int) -> None:
        _native.call_paths_watch(self._paths, reader, rank)

    def check(self) -> None:
        _native.call_paths_check(self._paths)

    @property
    def is_empty(self) -> bool:
        """Task 0 is none."""
        return len(_native.subset_legend(_native.subset_new(self.profile))["tasks"]) == 1


class StackFeed:
    """The exporter borrows from it until that is closed."""

    def __init__(self, path: str, exporter: _native.Exporter) -> None:
        self._path, self._exporter = path, exporter
        self._profile = _native.profile_new()

    def take(self, path: str, folder: Folder | None) -> None:
        """A reading of its own, as the samples must be known before the calls among them."""
        timeline = read_stacks(path, self._profile)
        if folder and (selection := folder.handle):
            _native.profile_select(self._profile, selection)
        _native.exporter_take_stacks(self._exporter, self._profile, timeline)

    def finish(self, facts: Facts) -> None:
        """Tells the export all that the samples leave out, and the user which ones are missing."""
        from profiler._counters.stack_caveats import losses, stack_caveats, too_few

        for remark in stack_caveats(facts):
            _native.exporter_remark(self._exporter, remark)
        tally = facts.native["stacks"]
        gaps = list(losses(facts.run["stacks"], tally))
        if facts.progress["starts_late"]:
            gaps.append("The earliest stack samples were rotated away. Record without --keep.")
        if facts.end and not tally["samples"]:
            gaps.append(f"No stack was sampled. {too_few(facts.run['stacks'], tally)}")
        if gaps:
            warn(f"{self._path}: {' '.join(gaps)}")
