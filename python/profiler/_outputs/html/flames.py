"""The trees behind the page's flame graphs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from profiler import _native
from profiler._base import plain_text
from profiler._outputs.html.digest import Book, Content, Digest, Label, differences
from profiler._outputs.html.names import Names
from profiler._outputs.html.timeline import is_folded
from profiler._recordings.recording import Recording

_OTHERS = "[others]"


def _flame(
    book: Book, tree: list[list[int]], labels: list[Label], kinds: Mapping[int, str], names: Names
) -> Content:
    """The first node is the root, and a parent comes before its children."""
    rows = {id_: row for row, id_ in enumerate(book.ids)}
    parents, keys = tree
    nodes = [labels[key] if key >= 0 else None for key in keys[1:]]
    return {
        "parents": differences(rows[parent] for parent in parents),
        "names": [names.number("all"), *(names.number(n.name if n else _OTHERS) for n in nodes)],
        "kinds": ["other", *(kinds.get(n.kind, "own") if n else "other" for n in nodes)],
        "own": book.own,
        "times": book.times,
        "cells": book.cells(rows),
    }


def flames(recording: Recording, digest: Digest, names: Names) -> Iterator[Content]:
    if any(digest.sampled_paths.times):
        kinds = {
            _native.CODE_KERNEL: "kernel",
            _native.CODE_PYTHON: "script",
            _native.CODE_JIT: "script",
            _native.CODE_CUT: "other",
        }
        settings = recording._facts().run["stacks"]
        yield {
            **_flame(
                digest.sampled_paths, digest.sampled_tree, digest.sampled_labels, kinds, names
            ),
            "id": "samples",
            "title": "Sampled stacks",
            "event": plain_text.printable(settings["event"] or ""),
        }
    if any(digest.call_paths.own):
        mpi = {_native.LABEL_MPI: "mpi"}
        flame = _flame(digest.call_paths, digest.call_tree, digest.labels, mpi, names)
        cells = None if is_folded(recording) else flame["cells"]
        yield {**flame, "id": "calls", "title": "Traced calls", "cells": cells}
