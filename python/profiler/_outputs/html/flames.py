"""The trees behind the page's flame graphs."""

from __future__ import annotations

from collections.abc import Iterator

from profiler import _native
from profiler._base import plain_text
from profiler._outputs.html.digest import Content, cells_of, differences
from profiler._outputs.html.names import Names
from profiler._outputs.html.timeline import is_folded
from profiler._recordings.recording import Recording, state_of

_OTHERS = "[others]"
#: Each has a range of colours. All other code is "own", and so is Python's where calls are traced.
_SAMPLED_KINDS = {
    _native.CODE_KERNEL: "kernel",
    _native.CODE_PYTHON: "script",
    _native.CODE_JIT: "script",
    _native.CODE_CUT: "other",
}
_TRACED_KINDS = {_native.CODE_MPI: "mpi"}


def _flame(sums: _native.ProfileSums, kinds: dict[int, str], names: Names) -> Content | None:
    """The first node is the root, and a parent comes before its children."""
    paths, functions = sums["paths"]["entries"], sums["names"]
    if not paths or not functions:
        return None
    rows = {id_: row for row, id_ in enumerate(paths["id"])}
    nodes = [("all", "other")]
    for id_ in paths["function"][1:]:
        if id_ < 0:
            nodes.append((_OTHERS, "other"))
        else:
            nodes.append((functions["name"][id_], kinds.get(functions["code"][id_], "own")))
    return {
        "parents": differences(rows[parent] for parent in paths["parent"]),
        "names": [names.number(name) for name, _ in nodes],
        "kinds": [kind for _, kind in nodes],
        "own": list(paths["figures"]["own"]),
        "times": list(paths["figures"]["count"]),
        "cells": cells_of(sums["paths"], rows, with_totals=False),
    }


def flames(recording: Recording, slices: _native.Slices, names: Names) -> Iterator[Content]:
    if flame := _flame(slices["samples"], _SAMPLED_KINDS, names):
        event = plain_text.printable(state_of(recording).facts.run["stacks"]["event"] or "")
        yield {**flame, "id": "samples", "title": "Sampled stacks", "event": event}
    paths = slices["calls"]["paths"]["entries"]
    has_time = paths and any(paths["figures"]["own"])
    if has_time and (flame := _flame(slices["calls"], _TRACED_KINDS, names)):
        cells = None if is_folded(recording) else flame["cells"]
        yield {**flame, "id": "calls", "title": "Traced calls", "cells": cells}
