"""Has workload/export/html reduce a recording. Its headers say what the digest holds."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from itertools import pairwise

from profiler import _native
from profiler._base.errors import ProfilerWarning
from profiler._outputs.exports.source import Source
from profiler._outputs.html.axis import MOST_SERIES, Axis
from profiler._recordings.recording import Recording, state_of

#: What goes into the page as JSON.
Content = dict[str, object]


def differences(numbers: Iterable[int]) -> list[int]:
    """They compress far better than rising numbers do."""
    return [after - before for before, after in pairwise([0, *numbers])]


def ids_of(sums: _native.DigestSums) -> Iterable[int]:
    """Of those that the page has room for."""
    return sums["entries"]["id"] if sums["entries"] else ()


def cells_of(
    sums: _native.DigestSums, rows: Mapping[int, int], *, with_totals: bool = True
) -> Content:
    """For static/span.js. `rows` says to which row of a table each id adds, if to any."""
    cells = sums["cells"]
    if not cells:
        return {"rows": [], "slices": [], "own": [], "total": [], "times": []}
    kept = [place for place, id_ in enumerate(cells["id"]) if id_ in rows]
    figures = cells["figures"]
    return {
        "rows": differences(rows[cells["id"][place]] for place in kept),
        "slices": differences(cells["slice"][place] for place in kept),
        "own": [figures["own"][place] for place in kept],
        "total": [figures["total"][place] for place in kept] if with_totals else [],
        "times": [figures["count"][place] for place in kept],
    }


def reduce(recording: Recording, axis: Axis) -> tuple[_native.Digest, dict[int, int]]:
    """With each rank's id in the sums of ranks."""
    source = Source(recording.path, known=recording)
    rank_ids = source.leave_out_absent()
    division = axis.start_ns, axis.length_ns, axis.step_ns, axis.bin_shift
    exporter = _native.exporter_open_digest(*division, MOST_SERIES, state_of(recording).has_calls)
    with warnings.catch_warnings():
        # The page says which samples are missing.
        warnings.simplefilter("ignore", ProfilerWarning)
        source.export(exporter)
    return _native.digest_of(exporter), rank_ids
