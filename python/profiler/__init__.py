"""Sample the perf_event counters of any Linux program.

>>> from profiler import profiler
>>> data = profiler(["sleep", "1"], ["task-clock", "page-faults"]).run(sample_period=0.01)
>>> data.totals
"""

from profiler._base.errors import (
    ArgumentError,
    DaemonError,
    LaunchError,
    ProfilerError,
    ProfilerWarning,
    RecordingError,
    UnknownEventError,
    UnsupportedEventError,
)
from profiler._counters.catalogue import EventInfo, EventList, list_events
from profiler._counters.samples import Samples
from profiler._measure.profiler import profiler
from profiler._measure.region_session import region, regions
from profiler._measure.stream import Row, Stream
from profiler._probes.regions import Region, RegionCounts, Regions, Span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._base.spread import Spread
    from profiler._measure.stack_sampling import StackSampling
    from profiler._measure.tracing import trace
    from profiler._probes.calls import Calls, Function
    from profiler._probes.mpi import Mpi
    from profiler._probes.mpi_facts import MpiCall, MpiMessage, MpiPair
    from profiler._recordings.recording import Recording, load
    from profiler._repeats.changes import Change
    from profiler._repeats.comparison import Comparison, compare
    from profiler._repeats.mean_timeline import Curve
    from profiler._repeats.repeats import Repeats, load_repeats
    from profiler._repeats.statistic import Statistic
    from profiler._stacks.hotspots import Hotspot, Stacks, StackSample

    __version__: str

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
    "load_repeats",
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
    # Loaded when they are needed, to keep this import quick. Their classes set their own
    # __module__, as a result may bring one along that nobody has asked for here.
    _LAZY = {
        "_probes.calls": ("Calls", "Function"),
        "_repeats.changes": ("Change",),
        "_repeats.comparison": ("Comparison", "compare"),
        "_stacks.hotspots": ("Hotspot", "StackSample", "Stacks"),
        "_repeats.mean_timeline": ("Curve",),
        "_probes.mpi": ("Mpi",),
        "_probes.mpi_facts": ("MpiCall", "MpiMessage", "MpiPair"),
        "_recordings.recording": ("Recording", "load"),
        "_repeats.repeats": ("Repeats", "load_repeats"),
        "_base.spread": ("Spread",),
        "_measure.tracing": ("trace",),
        "_measure.stack_sampling": ("StackSampling",),
        "_repeats.statistic": ("Statistic",),
    }

    def __getattr__(name):
        if name == "__version__":
            from importlib.metadata import PackageNotFoundError, version

            try:
                return version("perfloom")
            except PackageNotFoundError:  # copied or frozen without its metadata
                return "unknown"
        for module, names in _LAZY.items():
            if name in names:
                found = getattr(__import__(f"{__name__}.{module}", fromlist=names), name)
                found.__module__, globals()[name] = __name__, found
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__, "__version__"})

    del TYPE_CHECKING
