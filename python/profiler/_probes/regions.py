"""The figures of regions, for one process or for all in a recording."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Mapping

from profiler import _native
from profiler._base.errors import ArgumentError, MissingNameError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._counters.counts import Counts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import ItemsView, Iterable, Iterator, ValuesView
    from typing import Any, NamedTuple, TypeVar

    import pandas
    from typing_extensions import Self

    from profiler._base.checks import Path
    from profiler._base.plain_text import Block
    from profiler._counters.counts import Event
    from profiler._probes.folders import Folders
    from profiler._probes.region_sums import Noun, Share, Sums

    View = TypeVar("View", bound="Region")

    class Span(NamedTuple):
        name: str
        begin: float
        end: float
        pid: int
        tid: int
        rank: int

else:
    View = None
    Span = namedtuple("Span", "name begin end pid tid rank")
    Span.__doc__ = "One entry of a region. Its times are seconds since the earliest start."

_NEEDS_RECORDING = "Only a recording keeps each entry. Give regions() an output."


def seconds_from(time_ns: int, is_measured: int) -> float | None:
    return time_ns / 1e9 if is_measured else None


class RegionCounts(Counts):
    """The seconds and the counts of a region."""

    def __init__(self, sums: Sums, row: int, share: Share = "inclusive") -> None:
        self._sums, self._row, self._share = sums, row, share

    def _sum(self, key: str) -> int:
        return self._sums.sum(key)[self._row]

    def _events(self) -> Iterator[Event]:
        sums, row = self._sums, self._row
        for key, column in sums.parts.events_in(sums.processes_of(row)).items():
            yield key, column, sums.total(key, self._share, row)

    def _why_not_counted(self, total: _native.Total) -> str:
        if not self._sum("is_measured"):
            return "no entry of the region has ended."
        if self._sums.was_left_open(self._row):
            return "it was still open when its process ended, with no last reading of the counters."
        if self._sum("is_clipped"):
            return (
                "the selection begins or ends inside it, where the counters were not read. Select "
                "a span that holds more of it."
            )
        processes = (self._sums.parts.processes[n] for n in self._sums.processes_of(self._row))
        problems = (problem for process in processes for problem in process["problems"])
        return next(problems, "") or (
            "its group had no turn on the PMU during the region, or the program closed the "
            "counters' descriptors in it. Count fewer hardware events at once, or measure a "
            "longer region."
        )

    @property
    def seconds(self) -> float | None:
        """Elapsed, and added up over the threads. None if no entry of the region has ended."""
        return seconds_from(self._sum(self._share), self._sum("is_measured"))

    def __repr__(self) -> str:
        return f"<RegionCounts seconds={self.seconds} totals={self.totals}>"


class Region(Shown, RegionCounts):
    """One name's figures. They include the regions inside it, and count a recursion once."""

    @property
    def name(self) -> str:
        name: str = self._sums.first_of("name", self._row)
        return name

    @property
    def calls(self) -> int:
        return self._sum("calls")

    @property
    def unfinished(self) -> int:
        """The calls that had not ended when the measurement or their thread did."""
        return self._sum("unfinished")

    @property
    def exclusive(self) -> RegionCounts:
        """The same without the regions inside it."""
        return RegionCounts(self._sums, self._row, "exclusive")

    def _split(self, key: str) -> dict[int, Self]:
        sums = self._sums.only(self._row).split(key)
        return {number: type(self)(sums, row) for row, number in enumerate(sums.first(key))}

    @property
    def per_thread(self) -> dict[int, Self]:
        """By thread id, as `threading.get_native_id()` gives it."""
        return self._split("tid")

    @property
    def per_process(self) -> dict[int, Self]:
        return self._split("pid")

    @property
    def per_rank(self) -> dict[int, Self]:
        return self._split("rank")

    def _blocks(self) -> list[Block]:
        from profiler._probes.regions_text import region_blocks

        return region_blocks(self._sums.only(self._row), [])


def problems_of(processes: list[_native.ProcessRegions]) -> list[str]:
    """Each once, though a process has several streams after an exec or a failed start."""
    problems = []
    for process in processes:
        rank = f" of rank {process['rank']}" if process.get("is_of_launch") else ""
        pid = process["run"]["pid"]
        problems += [f"Process {pid}{rank}: {text}" for text in process["problems"]]
    return list(dict.fromkeys(problems))


class ProbeFacts:
    """What the probes reported, and the recording that they wrote, if it was read from one."""

    noun: Noun

    def __init__(
        self, processes: list[_native.ProcessRegions], folders: Folders | None = None
    ) -> None:
        from profiler._probes.region_sums import Sums

        self.processes = processes
        self.folders = folders
        self.sums = Sums.by_name(processes, self.noun)
        #: The objects that were made of its rows, so that each look-up gives the same one. In
        #: `sums` they would make a cycle, which only the garbage collector frees.
        self.views: dict[int, Any] = {}


class RegionsFacts(ProbeFacts):
    noun = "region"

    @property
    def has_news(self) -> bool:
        """Whether a report should have a section on regions."""
        return any(p["regions"] or p["problems"] or p["stray_ends"] for p in self.processes)

    def refusals(self) -> dict[str, str]:
        columns = (column for process in self.processes for column in process["run"]["columns"])
        return {column["name"]: column["reason"] for column in columns if column["reason"]}


