"""Writes a recording's calls, regions and stacks in other tools' formats. See docs/exports.md.

Each function returns the problems that it found in the recording, and replaces an earlier output
only by a whole one. None starts a thread or loads NumPy, so they also work while Python exits.
"""

from profiler._outputs.exports.cubex import write_cubex
from profiler._outputs.exports.folded import write_folded
from profiler._outputs.exports.otf2 import write_otf2
from profiler._outputs.exports.perfetto import write_perfetto
from profiler._outputs.exports.pprof import write_pprof
from profiler._outputs.exports.pstats import write_pstats

__all__ = [
    "write_cubex",
    "write_folded",
    "write_otf2",
    "write_perfetto",
    "write_pprof",
    "write_pstats",
]
