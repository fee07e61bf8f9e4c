"""Reads the probes' streams in the folders of a recording, on one clock."""

from __future__ import annotations

from profiler import _native
from profiler._base import checks, progress
from profiler._probes.clock_alignment import Clocks
from profiler._probes.region_sums import unfinished_regions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from profiler._probes.selection import Selection


def _steps(name: str, pieces: int) -> int:
    """A step for each name. A probe's stream takes two more, for its end and its report."""
    return 1 + (pieces + 2 if name.startswith("probe-") and name.endswith(".stream") else 0)


def batches(reader: _native.MarkReader, path: str = "") -> Iterator[_native.MarkBatch]:
    """The `path` of the reader's folder tells how much work that is."""
    has_more = True
    try:
        with progress.reading("reading regions and calls", path, _steps) as work:
            while has_more:
                found = _native.mark_reader_read(reader)
                has_more = bool(found["has_more"])
                work.advance()
                yield found
    finally:
        del reader  # An exception's traceback would keep its files open.


def read_through(reader: _native.MarkReader, path: str) -> None:
    """For what watches it."""
    for _ in batches(reader, path):
        pass


def are_folded(processes: list[_native.ProcessRegions]) -> bool:
    return any(process["run"]["probe"]["calls"]["is_folded"] for process in processes)


class Folder:
    """One folder of streams: a rank's, or the recording's own."""

    #: With a span, folded marks can't be selected. It then has none, and refuses to read them.
    lacks_times = False
    #: Of the rows that are selected, in nanoseconds since its start.
    rows_span: tuple[int, int] | None = None

    def __init__(self, path: str, facts: _native.Facts, rank: int | None = None) -> None:
        self.path = checks.absolute(path)
        self.header = facts["header"]
        self.start_ns = facts["started"]["monotonic_ns"]
        self.end_ns = self.start_ns + facts["progress"]["time_ns"]
        self.rank = self.header["rank"] if rank is None else rank
        self._is_of_launch = rank is not None
        self.processes = self.read(self.mark_reader())
        self._has_functions = True

    def unselected(self) -> Folder:
        return self

    @property
    def handle(self) -> _native.Selection | None:
        """Of what is selected."""
        return None

    def forget_functions(self) -> None:
        """They take most of its memory."""
        self._has_functions = False
        for process in self.processes:
            process["functions"] = None

    def with_functions(self) -> list[_native.ProcessRegions]:
        """Its processes, which are read again if need be."""
        if self._has_functions:
            return self.processes
        return self.read(self.mark_reader())

    def mark_reader(
        self, clocks: Clocks | None = None, with_spans: bool = False
    ) -> _native.MarkReader:
        """With `clocks`, it gives times on the common one."""
        reader = _native.mark_reader_open(self.path, with_spans)
        if clocks is not None:
            alignments = clocks.alignments(header["clock"] for header in self.headers)
            _native.mark_reader_align(reader, {"items": alignments})
        return reader

    def find_regions(
        self, finder: _native.RegionFinder, clocks: Clocks, within: _native.Selection | None = None
    ) -> None:
        """A process that was killed in a region stayed there for as long as it had samples."""
        reader = self.mark_reader(clocks)
        if within:
            _native.mark_reader_select(reader, within)
        _native.region_finder_watch(finder, reader)
        read_through(reader, self.path)
        if within:
            return
        for process in (p for p in self.processes if not (p["end_is_known"] or p["problems"])):
            clock, pid = process["header"]["clock"], process["header"]["pid"]
            for region in unfinished_regions(process):
                tid = region.tid if process["run"]["probe"]["per_thread"] else 0
                since_ns = clocks.align(clock, region.until_ns) % 2**64
                _native.region_finder_add_endless(finder, region.name, pid, tid, since_ns)

    def read(self, reader: _native.MarkReader) -> list[_native.ProcessRegions]:
        processes = [p for found in batches(reader, self.path) for p in found["processes"]]
        for process in processes:
            # With the launcher itself as the target, one folder has all ranks.
            has_own = not self._is_of_launch and process["mpi_size"]
            process["rank"] = process["mpi_rank"] if has_own else self.rank
            process["is_of_launch"] = self._is_of_launch
        return processes

    @property
    def headers(self) -> list[_native.Header]:
        return [self.header, *(process["header"] for process in self.processes)]


def _has_several_worlds(in_mpi: list[_native.ProcessRegions]) -> bool:
    return len({process["mpi_rank"] for process in in_mpi}) < len(in_mpi)


