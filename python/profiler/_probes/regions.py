"""The figures of regions, for one process or for all in a recording."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Mapping

from profiler import _native
from profiler._base.errors import ArgumentError, MissingNameError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._counters.counts import Counts, add_up, is_counted, unique_keys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, ItemsView, Iterable, Iterator, ValuesView
    from typing import NamedTuple

    import pandas
    from typing_extensions import Self

    from profiler._base.checks import Path
    from profiler._base.plain_text import Block
    from profiler._counters.counts import Event
    from profiler._probes.probe_streams import Sites

    #: One name on one thread, with its process.
    Part = tuple[_native.ProcessRegions, _native.Region]

    class Span(NamedTuple):
        name: str
        begin: float
        end: float
        pid: int
        tid: int
        rank: int

else:
    Span = namedtuple("Span", "name begin end pid tid rank")
    Span.__doc__ = "One entry of a region. Its times are seconds since the earliest start."


def _add_up(shares: list[_native.Share], index: int) -> _native.Total:
    """One column over several threads. Those that could not count it get the others' rate."""
    totals = [(share["totals"][index], share["time_ns"]) for share in shares]
    missing = sum(total["lost_ns"] or time for total, time in totals if not is_counted(total))
    whole = add_up([total for total, _ in totals])
    if is_counted(whole) and missing:
        seen = whole["running_ns"] + whole["lost_ns"]
        whole["status"] = _native.STATUS_ESTIMATED if seen else _native.STATUS_NOT_COUNTED
        whole["count"] += whole["count"] * missing // seen if seen else 0
    whole["lost_ns"] += missing
    return whole


class RegionCounts(Counts):
    """The seconds and the counts of a region."""

    def __init__(self, parts: list[Part], exclusive: bool = False) -> None:
        self._parts = parts
        self._is_measured = any(region["is_measured"] for _, region in parts)
        self._shares = [r["exclusive"] if exclusive else r["inclusive"] for _, r in parts]

    def _columns(self) -> list[_native.Column]:
        """Processes may differ in what they are allowed to count."""
        runs = {id(process): process["run"]["columns"] for process, _ in self._parts}
        return [
            max(alike, key=lambda column: (not column["reason"], column["flags"]))
            for alike in zip(*runs.values(), strict=False)
        ][: min(len(share["totals"]) for share in self._shares)]  # Calls may have no counts.

    def _events(self) -> Iterator[Event]:
        columns = self._columns()
        for index, key in enumerate(unique_keys(column["name"] for column in columns)):
            yield key, columns[index], _add_up(self._shares, index)

    def _why_not_counted(self, total: _native.Total) -> str:
        if not self._is_measured:
            return "no entry of the region has ended."
        if any(part["unfinished"] and not process["has_ended"] for process, part in self._parts):
            return "it was still open when its process ended, with no last reading of the counters."
        problems = (problem for process, _ in self._parts for problem in process["problems"])
        return next(problems, "") or (
            "its group had no turn on the PMU during the region, or the program closed the "
            "counters' descriptors in it. Count fewer hardware events at once, or measure a "
            "longer region."
        )

    @property
    def seconds(self) -> float | None:
        """Elapsed, and added up over the threads. None if no entry of the region has ended."""
        return sum(share["time_ns"] for share in self._shares) / 1e9 if self._is_measured else None

    def __repr__(self) -> str:
        return f"<RegionCounts seconds={self.seconds} totals={self.totals}>"


class Region(Shown, RegionCounts):
    """One name's figures. They include the regions inside it, and count a recursion once."""

    @property
    def name(self) -> str:
        return self._parts[0][1]["name"]

    @property
    def calls(self) -> int:
        return sum(region["calls"] for _, region in self._parts)

    @property
    def unfinished(self) -> int:
        """The calls that had not ended when the measurement or their thread did."""
        return sum(region["unfinished"] for _, region in self._parts)

    @property
    def exclusive(self) -> RegionCounts:
        """The same without the regions inside it."""
        return RegionCounts(self._parts, exclusive=True)

    def _split(self, key: Callable[[Part], int]) -> dict[int, Self]:
        return {number: type(self)(parts) for number, parts in grouped(self._parts, key).items()}

    @property
    def per_thread(self) -> dict[int, Self]:
        """By thread id, as `threading.get_native_id()` gives it."""
        return self._split(lambda part: part[1]["tid"])

    @property
    def per_process(self) -> dict[int, Self]:
        return self._split(lambda part: part[0]["run"]["pid"])

    @property
    def per_rank(self) -> dict[int, Self]:
        return self._split(lambda part: part[0].get("rank", 0))

    def _blocks(self) -> list[Block]:
        from profiler._probes.regions_text import region_blocks

        return region_blocks({self.name: self}, [])


