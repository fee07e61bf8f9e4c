"""Hands the sampled stacks of a recording to an exporter, a folder at a time."""

from __future__ import annotations

from profiler import _native
from profiler._columns import Columns
from profiler._errors import ArgumentError, warn
from profiler._recording import Replay


def has_stacks(facts: _native.Facts) -> bool:
    return bool(facts["run"]["stacks"]["unwinding"])


def pointer_to_stacks(path: str) -> str:
    return f"For the sampled stacks of {path}, export it as folded or pprof."


def require_one_event(path: str, name: str, folders: list[_native.Facts]) -> None:
    """For the format `name`, which adds up the weights of all folders."""
    events = {facts["run"]["stacks"]["event"] or "" for facts in folders if has_stacks(facts)}
    if not events:
        raise ArgumentError(
            f"{name} needs sampled stacks, and {path} has none. Record it again with -g "
            "(stacks=True)."
        )
    if len(events) > 1:
        raise ArgumentError(
            f"The ranks of {path} sampled different events ({', '.join(sorted(events))}), which "
            f"{name} would add up. Export one at a time with --rank, or record again with "
            "--stack-event."
        )


class StackFeed:
    """The exporter borrows from it until that is closed."""

    def __init__(self, path: str, exporter: _native.Exporter) -> None:
        self._path, self._exporter = path, exporter
        self._profile = _native.profile_new()
        self._tallies: list[_native.StackTally] = []

    def take(self, folder: str) -> None:
        """A reading of its own, as the samples must be known before the calls among them."""
        replay = Replay(folder, differences=False)
        _native.timeline_keep_stacks(replay.timeline, self._profile)
        try:
            while replay.is_open:
                replay.receive(Columns())
        finally:
            replay.close(None)
        _native.exporter_take_stacks(self._exporter, self._profile, replay.timeline)
        self._tallies.append(_native.timeline_facts(replay.timeline)["stacks"])

    def _gaps(self) -> list[str]:
        samples = sum(tally["samples"] for tally in self._tallies)
        lost = sum(tally["lost"] for tally in self._tallies)
        throttled = sum(tally["throttled"] for tally in self._tallies)
        gaps = [
            lost and f"{lost:,} of {samples + lost:,} samples were lost. Record with a lower -F.",
            throttled and f"Pauses of the sampling by the kernel: {throttled:,}. Lower -F.",
            not samples and "No sample was taken. Record for longer, or with a higher -F.",
            *(tally["failure"] for tally in self._tallies),
        ]
        return list(dict.fromkeys(gap for gap in gaps if isinstance(gap, str)))

    def finish(self) -> None:
        """Tells the user and the export what the samples lack."""
        gaps = self._gaps()
        notes = dict.fromkeys(note for tally in self._tallies for note in tally["notes"])
        for remark in (*gaps, *notes):
            _native.exporter_remark(self._exporter, remark)
        if gaps:
            warn(f"{self._path}: {' '.join(gaps)}")
