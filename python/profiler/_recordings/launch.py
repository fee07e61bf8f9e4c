"""A recording that several ranks wrote."""

from __future__ import annotations

import copy
import glob

from profiler import _native
from profiler._base import progress, rank_environment
from profiler._base.absent_ranks import MOST_LISTED, Absent
from profiler._base.errors import ArgumentError, RecordingError
from profiler._counters.counts import is_counted
from profiler._counters.summary import Facts, facts_of, is_intact
from profiler._probes.folders import Folders
from profiler._recordings.recording import Recording, part_of, read_folder, state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Final

    from profiler._base.plain_text import Block
    from profiler._counters.samples import Samples
    from profiler._probes.selected_folders import SelectedFolders

_STACK_SUMS: Final = (
    "samples",
    "weight",
    "cut",
    "too_deep",
    "lost",
    "throttled",
    "count",
    "running_ns",
    "lost_ns",
)


def _add_up(totals: list[_native.Total]) -> _native.Total:
    """Of those that were counted. If none was, their worst status and lost time tell why."""
    counted = [*filter(is_counted, totals)]
    return {
        "status": max(total["status"] for total in counted or totals),
        "count": sum(total["count"] for total in counted),
        "raw": sum(total["raw"] for total in counted),
        "running_ns": sum(total["running_ns"] for total in counted),
        "lost_ns": sum(total["lost_ns"] for total in counted or totals),
    }


def _merge_stacks(whole: _native.Facts, everyone: list[_native.Facts]) -> None:
    """A failure stays with its rank."""
    sampled = [facts for facts in everyone if facts["run"]["stacks"]["unwinding"]]
    if not sampled:
        return
    settings = whole["run"]["stacks"] = sampled[0]["run"]["stacks"].copy()
    tally = whole["stacks"] = sampled[0]["stacks"].copy()
    for facts in sampled[1:]:
        settings["modes"] &= facts["run"]["stacks"]["modes"]
        for name in _STACK_SUMS:
            tally[name] += facts["stacks"][name]
    tally["notes"] = [*dict.fromkeys(note for f in sampled for note in f["stacks"]["notes"])]
    tally["failure"] = None
    if len(events := {facts["run"]["stacks"]["event"] or "" for facts in sampled}) > 1:
        tally["notes"].append(
            f"The ranks sampled different events ({', '.join(sorted(events))}), so shares across "
            "ranks mean little. Look at one rank, or record all with the same --stack-event."
        )


def _merge(ranks: dict[int, Facts]) -> Facts:
    """Those of the first rank, with every rank's events, and the end of the first that failed."""
    from profiler._base import plain_text

    events: dict[str, dict[int, tuple[_native.Column, _native.Total]]] = {}
    for rank, facts in ranks.items():
        for key, column, total in facts.events():
            events.setdefault(key, {})[rank] = column, total
    columns = []
    for parts in events.values():
        counted = {rank: c for rank, (c, total) in parts.items() if is_counted(total)}
        candidates = counted.values() or [column for column, _ in parts.values()]
        columns.append(max(candidates, key=lambda column: column["flags"]).copy())
        if counted and (others := ranks.keys() - counted.keys()):
            note = (
                f"the total leaves out {plain_text.named_ranks(others)}, where it was not counted"
            )
            columns[-1]["note"] = "; ".join(filter(None, [columns[-1]["note"], note]))

    everyone = [facts.native for facts in ranks.values()]
    whole = next((facts for facts in everyone if facts["run"]["columns"]), everyone[0]).copy()
    whole["stage"] = min(facts["stage"] for facts in everyone)
    whole["run"] = {**whole["run"], "columns": columns}
    whole["problems"], whole["losses"] = [], []
    whole["progress"] = {
        "totals": [_add_up([total for _, total in parts.values()]) for parts in events.values()],
        "time_ns": max(facts["progress"]["time_ns"] for facts in everyone),
        "missed": sum(facts["progress"]["missed"] for facts in everyone),
        "threads": [],
        "starts_late": any(facts["progress"]["starts_late"] for facts in everyone),
        "missed_starts_late": any(facts["progress"]["missed_starts_late"] for facts in everyone),
    }
    if spans := [facts["span"] for facts in everyone if facts["span"]["rows"]]:
        # Each rank's times count from its own start, so only their lengths compare.
        longest = max(everyone, key=lambda f: f["progress"]["time_ns"] - f["span"]["begin_ns"])
        whole["span"] = {**longest["span"], "rows": sum(span["rows"] for span in spans)}
        whole["progress"]["time_ns"] = longest["progress"]["time_ns"]
    ends = [facts["end"] for facts in everyone]
    whole["end"] = next((end for end in ends if end["returncode"]), ends[0]).copy()
    for name in ("user_ns", "system_ns", "lost", "throttled"):
        whole["end"][name] = sum(end[name] for end in ends)
    _merge_stacks(whole, everyone)
    return Facts(whole)


