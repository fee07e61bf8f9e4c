"""Folded stacks, for flame graphs. workload/export/folded.c writes the lines."""

from collections.abc import Callable

from profiler import _native
from profiler._outputs.exports.drafts import explained, new_file
from profiler._outputs.exports.source import Source
from profiler._recordings.recording import Recording

_PIECE_BYTES = 1 << 20


def _export(source: Source, fd: int, per_rank: bool, per_thread: bool) -> list[str]:
    # Threads of two ranks may well have one id.
    return source.export(_native.exporter_open_folded(fd, per_rank or per_thread, per_thread))


def write_folded(
    recording: str | Recording,
    path: str,
    per_rank: bool = False,
    per_thread: bool = False,
    calls: bool | None = None,
) -> list[str]:
    source = Source(recording, paths_for="folded", calls=calls)
    with new_file(path) as file:
        return _export(source, file.fileno(), per_rank, per_thread)


def print_folded(
    recording: str | Recording,
    write: Callable[[str], None],
    per_rank: bool,
    per_thread: bool,
    calls: bool | None,
) -> list[str]:
    """Gives `write` the text in pieces, and nothing unless it is whole."""
    import os
    import tempfile

    source = Source(recording, paths_for="folded", calls=calls)
    with explained("a temporary file"), tempfile.TemporaryFile() as file:
        problems = _export(source, file.fileno(), per_rank, per_thread)
        while piece := file.read(_PIECE_BYTES):
            write(os.fsdecode(piece))
    return problems