class Traffic:
    """What one reading of all streams found. They may still be growing."""

    flows: _native.Flows

    def __init__(self) -> None:
        #: Each with the end of its folder, on the common clock.
        self.processes: list[tuple[_native.ProcessRegions, int]] = []

    @property
    def in_mpi(self) -> list[_native.ProcessRegions]:
        return [process for process, _ in self.processes if process["mpi_size"]]

    @property
    def has_gaps(self) -> bool:
        return any(process["starts_late"] or process["problems"] for process in self.in_mpi)

    @property
    def has_several_worlds(self) -> bool:
        return _has_several_worlds(self.in_mpi)

    @property
    def is_matched(self) -> bool:
        """Messages are matched by their order, so one that is lost or foreign spoils the rest."""
        return not self.has_gaps and not self.has_several_worlds


class Folders(list[Folder]):
    """In the order of their ranks. Only one is open at a time."""

    #: If they are a part of a recording.
    selection: Selection | None = None

    def __init__(self, folders: list[Folder]) -> None:
        super().__init__(folders)
        self.processes = [process for folder in folders for process in folder.processes]
        measured: dict[int, list[_native.ClockOffset]] = {}
        for process in self.processes:
            for offset in process["offsets"]:
                measured.setdefault(process["header"]["clock"], []).append(offset)
        self._clocks = Clocks((header for folder in folders for header in folder.headers), measured)
        self._traffic: Traffic | None = None

    @property
    def in_mpi(self) -> list[_native.ProcessRegions]:
        return [process for process in self.processes if process["mpi_size"]]

    @property
    def ranks(self) -> dict[tuple[int, int], int]:
        """Each process's, by its folder's and its pid. A launcher's one folder has all ranks."""
        return {(f.rank, p["run"]["pid"]): p["rank"] for f in self for p in f.processes}

    def unselected(self) -> Folders:
        return self

    @property
    def clocks(self) -> Clocks:
        """Corrected, where messages show that they are off."""
        if len(self._clocks) > 1 and self.in_mpi:
            self.traffic()
        return self._clocks

    @property
    def origin_ns(self) -> int:
        """The earliest start, on the common clock."""
        clocks = self.clocks
        starts = (clocks.align(s.header["clock"], s.start_ns) for s in self if s.start_ns)
        return min(starts, default=0)

    def seconds_late(self, folder: Folder, origin_ns: int) -> float:
        """By how much it started after `origin_ns`."""
        return (self.clocks.align(folder.header["clock"], folder.start_ns) - origin_ns) / 1e9

    def mark_reader(self, folder: Folder, with_spans: bool = False) -> _native.MarkReader:
        """One that gives times on the common clock."""
        return folder.mark_reader(self.clocks, with_spans)

    def _follow(self, found: Traffic, with_deliveries: bool) -> Iterator[_native.Delivery]:
        traffic = _native.traffic_open(with_deliveries, _has_several_worlds(self.in_mpi))
        for folder in progress.each("matching messages", self):
            reader = folder.mark_reader(self._clocks)
            _native.traffic_watch(traffic, reader)
            end_ns = self._clocks.align(folder.header["clock"], folder.end_ns)
            found.processes += ((process, end_ns) for process in folder.read(reader))
            yield from _native.traffic_deliver(traffic)["deliveries"]
        found.flows = _native.traffic_finish(traffic)
        yield from found.flows["deliveries"]

    def deliveries(self) -> Iterator[_native.Delivery]:
        return self._follow(Traffic(), with_deliveries=True)

    def _read_traffic(self) -> Traffic:
        found = Traffic()
        list(self._follow(found, with_deliveries=False))
        return found

    def traffic(self) -> Traffic:
        if self._traffic is None:
            found = self._read_traffic()
            has_moved = found.is_matched and self._clocks.put_in_order(self._leads(found.flows))
            self._traffic = self._read_traffic() if has_moved else found
        return self._traffic

    def _leads(self, flows: _native.Flows) -> dict[tuple[int, int], int]:
        clocks = {process["mpi_rank"]: process["header"]["clock"] for process in self.in_mpi}
        leads: dict[tuple[int, int], int] = {}
        for pair in flows["pairs"]:
            if pair["sender"] in clocks and pair["receiver"] in clocks:
                key = clocks[pair["sender"]], clocks[pair["receiver"]]
                leads[key] = max(pair["lead_ns"], leads.get(key, pair["lead_ns"]))
        return leads
