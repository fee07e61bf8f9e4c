"""A profile for pprof. workload/export/pprof/pprof.c writes it."""

from profiler import _native
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.exports.source import Source


def write_pprof(recording: str, path: str) -> list[str]:
    source = Source(recording, stacks_for="pprof")
    with new_file(path) as file:
        return source.export(_native.exporter_open_pprof(file.fileno()))
