"""A timeline for Perfetto. workload/export/perfetto/perfetto.c writes the packets."""

from profiler import _native
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.exports.source import Source
from profiler._recordings.recording import Recording


def write_perfetto(recording: str | Recording, path: str) -> list[str]:
    source = Source(recording, timeline_for="Perfetto")
    with new_file(path) as file:
        exporter = _native.exporter_open_perfetto(file.fileno(), source.has_matched_messages)
        return source.export(exporter)
