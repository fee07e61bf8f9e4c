"""The figures of regions, or of traced functions, in columns, and their sums over threads."""

from __future__ import annotations

from array import array

from profiler import _native
from profiler._counters.counts import unique_keys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Literal, TypeAlias

    Noun: TypeAlias = Literal["region", "function"]
    #: With the regions inside it, or without them.
    Share: TypeAlias = Literal["inclusive", "exclusive"]

_OF_PROCESS = "process", "rank", "pid"


class Part:
    """One name on one thread. Only the few that need a closer look become such objects."""

    def __init__(self, columns: _native.RegionColumns, row: int) -> None:
        self.name, self.tid = columns["name"][row], columns["tid"][row]
        self.calls, self.unfinished = columns["calls"][row], columns["unfinished"][row]
        self.until_ns = columns["until_ns"][row]
        self.exclusive_ns = columns["exclusive"]["time_ns"][row]


def mpi_functions(process: _native.ProcessRegions) -> Iterator[Part]:
    if columns := process["functions"]:
        rows = (row for row, kind in enumerate(columns["kind"]) if kind == _native.LABEL_MPI)
        yield from (Part(columns, row) for row in rows)


def unfinished_regions(process: _native.ProcessRegions) -> Iterator[Part]:
    if columns := process["regions"]:
        yield from (Part(columns, row) for row, count in enumerate(columns["unfinished"]) if count)


def all_values(process: _native.ProcessRegions, key: Literal["tid", "until_ns"]) -> Iterator[int]:
    """Of its regions and its functions."""
    for columns in filter(None, (process["regions"], process["functions"])):
        yield from columns[key]


def _joined(each: list[Any]) -> Any:
    """Makes one of several columns, or of several dicts of columns."""
    if len(each) < 2:
        return each[0] if each else array("Q")
    if isinstance(each[0], dict):
        return {name: _joined([own[name] for own in each]) for name in each[0]}
    whole = each[0][:0]
    for column in each:
        whole += column
    return whole


class Parts:
    """A row for each name on each thread, process after process."""

    def __init__(self, processes: list[_native.ProcessRegions], noun: Noun) -> None:
        self.noun = noun
        #: Those that have rows.
        self.processes: list[_native.ProcessRegions] = []
        #: For each of them, its events by key. Calls may have no counts.
        self.events: list[dict[str, _native.Column]] = []
        self.rows = 0
        self._tables: list[_native.RegionColumns] = []
        self._columns: dict[str, Any] = {}
        self._best_events: dict[tuple[int, ...], dict[str, _native.Column]] = {}
        for process in processes:
            if table := process["regions"] if noun == "region" else process["functions"]:
                columns = process["run"]["columns"][: len(table["inclusive"]["totals"])]
                keys = unique_keys([column["name"] for column in columns])
                self.processes.append(process)
                self.events.append(dict(zip(keys, columns, strict=True)))
                self._tables.append(table)
                self.rows += len(table["name"])

    def __getitem__(self, key: str) -> Any:
        """A column of `RegionColumns`; a share's nanoseconds; or the "rank", the "pid" or the place
        in `processes` of each row's "process"."""
        if key not in self._columns:
            self._columns[key] = _joined([self._of(key, n) for n in range(len(self._tables))])
        return self._columns[key]

    def _of(self, key: str, number: int) -> Any:
        table: Any = self._tables[number]
        if key in _OF_PROCESS:
            process = self.processes[number]
            values = number, process.get("rank", 0), process["run"]["pid"]
            return array("Q", [values[_OF_PROCESS.index(key)]]) * len(table["name"])
        return table[key]["time_ns"] if key in ("inclusive", "exclusive") else table[key]

    def totals(self, event: str, share: Share) -> _native.TotalColumns:
        """In a process that was not asked for the event, it is not counted."""
        if (key := f"{share} {event}") not in self._columns:
            each: list[Any] = [
                table[share]["totals"][[*events].index(event)]
                if event in events
                else _not_counted(len(table["name"]))
                for table, events in zip(self._tables, self.events, strict=True)
            ]
            self._columns[key] = _joined(each)
        totals: _native.TotalColumns = self._columns[key]
        return totals

    def events_in(self, processes: tuple[int, ...]) -> dict[str, _native.Column]:
        """Processes may differ in what they are allowed to count. This has the best of each."""
        if processes not in self._best_events:
            best = self._best_events[processes] = {}
            for number in processes:
                for key, column in self.events[number].items():
                    if key not in best or _merit(column) > _merit(best[key]):
                        best[key] = column
        return self._best_events[processes]