class Launch(Recording):
    _is_launch = True

    def __init__(self, path: str, paths: dict[int, str], differences: bool) -> None:
        self._ranks: dict[int, Recording] = {}
        self._unreadable: dict[int, RecordingError] = {}
        for rank, own in progress.each(f"{len(paths):,} ranks", paths.items()):
            try:
                self._ranks[rank] = read_folder(own, differences, False, rank)
            except RecordingError as error:
                has_samples = glob.glob("samples-*", root_dir=own)
                gone = RecordingError(f"{own} has lost its samples, and can't be read without.")
                self._unreadable[rank] = error if has_samples else gone
        if not self._ranks:
            raise next(iter(self._unreadable.values()), None) or RecordingError(
                f"{path} has no rank. Its folders rank-N have been removed, so record again."
            )
        recordings = self._ranks.values()
        facts = _merge({rank: facts_of(recording) for rank, recording in self._ranks.items()})
        folders = Folders(
            [folder for recording in recordings for folder in state_of(recording).folders]
        )
        super().__init__(path, facts, folders, differences)
        counts = (
            *(folder.header["rank_count"] for folder in folders),
            *(process["mpi_size"] for process in folders.processes),
        )
        self._size = max(max(paths) + 1, min(max(counts), rank_environment.MOST_RANKS))

    def _part(self, folders: SelectedFolders) -> Recording:
        part = copy.copy(self)
        each = zip(self._ranks.items(), folders.each_alone(), strict=True)
        ranks = {rank: part_of(own, alone) for (rank, own), alone in each}
        facts = _merge({rank: facts_of(own) for rank, own in ranks.items()})
        source = self._stack_source()
        Recording.__init__(part, self.path, facts, folders, self._differences, source=source)
        part._ranks = ranks
        return part

    @property
    def ranks(self) -> dict[int, Recording]:
        return dict(self._ranks)

    @property
    def absent_ranks(self) -> Sequence[int]:
        absent = Absent(self._size, self._ranks)
        return absent if len(absent) > MOST_LISTED else list(absent)

    @property
    def samples(self) -> Samples:
        first, *others = self._ranks
        if others:
            raise ArgumentError(
                f"{self.path} has {len(self._ranks):,} ranks, each with rows of its own. Choose "
                f"one, as in .ranks[{first}].samples."
            )
        return self._ranks[first].samples

    @property
    def start_time(self) -> float:
        return min(filter(None, (own.start_time for own in self._ranks.values())), default=0)

    @property
    def problems(self) -> list[str]:
        from profiler._base import plain_text

        ranks_by_problem = {str(error): [rank] for rank, error in self._unreadable.items()}
        for rank, recording in self._ranks.items():
            for problem in facts_of(recording).problems:
                ranks_by_problem.setdefault(problem, []).append(rank)
        problems = [
            f"{plain_text.named_ranks(ranks).capitalize()}: {problem}"
            for problem, ranks in ranks_by_problem.items()
        ]
        if absent := Absent(self._size, {*self._ranks, *self._unreadable}):
            problems.append(
                f"Absent: {plain_text.named_ranks(absent)}. A rank leaves no data if it runs "
                "without perfloom, can't start its program, or writes to another file system."
            )
        return problems + self.regions.problems

    @property
    def complete(self) -> bool:
        return len(self._ranks) == self._size and all(r.complete for r in self._ranks.values())

    @property
    def _is_intact(self) -> bool:
        ranks = self._ranks.values()
        return len(ranks) == self._size and all(is_intact(rank) for rank in ranks)

    def _sample_blocks(self) -> list[Block]:
        from profiler._recordings.launch_text import rank_blocks

        return rank_blocks(self)
