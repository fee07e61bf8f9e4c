"""Leads an exporter through a recording, a piece at a time so that signals are handled."""

from __future__ import annotations

from collections.abc import Iterator

from profiler import _native
from profiler._errors import ArgumentError
from profiler._recording import Replay
from profiler._regions import Regions, RegionsFacts
from profiler._summary import Facts, Summary


class Source(Summary):
    """With `timeline_for`, the name of a format, it refuses a recording that has only trees."""

    def __init__(self, recording: str, timeline_for: str | None = None) -> None:
        self._replay = Replay(recording, differences=False)
        self._replay.join()
        self._timeline_for = timeline_for
        self.path = self._replay.path
        self.facts = self._facts().native
        #: Whole once the processes have been read.
        self.problems: list[str] = []
        self._check(self.facts["run"])

    def _facts(self) -> Facts:
        return Facts.of(self._replay.timeline)

    def _check(self, run: _native.Run) -> None:
        if self._timeline_for and run["probe"]["calls"]["is_folded"]:
            raise ArgumentError(
                f"{self._timeline_for} needs a timeline, and {self.path} has only call trees. "
                "Export it as cubex or pstats, or record again without --no-timeline "
                "(timeline=False)."
            )

    def processes(self, exporter: _native.Exporter) -> Iterator[_native.Run]:
        """Yields each process once the exporter has seen all of it. Then finishes the export."""
        timeline = self._replay.timeline
        survey, has_more = _native.survey_open(self.path, False), True
        try:
            _native.exporter_start(exporter, survey, timeline)
            while has_more:
                findings = _native.survey_read(survey)
                _native.exporter_check(exporter)
                has_more = bool(findings["has_more"])
                for process in findings["processes"]:
                    self._check(process["run"])
                    self.problems += Regions(RegionsFacts([process])).problems
                    yield process["run"]
            _native.exporter_take_rows(exporter, timeline)
            while self._replay.is_open:
                self._replay._read()
                _native.exporter_take_rows(exporter, timeline)
            _native.exporter_finish(exporter, timeline)
        finally:
            # An exception's traceback would keep their files open.
            del survey
            self._replay.close(None)
            _native.exporter_close(exporter)
        self.problems[:0] = self._facts().native["problems"]
        if not self.problems and not self.complete:
            self.problems.append("The program crashed or was killed, or is still being recorded.")

    def export(self, exporter: _native.Exporter) -> list[str]:
        for _ in self.processes(exporter):
            pass
        return self.problems