def _merit(column: _native.Column) -> tuple[bool, int]:
    return not column["reason"], column["flags"]


def _not_counted(rows: int) -> _native.TotalColumns:
    status = array("Q", [_native.STATUS_NOT_COUNTED]) * rows
    counts, times = array("q", [0]) * rows, array("Q", [0]) * rows
    return {"status": status, "count": counts, "raw": counts, "running_ns": times, "lost_ns": times}


class Sums:
    """A row for each group of parts. A column is added up when it is first asked for.

    swig/groups.h says how `members` and `starts` describe the groups.
    """

    def __init__(self, parts: Parts, members: array[int], starts: array[int]) -> None:
        self.parts = parts
        self._members, self._starts = members, starts
        self._sums: dict[str, array[int]] = {}
        self._totals: dict[tuple[str, Share], _native.TotalColumns] = {}
        self._rows_by_name: dict[str, int] | None = None

    @staticmethod
    def by_name(processes: list[_native.ProcessRegions], noun: Noun) -> Sums:
        """In the order in which the names first come. Functions also differ by their places."""
        parts = Parts(processes, noun)
        whole = Sums(parts, array("Q", range(parts.rows)), array("Q", [0, parts.rows]))
        return whole.split("name") if noun == "region" else whole.split("name", "file", "line")

    def __len__(self) -> int:
        return len(self._starts) - 1

    def split(self, *keys: str) -> Sums:
        """Each row becomes one for each value of these columns of its parts."""
        groups = self._members, self._starts
        for key in keys:
            groups = _native.groups_split(*groups, self.parts[key])
        return Sums(self.parts, *groups) if keys else self

    def members(self, row: int) -> array[int]:
        """Its rows in `parts`."""
        return self._members[self._starts[row] : self._starts[row + 1]]

    def only(self, row: int) -> Sums:
        members = self.members(row)
        return Sums(self.parts, members, array("Q", [0, len(members)]))

    def processes_of(self, row: int) -> tuple[int, ...]:
        """Their places in `parts.processes`."""
        if len(self.parts.processes) == 1:
            return (0,)
        return tuple(dict.fromkeys(map(self.parts["process"].__getitem__, self.members(row))))

    def events(self) -> dict[str, _native.Column]:
        """Those of all rows."""
        if not any(self.parts.events):
            return {}
        numbers = set(map(self.parts["process"].__getitem__, self._members))
        return self.parts.events_in(tuple(sorted(numbers)))

    def first_of(self, key: str, row: int) -> Any:
        """For a column in which the parts of a row agree."""
        return self.parts[key][self._members[self._starts[row]]]

    def first(self, key: str) -> list[Any]:
        """The same for all rows."""
        column, members = self.parts[key], self._members
        return [column[members[start]] for start in self._starts[:-1]]

    def sum(self, key: str) -> array[int]:
        if key not in self._sums:
            self._sums[key] = _native.groups_sum(self._members, self._starts, self.parts[key])
        return self._sums[key]

    def totals(self, event: str, share: Share) -> _native.TotalColumns:
        if (event, share) not in self._totals:
            self._totals[event, share] = _native.groups_totals(
                self._members, self._starts, self.parts.totals(event, share), self.parts[share]
            )
        return self._totals[event, share]

    def total(self, event: str, share: Share, row: int) -> _native.Total:
        totals = self.totals(event, share)
        return {
            "status": totals["status"][row],
            "count": totals["count"][row],
            "raw": totals["raw"][row],
            "running_ns": totals["running_ns"][row],
            "lost_ns": totals["lost_ns"][row],
        }

    def was_left_open(self, row: int) -> bool:
        """Whether an entry was still open when its process was killed."""
        parts = self.parts
        return self.sum("unfinished")[row] > 0 and any(
            parts["unfinished"][part] and not parts.processes[parts["process"][part]]["has_ended"]
            for part in self.members(row)
        )

    def unique_names(self) -> list[str]:
        """For the rows of `by_name`. Functions that share a name are "NAME (FILE:LINE)"."""
        names = self.first("name")
        if self.parts.noun == "region":
            return names
        repeats = [row for row in range(1, len(names)) if names[row] == names[row - 1]]
        for row in {*repeats, *(row - 1 for row in repeats)}:
            names[row] += f" ({self.first_of('file', row)}:{self.first_of('line', row)})"
        return names

    def rows_by_name(self) -> dict[str, int]:
        if self._rows_by_name is None:
            self._rows_by_name = {name: row for row, name in enumerate(self.unique_names())}
        return self._rows_by_name
