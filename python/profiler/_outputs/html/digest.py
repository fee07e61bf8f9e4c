"""Has workload/export/html reduce a recording, and reads the tables that it writes."""

from __future__ import annotations

import struct
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from profiler import _native
from profiler._base.errors import ProfilerWarning
from profiler._outputs.exports.source import Source
from profiler._outputs.html.axis import MOST_SERIES, Axis
from profiler._recordings.recording import Recording

#: What goes into the page as JSON.
Content = dict[str, object]


class Label(NamedTuple):
    """A region or a function. `kind` is a `LABEL_`, or for a sampled function a `CODE_`."""

    name: str
    file: str
    module: str
    line: int
    kind: int


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)

    def floats(self) -> list[list[float]]:
        """The columns of the next table."""
        rows, width = map(int, struct.unpack_from("dd", self._rest))
        end = 16 + 8 * rows * width
        cells, self._rest = self._rest[16:end].cast("d"), self._rest[end:]
        return [list(cells[column::width]) for column in range(width)]

    def integers(self) -> list[list[int]]:
        return [[*map(int, column)] for column in self.floats()]

    def texts(self) -> Iterator[str]:
        return iter(bytes(self._rest).decode(errors="surrogateescape").split("\0"))


def differences(numbers: Iterable[int]) -> list[int]:
    """They compress far better than rising numbers do."""
    return [after - before for before, after in pairwise([0, *numbers])]


class Lanes:
    """See workload/export/html/lanes.h."""

    def __init__(self, reader: _Reader) -> None:
        self.grain_ns, self.left_out, self.depth, self.is_too_deep = (
            column[0] for column in reader.integers()
        )
        #: The rank or -1, the pid, the thread id and the number of bars; `depth` for each lane.
        self.rows = list(zip(*reader.integers(), strict=True))
        #: The begin, the end, the time in visits, the longest, their number and that one's label.
        self.bars = list(zip(*reader.integers(), strict=True))


class Book:
    """See workload/export/html/ledger.h."""

    def __init__(self, reader: _Reader) -> None:
        self.ids, self.own, self.total, self.times = reader.integers()
        self._cells = reader.integers()

    def cells(self, rows: dict[int, int]) -> Content:
        """For static/span.js. `rows` says to which row of a table each id adds, if to any."""
        kept = [cell for cell in zip(*self._cells, strict=True) if cell[0] in rows]
        ids, slices, own, total, times = zip(*kept, strict=True) if kept else [()] * 5
        return {
            "rows": differences(rows[id_] for id_ in ids),
            "slices": differences(slices),
            "own": own,
            "total": total,
            "times": times,
        }


def _reduce(recording: Recording, source: Source, axis: Axis) -> bytes:
    # conda's Pythons have no os.memfd_create.
    with tempfile.TemporaryFile() as file, warnings.catch_warnings():
        # The page says which samples are missing.
        warnings.simplefilter("ignore", ProfilerWarning)
        division = axis.start_ns, axis.length_ns, axis.step_ns, axis.bin_shift
        source.export(
            _native.exporter_open_digest(
                file.fileno(), *division, MOST_SERIES, recording._has_calls
            )
        )
        return file.read()


class Digest:
    def __init__(self, recording: Recording, axis: Axis) -> None:
        source = Source(recording.path, known=recording)
        #: Each rank's id in the book `ranks`.
        self.rank_ids = source.leave_out_absent()
        reader = _Reader(_reduce(recording, source, axis))
        (self.rows,), (self.slice_ns,) = reader.integers()
        #: For each event, the number of a folder that has it and its column there.
        self.series = list(zip(*reader.integers(), strict=True))
        #: Counts, their doubts, and the mean, lowest and highest rates: series after series.
        self.bins = reader.floats()
        self.region_lanes, self.call_lanes, self.mpi_lanes = (Lanes(reader) for _ in range(3))
        self.regions, self.functions, self.mpi_calls, self.ranks = (Book(reader) for _ in range(4))
        self.sampled_functions, self.call_paths, self.sampled_paths = (
            Book(reader) for _ in range(3)
        )
        #: The parents and the labels, or -1 for several, of the entries of those two books.
        self.call_tree, self.sampled_tree = reader.integers(), reader.integers()
        numbers, texts = (reader.integers(), reader.integers()), reader.texts()
        self.labels, self.sampled_labels = (
            [Label(next(texts), next(texts), next(texts), *own) for own in zip(*of, strict=True)]
            for of in numbers
        )