if TYPE_CHECKING:
    from typing import TypeVar

    Key = TypeVar("Key")


def grouped(parts: Iterable[Part], key: Callable[[Part], Key]) -> dict[Key, list[Part]]:
    groups: dict[Key, list[Part]] = {}
    for part in parts:
        groups.setdefault(key(part), []).append(part)
    return groups


def problems_of(processes: list[_native.ProcessRegions]) -> list[str]:
    """Each once, though a process has several streams after an exec or a failed start."""
    problems = []
    for process in processes:
        rank = f" of rank {process['rank']}" if process.get("is_of_launch") else ""
        pid = process["run"]["pid"]
        problems += [f"Process {pid}{rank}: {text}" for text in process["problems"]]
    return list(dict.fromkeys(problems))


class RegionsFacts:
    """What the probes reported, and the recording that they wrote, if it was read from one."""

    def __init__(self, processes: list[_native.ProcessRegions], sites: Sites | None = None) -> None:
        self.processes = processes
        self.sites = sites
        parts = ((process, region) for process in processes for region in process["regions"])
        groups = grouped(parts, lambda part: part[1]["name"])
        self.regions = {name: Region(group) for name, group in groups.items()}

    @property
    def has_news(self) -> bool:
        """Whether a report should have a section on regions."""
        return any(p["regions"] or p["problems"] or p["stray_ends"] for p in self.processes)

    def refusals(self) -> dict[str, str]:
        columns = (column for process in self.processes for column in process["run"]["columns"])
        return {column["name"]: column["reason"] for column in columns if column["reason"]}


class Regions(Shown, Mapping[str, Region]):
    """A mapping from each name that was entered to its `Region`. It prints as a table."""

    def __init__(self, facts: RegionsFacts) -> None:
        self._known = facts

    def _facts(self) -> RegionsFacts:
        return self._known

    def __getitem__(self, name: str) -> Region:
        regions = self._facts().regions
        if name not in regions:
            raise MissingNameError(name, regions, "region")
        return regions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts().regions)

    def __len__(self) -> int:
        return len(self._facts().regions)

    # Those of Mapping look up each name, for which a running measurement reports all anew.
    def items(self) -> ItemsView[str, Region]:
        return self._facts().regions.items()

    def values(self) -> ValuesView[Region]:
        return self._facts().regions.values()

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def problems(self) -> list[str]:
        """What kept a process from counting or from writing its regions, and what is damaged."""
        return problems_of(self._facts().processes)

    def spans(self) -> Iterator[Span]:
        """Each entry that ended, read from the recording in flat memory. A thread's come in order
        of their ends."""
        from profiler._probes.probe_streams import batches

        sites = self._facts().sites
        if sites is None:
            raise ArgumentError("Only a recording keeps each entry. Give regions() an output.")
        origin_ns = sites.origin_ns
        ranks = {(s.rank, p["run"]["pid"]): p["rank"] for s in sites.sites for p in s.processes}
        return (
            Span(
                span["name"],
                (span["begin_ns"] - origin_ns) / 1e9,
                (span["end_ns"] - origin_ns) / 1e9,
                span["pid"],
                span["tid"],
                ranks.get((site.rank, span["pid"]), site.rank),
            )
            for site in sites.sites
            for found in batches(sites.mark_reader(site, with_spans=True), site.folder)
            for span in found["spans"]
        )

    def to_pandas(
        self, *, per_thread: bool = False, per_rank: bool = False, tidy: bool = False
    ) -> pandas.DataFrame:
        """A row for each name, or for each name and rank, or pid and thread id.

        If `tidy`, a row for each name, rank and event.
        """
        require_extra("to_pandas()", "pandas")
        from profiler._outputs.dataframes import tidy_regions, wide_regions
        from profiler._probes.regions_table import keys_for

        if tidy:
            return tidy_regions(self, "region", per_thread)
        return wide_regions(self, keys_for(self, "region", per_thread, per_rank))

    def to_csv(self, path: Path, *, per_thread: bool = False, per_rank: bool = False) -> None:
        """Writes the columns of `to_pandas`, for which it needs no pandas."""
        from profiler._probes.regions_table import keys_for, write_csv

        write_csv(self, path, keys_for(self, "region", per_thread, per_rank))

    def to_hdf5(self, path: Path, *, per_thread: bool = False, per_rank: bool = False) -> None:
        """Writes a file with the group /regions, which has a dataset for each such column."""
        from profiler._outputs.hdf5 import create, write_regions
        from profiler._probes.regions_table import keys_for

        with create(path) as file:
            write_regions(file, self, keys_for(self, "region", per_thread, per_rank))

    def _blocks(self) -> list[Block]:
        from profiler._probes.regions_text import region_blocks

        facts = self._facts()
        return region_blocks(facts.regions, facts.processes, most=50)
