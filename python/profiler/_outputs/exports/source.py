"""Leads an exporter through a recording, a piece at a time so that signals are handled."""

from __future__ import annotations

from collections.abc import Iterator

from profiler import _native
from profiler._base import folder_layout, progress, rank_environment
from profiler._base.absent_ranks import Absent
from profiler._base.errors import ArgumentError, warn
from profiler._counters import replay
from profiler._counters.replay import Replay
from profiler._counters.summary import Facts, Summary, facts_of
from profiler._outputs.exports.stacks import CallFeed, StackFeed, weight_for
from profiler._probes.calls_text import no_calls
from profiler._probes.folders import Folder, Folders, batches, read_through
from profiler._probes.regions import problems_of
from profiler._recordings.recording import Recording, read, state_of
from profiler._stacks.weights import CALLS

#: This many absent ranks keep their places, however few are present.
FEW_RANKS = 1024
_FEW_RANKS_WITH_MESSAGES = 16_384
_NO_RANK = -1
CUT_SHORT = "crashed or was killed, or is still being recorded."

#: The pid and the monotonic time in a process's header. A pid alone may come again.
_Key = tuple[int, int]


def _key(process: _native.ProcessRegions) -> _Key:
    return process["header"]["pid"], process["header"]["monotonic_ns"]


class Process:
    def __init__(self, run: _native.Run, rank: int | None, folder_rank: int | None) -> None:
        self.run = run
        #: The rank that it is, and the one in whose folder it wrote.
        self.rank, self.folder_rank = rank, folder_rank


