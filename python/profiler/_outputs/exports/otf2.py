"""Puts an OTF2 archive in place: NAME.otf2, NAME.def and NAME/. workload/export/otf2 writes it."""

from __future__ import annotations

import contextlib
import os

from profiler import _native
from profiler._base import paths
from profiler._base.errors import ArgumentError, ProfilerError
from profiler._outputs.exports.drafts import draft_beside, explained, full_path
from profiler._outputs.exports.source import Source
from profiler._recordings.recording import Recording

LIBRARY = paths.inside("lib/libperfloom-otf2.so")

_ENDINGS = ("", ".def", ".otf2")  # The anchor comes last, as readers start from it.


def anchor_for(path: str) -> str:
    """Of what the user gave: an anchor, one without its ending, or a folder."""
    if path.endswith(".otf2") and not os.path.isdir(path):
        return path
    is_folder = os.path.isdir(path) and not os.path.isfile(f"{path}.otf2")
    return os.path.join(path, "traces.otf2") if is_folder or path.endswith("/") else f"{path}.otf2"


def _is_of_archive(path: str, ending: str) -> bool:
    if not ending:
        names = (name.partition(".") for name in os.listdir(path)) if os.path.isdir(path) else None
        return names is not None and all(
            number.isdigit() and kind in ("evt", "def", "snap") for number, _, kind in names
        )
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(7)
    # Every file starts with the mark of a chunk, and one for the byte order.
    return start[:2] in (b"\3B", b"\3#") and (ending == ".def" or start[2:] == b"OTF2\0")


def _require_room(stem: str) -> None:
    for ending in _ENDINGS:
        if os.path.lexists(stem + ending) and not _is_of_archive(stem + ending, ending):
            raise ProfilerError(
                f"Cannot write {stem}.otf2: the archive needs the name {stem}{ending}, which holds "
                "something else. Move that away, or give another name."
            )


def _swap_in(draft: str, stem: str) -> None:
    """The earlier archive goes into the draft's folder, and comes back if anything fails."""
    moves = [(stem + e, f"{draft}/old{e}") for e in reversed(_ENDINGS) if os.path.lexists(stem + e)]
    moves += [(f"{draft}/traces{ending}", stem + ending) for ending in _ENDINGS]
    try:
        for old, new in moves:
            os.rename(old, new)
    except BaseException:
        for old, new in reversed(moves):
            if not os.path.lexists(old):
                with contextlib.suppress(OSError):
                    os.rename(new, old)
        raise


def _remove(draft: str, has_failed: bool) -> None:
    import shutil

    # libotf2 can't close a file after a failed write, which would then keep its room on the disk.
    with contextlib.suppress(OSError):
        for entry in os.scandir(f"{draft}/traces") if has_failed else ():
            os.truncate(entry, 0)
    shutil.rmtree(draft, ignore_errors=True)


def write_otf2(recording: str | Recording, anchor: str) -> list[str]:
    """`anchor` is such as DIR/traces.otf2. DIR is created if need be, and may hold other things."""
    source = Source(recording, timeline_for="OTF2")
    source.leave_out_crowd()
    stem, ending = os.path.splitext(full_path(anchor))
    if ending != ".otf2":
        raise ArgumentError(f"{anchor} can't name an OTF2 archive. Give a name such as run.otf2.")
    draft, has_failed = draft_beside(stem), True
    try:
        with explained(stem + ending):
            _require_room(stem)
            os.makedirs(draft)
            exporter = _native.exporter_open_otf2(LIBRARY, draft)
            source.leave_out_cut_operations(exporter)
            problems = source.export(exporter)
            has_failed = False
            _require_room(stem)
            _swap_in(draft, stem)
    finally:
        _remove(draft, has_failed)
    return problems
