"""Reads the sampled stacks of a recording."""

from __future__ import annotations

from profiler import _native
from profiler._columns import Columns
from profiler._recording import Recording, Replay

_UNMOVED: _native.Alignment = {"clock": 0, "local_ns": 0, "offset_ns": 0, "drift": 0.0}


def read_profile(recording: Recording) -> _native.Profile:
    """Of all its ranks. The times are on the common clock, as `Sites.origin_ns` is."""
    profile, sites = _native.profile_new(), recording._sites
    for site in sites.sites:
        replay = Replay(site.folder, differences=False)
        _native.timeline_keep_stacks(replay.timeline, profile)
        try:
            while replay.is_open:
                replay.receive(Columns())
        finally:
            replay.close(None)
        alignment, *_ = *sites.clocks.alignments([site.header["clock"]]), _UNMOVED
        _native.profile_end_folder(profile, site.rank, alignment)
    return profile
