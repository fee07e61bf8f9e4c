"""A profile for pprof. workload/export/pprof/pprof.c writes it."""

from profiler import _native
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.exports.source import Source
from profiler._recordings.recording import Recording

_UNITS = {"ns": "nanoseconds"}


def write_pprof(recording: str | Recording, path: str, calls: bool | None = None) -> list[str]:
    source = Source(recording, paths_for="pprof", calls=calls)
    weight = source.weight
    assert weight
    values = f"{weight.counted}s", weight.name, _UNITS.get(weight.unit, "count")
    with new_file(path) as file:
        return source.export(_native.exporter_open_pprof(file.fileno(), *values, bool(weight.rate)))
