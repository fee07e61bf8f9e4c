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
    from profiler._comparison import Change, Comparison, compare
    from profiler._hotspots import Hotspot, Stacks, StackSample
    from profiler._mean_timeline import Curve
    from profiler._repeats import Repeats
    from profiler._stack_options import StackSampling
    from profiler._statistics import Statistic

__all__ = [
    "ArgumentError",
    "Calls",
    "Change",
    "Comparison",
    "Curve",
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
    "Repeats",
    "Row",
    "Samples",
    "Span",
    "Spread",
    "StackSample",
    "StackSampling",
    "Stacks",
    "Statistic",
    "Stream",
    "UnknownEventError",
    "UnsupportedEventError",
    "compare",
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
    # Loaded when they are needed, to keep this import quick.
    _LAZY = {
        "Change": "_comparison",
        "Comparison": "_comparison",
        "Curve": "_mean_timeline",
        "Hotspot": "_hotspots",
        "Repeats": "_repeats",
        "StackSample": "_hotspots",
        "StackSampling": "_stack_options",
        "Stacks": "_hotspots",
        "Statistic": "_statistics",
        "compare": "_comparison",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        found = getattr(import_module(f"profiler.{_LAZY[name]}"), name)
        found.__module__ = __name__
        return found

    def __dir__():
        return sorted({*globals(), *__all__})
