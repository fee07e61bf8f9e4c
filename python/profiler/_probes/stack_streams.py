"""Reads the sampled stacks in the folders of a recording, on one clock."""

from __future__ import annotations

from profiler import _native
from profiler._base import progress
from profiler._base.errors import RecordingError
from profiler._counters.columns import Columns
from profiler._counters.replay import Replay
from profiler._counters.summary import Facts
from profiler._probes.folders import Folders

UNMOVED: _native.Alignment = {"clock": 0, "local_ns": 0, "offset_ns": 0, "drift": 0.0}


def read_stacks(folder: str, profile: _native.Profile) -> _native.Timeline:
    """Gives them to `profile`, whose folder is yet to be ended."""
    replay = Replay(folder, differences=False)
    _native.timeline_keep_stacks(replay.timeline, profile)
    try:
        with replay.work("reading stacks"):
            while replay.is_open:
                replay.receive(Columns())
    finally:
        replay.close(None)
    return replay.timeline


def read_profile(folders: Folders) -> _native.Profile:
    profile = _native.profile_new()
    for folder in progress.each("", folders):
        timeline = read_stacks(folder.path, profile)
        if folder.start_ns not in (0, Facts.of(timeline).native["started"]["monotonic_ns"]):
            raise RecordingError(
                f"{folder.path} has been recorded anew since it was loaded, and its stacks had not "
                "been read. Load it again, or the earlier one, whose name ends in .old."
            )
        alignment, *_ = *folders.clocks.alignments([folder.header["clock"]]), UNMOVED
        _native.profile_end_folder(profile, folder.rank, alignment)
    return profile