class ByName(Shown, Mapping[str, View]):
    """What regions and traced functions share. An item is made when it is looked up."""

    _view_type: type[View]

    def _facts(self) -> ProbeFacts:
        raise NotImplementedError

    def _of(self, folders: Folders) -> Self:
        raise NotImplementedError

    def _view(self, facts: ProbeFacts, row: int) -> View:
        if row not in facts.views:
            facts.views[row] = self._view_type(facts.sums, row)
        view: View = facts.views[row]
        return view

    def __getitem__(self, name: str) -> View:
        facts = self._facts()
        rows = facts.sums.rows_by_name()
        if name not in rows:
            raise MissingNameError(name, rows, facts.noun)
        return self._view(facts, rows[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts().sums.rows_by_name())

    def __len__(self) -> int:
        return len(self._facts().sums)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def select(
        self,
        *,
        thread: int | str | Iterable[int | str] | None = None,
        process: int | str | Iterable[int | str] | None = None,
        rank: int | Iterable[int] | None = None,
        region: str | None = None,
        begin: float | None = None,
        end: float | None = None,
    ) -> Self:
        """What meets all conditions, which are those of `Stacks.select`. It reads the recording.

        An entry that reaches beyond them is clipped, and counts as a call where it begins.
        """
        from profiler._probes.selected_folders import narrowed

        if (folders := self._facts().folders) is None:
            raise ArgumentError(_NEEDS_RECORDING)
        names = {"thread": thread, "process": process, "rank": rank, "region": region}
        return self._of(narrowed(folders, **names, begin=begin, end=end))

    def to_pandas(
        self, *, per_thread: bool = False, per_rank: bool = False, tidy: bool = False
    ) -> pandas.DataFrame:
        """A row for each name, or for each name and rank, or pid and thread id.

        If `tidy`, a row for each name, rank and event.
        """
        require_extra("to_pandas()", "pandas")
        from profiler._probes import regions_table
        from profiler._tables.as_pandas import frame

        sums = self._facts().sums
        if tidy:
            return frame(regions_table.tidy(sums, per_thread))
        by = regions_table.splits(sums, per_thread, per_rank)
        return frame(regions_table.wide(sums, by), [sums.parts.noun, *by], infers_types=True)

    def to_csv(self, path: Path, *, per_thread: bool = False, per_rank: bool = False) -> None:
        """Writes the columns of `to_pandas`, for which it needs no pandas."""
        from profiler._probes.regions_table import for_files
        from profiler._tables import as_csv

        as_csv.write(path, for_files(self._facts().sums, per_thread, per_rank))


def sums_of(result: ByName[Any]) -> Sums:
    """Of `Regions` or `Calls`. `regions_table.wide` makes their table."""
    return result._facts().sums


class Regions(ByName[Region]):
    """A mapping from each name that was entered to its `Region`. It prints as a table."""

    _view_type = Region

    def __init__(self, facts: RegionsFacts) -> None:
        self._known = facts

    def _facts(self) -> RegionsFacts:
        return self._known

    def _of(self, folders: Folders) -> Any:
        return Regions(RegionsFacts(folders.processes, folders))

    def _all(self) -> dict[str, Region]:
        facts = self._facts()
        return {name: self._view(facts, row) for name, row in facts.sums.rows_by_name().items()}

    # Those of Mapping look up each name, for which a running measurement reports all anew.
    def items(self) -> ItemsView[str, Region]:
        return self._all().items()

    def values(self) -> ValuesView[Region]:
        return self._all().values()

    @property
    def problems(self) -> list[str]:
        """What kept a process from counting or from writing its regions, and what is damaged."""
        return problems_of(self._facts().processes)

    def spans(self) -> Iterator[Span]:
        """Each entry that ended, read from the recording in flat memory. A thread's come in order
        of their ends."""
        from profiler._probes.folders import batches

        folders = self._facts().folders
        if folders is None:
            raise ArgumentError(_NEEDS_RECORDING)
        origin_ns = folders.origin_ns
        ranks = folders.ranks
        return (
            Span(
                span["name"],
                (span["begin_ns"] - origin_ns) / 1e9,
                (span["end_ns"] - origin_ns) / 1e9,
                span["pid"],
                span["tid"],
                ranks.get((folder.rank, span["pid"]), folder.rank),
            )
            for folder in folders
            for found in batches(folders.mark_reader(folder, with_spans=True), folder.path)
            for span in found["spans"]
        )

    def to_hdf5(self, path: Path, *, per_thread: bool = False, per_rank: bool = False) -> None:
        """Writes a file with the group /regions, which has a dataset for each such column."""
        from profiler._outputs.hdf5 import create
        from profiler._probes.regions_table import for_files
        from profiler._tables import as_hdf5

        with create(path) as file:
            as_hdf5.write(file, "regions", for_files(self._facts().sums, per_thread, per_rank))

    def _blocks(self) -> list[Block]:
        from profiler._probes.regions_text import region_blocks

        facts = self._facts()
        return region_blocks(facts.sums, facts.processes, most=50)


def regions_facts(regions: Regions) -> RegionsFacts:
    return regions._facts()