class Source(Summary):
    """With `timeline_for`, the name of a format, it refuses a recording that has only trees.

    With `paths_for`, it reads either the sampled stacks or the `calls`, as `weight_for` decides.
    With neither, it reads no stacks. With `known`, which is the recording as it has been read
    before, it reads all that there is and refuses nothing.
    """

    def __init__(
        self,
        recording: str | Recording,
        timeline_for: str | None = None,
        paths_for: str | None = None,
        known: Recording | None = None,
        calls: bool | None = None,
    ) -> None:
        #: Whether it is a selected part, and not a folder.
        self.is_part = isinstance(recording, Recording)
        self._read = recording if isinstance(recording, Recording) else known
        self.path = recording.path if isinstance(recording, Recording) else replay.locate(recording)
        self._timeline_for = timeline_for
        self._known = known
        #: Whole once the processes have been read.
        self.problems: list[str] = []
        #: 0 if there are neither several ranks nor MPI calls.
        self.rank_count = 0
        #: Of the ranks of a launch that left a folder.
        self.hosts: dict[int, str] = {}
        #: Each rank's place in the export, if the absent ones have none.
        self._places: dict[int, int] = {}
        self._folders: Folders | None = None
        self._of_folders: list[Facts] = []
        #: The exporter borrows it.
        self._cut: _native.CutOperations | None = None
        self._of_all: Facts | None = None
        if not self._read and folder_layout.rank_folders(self.path) is None:
            self._open(self.path)
            if self._facts().run["probe"]["has_mpi"]:
                self._look_ahead()
        else:
            folder = self._look_ahead()[0]
            self._open(folder.path, folder.rows_span)
        #: Of the first folder.
        self.facts = self._facts().native
        self._check(self.facts["run"])
        of_folders = self._of_folders or [self._facts()]
        self.has_stacks = any(facts.has_stacks for facts in of_folders)
        self.weight = weight_for(paths_for, self.path, of_folders, calls) if paths_for else None
        #: It sees the calls in place of the exporter, which gets their paths if there is a weight.
        self.call_feed = CallFeed() if self.weight is CALLS else None
        self._only_stacks = bool(self.weight and not self.call_feed)

    def _open(self, folder: str, span: tuple[int, int] | None = None) -> None:
        self._replay = Replay(folder, False, span)
        self._replay.join()

    def _look_ahead(self) -> Folders:
        """Only the whole recording tells who is which rank, and how the clocks differ."""
        from profiler._base.plain_text import named_ranks

        recording = self._read or read(self.path, differences=False, keeps_rows=False)
        folders = self._folders = state_of(recording).folders
        sizes = [process["mpi_size"] for process in folders.in_mpi]
        self.problems = recording.problems
        self._of_folders = [facts_of(own) for own in recording.ranks.values()]
        self._of_all = facts_of(recording)
        if state_of(recording).is_launch:
            self.hosts = {folder.rank: folder.header["host"] or "" for folder in folders}
            sizes.append(len(self.hosts) + len(recording.absent_ranks))
        self.rank_count = min(max(sizes, default=0), rank_environment.MOST_RANKS)
        # One rank's folder is not expected to hold the others.
        if not state_of(recording).is_launch and not folders[0].header["rank_count"]:
            present = {process["mpi_rank"] for process in folders.in_mpi}
            if absent := Absent(self.rank_count, present):
                self.problems.append(
                    f"Absent: {named_ranks(absent)}. For ranks on other machines, start perfloom "
                    "under the launcher."
                )
        if not self.problems and not recording.complete:
            cut = [rank for rank, own in recording.ranks.items() if not own.complete]
            who = f" of {named_ranks(cut)}" if state_of(recording).is_launch else ""
            self.problems.append(f"The program{who} {CUT_SHORT}")
        return folders

    def _facts(self) -> Facts:
        return Facts.of(self._replay.timeline)

    def _check(self, run: _native.Run) -> None:
        if self._timeline_for and run["probe"]["calls"]["is_folded"]:
            raise ArgumentError(
                f"{self._timeline_for} needs a timeline, and {self.path} has only call trees. "
                "Export it as cubex or pstats, or record again without --no-timeline "
                "(timeline=False)."
            )

    def _present(self) -> list[int]:
        in_mpi = self._folders.in_mpi if self._folders else []
        return sorted({*self.hosts, *(process["mpi_rank"] for process in in_mpi)})

    def leave_out_absent(self) -> dict[int, int]:
        """Returns the place of each of the others."""
        self._places = {rank: place for place, rank in enumerate(self._present())}
        return self._places

    def leave_out_crowd(self) -> None:
        """For a format in which each absent rank would take files of its own."""
        present, in_mpi = self._present(), self._folders and self._folders.in_mpi
        most = max(len(present), _FEW_RANKS_WITH_MESSAGES if in_mpi else FEW_RANKS)
        if self.rank_count - len(present) <= most:
            return
        self.leave_out_absent()
        if in_mpi:
            self.problems.append(
                f"Of {self.rank_count:,} ranks, only {len(present):,} are here. Communicators need "
                "all, so MPI calls are exported without their messages."
            )

    @property
    def has_matched_messages(self) -> bool:
        return bool(self._folders and self._folders.in_mpi and self._folders.traffic().is_matched)

    def leave_out_cut_operations(self, exporter: _native.Exporter) -> None:
        """For a format whose readers match the ends of messages themselves."""
        if not (self.is_part and self._folders and self._folders.in_mpi):
            return
        cut = self._cut = _native.cut_operations_new()
        for folder in progress.each("matching messages", self._folders):
            reader = self._folders.mark_reader(folder)
            _native.cut_operations_watch(cut, reader)
            read_through(reader, folder.path)
        _native.cut_operations_finish(cut)
        _native.exporter_leave_out(exporter, cut)

    def _ranks_in(self, folder: Folder) -> dict[_Key, int]:
        """Where no process has started MPI, the rank is the first one that left marks."""
        ranks = {_key(p): p["mpi_rank"] for p in folder.processes if p["mpi_size"]}
        marking = [p for p in folder.processes if p["functions"] or p["regions"]]
        if self.hosts and marking and not ranks:
            ranks[min(map(_key, marking), key=lambda key: key[::-1])] = folder.rank
        return ranks

    def _read_folder(
        self, exporter: _native.Exporter, folder: Folder | None, stacks: StackFeed | None
    ) -> Iterator[Process]:
        timeline = self._replay.timeline
        ranks = self._ranks_in(folder.unselected()) if folder else {}
        own = folder.rank if folder and self.hosts else None
        folders = self._folders
        reader = (
            folders.mark_reader(folder.unselected() if self._only_stacks else folder)
            if folders and folder
            else _native.mark_reader_open(self.path, False)
        )
        try:
            _native.exporter_begin_folder(
                exporter, reader, timeline, _NO_RANK if own is None else self._places.get(own, own)
            )
            if folder:
                here = {
                    _key(p)
                    for p in folder.processes
                    if p["header"]["host"] == folder.header["host"]
                }
                for key, rank in ranks.items():
                    place = self._places.get(rank, rank)
                    _native.exporter_name_rank(exporter, *key, place, key in here)
            if stacks:
                stacks.take(self._replay.path, folder)
            if self.call_feed:
                self.call_feed.watch(reader, own or 0)
            for found in () if self._only_stacks else batches(reader, self._replay.path):
                _native.exporter_check(exporter)
                for process in found["processes"]:
                    self._check(process["run"])
                    said = [] if folder else problems_of([process])
                    self.problems += [text for text in said if text not in self.problems]
                    yield Process(process["run"], ranks.get(_key(process)), own)
        finally:
            del reader  # An exception's traceback would keep its files open.
        _native.exporter_take_rows(exporter, timeline)
        with self._replay.work("writing rows"):
            while self._replay.is_open:
                self._replay.read()
                _native.exporter_take_rows(exporter, timeline)
        if self.call_feed:
            self.call_feed.check()
        if self.call_feed and self.weight:
            _native.exporter_take_stacks(exporter, self.call_feed.profile, timeline)
        _native.exporter_end_folder(exporter, timeline)

    def processes(self, exporter: _native.Exporter) -> Iterator[Process]:
        """Yields each process once the exporter has seen all of it. Then finishes the export."""
        shows_stacks = self.has_stacks and (self._timeline_for or self._only_stacks or self._known)
        stacks = StackFeed(self.path, exporter) if shows_stacks else None
        try:
            _native.exporter_expect_ranks(exporter, len(self._places) or self.rank_count)
            for rank in self._places:
                _native.exporter_renumber_rank(exporter, rank)
            first, *others = self._folders if self._folders else [None]
            with progress.Work("", len(others) + 1 if others else None) as work:
                yield from self._read_folder(exporter, first, stacks)
                for folder in filter(None, others):
                    work.advance()
                    self._open(folder.path, folder.rows_span)
                    yield from self._read_folder(exporter, folder, stacks)
            if stacks:
                stacks.finish(self._of_all or self._facts())
            if self.call_feed and self.weight and not self.is_part and self.call_feed.is_empty:
                settings = self.facts["run"]["probe"]["calls"]
                warn(f"{self.path}: {no_calls(settings, bool(self.problems))}")
            _native.exporter_finish(exporter)
        finally:
            self._replay.close(None)
            _native.exporter_close(exporter)
        if not self._folders:
            self.problems[:0] = self._facts().problems
            if not self.problems and not self.complete:
                self.problems.append(f"The program {CUT_SHORT}")

    def export(self, exporter: _native.Exporter) -> list[str]:
        for _ in self.processes(exporter):
            pass
        return self.problems
