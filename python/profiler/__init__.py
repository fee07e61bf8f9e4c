"""Sample the perf_event counters of any Linux program.

>>> from profiler import profiler
>>> data = profiler(["sleep", "1"], ["task-clock", "page-faults"]).run(sample_period=0.01)
>>> data.totals
"""

from profiler._calls import Calls, Function
from profiler._catalogue import EventInfo, EventList, list_events
from profiler._errors import (
    ArgumentError,
    DaemonError,
    LaunchError,
    ProfilerError,
    ProfilerWarning,
    RecordingError,
    UnknownEventError,
    UnsupportedEventError,
)
from profiler._measuring import region, regions
from profiler._mpi import Mpi, MpiCall, MpiMessage, MpiPair
from profiler._profiler import profiler
from profiler._recording import Recording, load
from profiler._regions import Region, RegionCounts, Regions, Span
from profiler._samples import Samples
from profiler._spread import Spread
from profiler._stream import Row, Stream
from profiler._tracing import trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._hotspots import Hotspot, Stacks, StackSample
    from profiler._stack_options import StackSampling

__all__ = [
    "ArgumentError",
    "Calls",
    "DaemonError",
    "EventInfo",
    "EventList",
    "Function",
    "Hotspot",
    "LaunchError",
    "Mpi",
    "MpiCall",
    "MpiMessage",
    "MpiPair",
    "ProfilerError",
    "ProfilerWarning",
    "Recording",
    "RecordingError",
    "Region",
    "RegionCounts",
    "Regions",
    "Row",
    "Samples",
    "Span",
    "Spread",
    "StackSample",
    "StackSampling",
    "Stacks",
    "Stream",
    "UnknownEventError",
    "UnsupportedEventError",
    "list_events",
    "load",
    "profiler",
    "region",
    "regions",
    "trace",
]

# Tracebacks and pickles then name the public place, which stays when private modules move.
for _name in __all__:
    if _name in globals() and globals()[_name].__module__ != __name__:
        globals()[_name].__module__ = __name__

if not TYPE_CHECKING:

    def __getattr__(name):
        """The classes of stacks are loaded when they are needed, to keep this import quick."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "StackSampling":
            from profiler import _stack_options as module
        else:
            from profiler import _hotspots as module
        found = getattr(module, name)
        found.__module__ = __name__
        return found

    def __dir__():
        return sorted({*globals(), *__all__})
