"""Reads the probes' streams in the folders of a recording, on one clock."""

from __future__ import annotations

import os

from profiler import _native
from profiler._clocks import Clocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def findings(survey: _native.Survey) -> Iterator[_native.Findings]:
    has_more = True
    while has_more:
        found = _native.survey_read(survey)
        has_more = bool(found["has_more"])
        yield found


class Site:
    """One folder of streams: a rank's, or the recording's own."""

    def __init__(self, folder: str, facts: _native.Facts, rank: int | None = None) -> None:
        self.folder = os.path.abspath(folder)
        self.header = facts["header"]
        self.start_ns = facts["started"]["monotonic_ns"]
        self.rank = self.header["rank"] if rank is None else rank
        survey = _native.survey_open(folder, False)
        self.processes = [process for found in findings(survey) for process in found["processes"]]
        for process in self.processes:
            # With the launcher itself as the target, one folder has all ranks.
            has_own = rank is None and process["mpi_size"]
            process["rank"] = process["mpi_rank"] if has_own else self.rank
            process["is_of_launch"] = rank is not None

    @property
    def headers(self) -> list[_native.Header]:
        return [self.header, *(process["header"] for process in self.processes)]


class Sites:
    """In the order of their ranks. Only one is open at a time."""

    def __init__(self, sites: list[Site]) -> None:
        self.sites = sites
        self.processes = [process for site in sites for process in site.processes]
        measured: dict[int, list[_native.ClockOffset]] = {}
        for process in self.processes:
            for offset in process["offsets"]:
                measured.setdefault(process["header"]["clock"], []).append(offset)
        self._clocks = Clocks((header for site in sites for header in site.headers), measured)
        self._flows: _native.Flows | None = None

    @property
    def in_mpi(self) -> list[_native.ProcessRegions]:
        return [process for process in self.processes if process["mpi_size"]]

    @property
    def is_folded(self) -> bool:
        return any(process["run"]["probe"]["calls"]["is_folded"] for process in self.in_mpi)

    @property
    def has_gaps(self) -> bool:
        """Messages are matched by their order, so after a lost one the pairs would be wrong."""
        return any(process["starts_late"] or process["problems"] for process in self.in_mpi)

    @property
    def clocks(self) -> Clocks:
        """Corrected, where messages show that they are off."""
        if len(self._clocks) > 1 and self.in_mpi:
            self.flows()
        return self._clocks

    @property
    def origin_ns(self) -> int:
        """The earliest start, on the common clock."""
        clocks = self.clocks
        starts = (clocks.align(s.header["clock"], s.start_ns) for s in self.sites if s.start_ns)
        return min(starts, default=0)

    def survey(self, site: Site, with_spans: bool = False) -> _native.Survey:
        """One that gives times on the common clock."""
        return _survey(site, with_spans, self.clocks)

    def follow(self, with_deliveries: bool) -> Iterator[_native.Flows]:
        """Yields the deliveries as they become known, and with the last of them all else."""
        traffic = _native.traffic_open(with_deliveries)
        is_in_order = all(
            p["mpi_rank"] == site.rank
            for site in self.sites
            for p in site.processes
            if p["mpi_size"]
        )
        for site in self.sites:
            survey = _survey(site, False, self._clocks)
            _native.traffic_watch(traffic, survey)
            for _ in findings(survey):
                pass
            if is_in_order:
                yield _native.traffic_settle(traffic, site.rank)
        yield _native.traffic_finish(traffic)

    def flows(self) -> _native.Flows:
        if self._flows is None:
            *_, flows = self.follow(with_deliveries=False)
            if not self.has_gaps and self._clocks.put_in_order(self._leads(flows)):
                *_, flows = self.follow(with_deliveries=False)
            self._flows = flows
        return self._flows

    def _leads(self, flows: _native.Flows) -> dict[tuple[int, int], int]:
        clocks = {process["mpi_rank"]: process["header"]["clock"] for process in self.in_mpi}
        leads: dict[tuple[int, int], int] = {}
        for pair in flows["pairs"]:
            if pair["sender"] in clocks and pair["receiver"] in clocks:
                key = clocks[pair["sender"]], clocks[pair["receiver"]]
                leads[key] = max(pair["lead_ns"], leads.get(key, pair["lead_ns"]))
        return leads


def _survey(site: Site, with_spans: bool, clocks: Clocks) -> _native.Survey:
    survey = _native.survey_open(site.folder, with_spans)
    alignments = clocks.alignments(header["clock"] for header in site.headers)
    _native.survey_align(survey, {"items": alignments})
    return survey
