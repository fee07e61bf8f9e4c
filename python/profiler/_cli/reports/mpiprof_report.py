"""Sums up the files of `MPIProfiler.write_statistics`, for `perfloom report`."""

from __future__ import annotations

import glob
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from profiler._base import checks, plain_text, rank_environment
from profiler._base.absent_ranks import Absent
from profiler._base.errors import ProfilerError
from profiler._base.spread import spread_of
from profiler._tables import as_text, kinds
from profiler._tables.spread_columns import spread_columns
from profiler._tables.table import Column, Table

_MOST_SITES = 15
_LONGEST_NAME = 40
_MOST_COUNT = 2**64
_MOST_SECONDS = 1e12
_USUAL_NAME = "mpiprof.stats."


class _Damage(ValueError):
    pass


class _Tally(NamedTuple):
    calls: int
    seconds: float


class _Site(NamedTuple):
    operation: str
    file: str
    line: int
    function: str


class _Rank(NamedTuple):
    rank: int
    size: int
    run: str
    inside: float
    outside: float | None
    operations: dict[str, _Tally]
    #: Each with the time since the call before it.
    sites: list[tuple[_Site, _Tally, float | None]]


@dataclass
class _Sum:
    calls: int = 0
    seconds: dict[int, float] = field(default_factory=dict)
    before: float | None = 0.0

    def add(self, rank: int, tally: _Tally, before: float | None = None) -> None:
        self.calls += tally.calls
        self.seconds[rank] = self.seconds.get(rank, 0.0) + tally.seconds
        self.before = None if before is None or self.before is None else self.before + before

    @property
    def total(self) -> float:
        return sum(self.seconds.values())


def _looks_like_json(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return b'"rank"' in (start := file.read(256)) and start.lstrip().startswith(b"{")
    except OSError:
        return False


def _in_folder(folder: str) -> list[str]:
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return []
    if any(name.endswith(".stream") for name in names):
        return []
    usual = [name for name in names if name.startswith(_USUAL_NAME) and name.endswith(".json")]
    paths = [os.path.join(folder, name) for name in usual or names]
    return paths if usual else list(filter(_looks_like_json, paths))


def _expand(path: str) -> list[str]:
    if os.path.isdir(path):
        return _in_folder(path)
    if os.path.lexists(path):
        return [path]
    return sorted(glob.glob(path.replace("{rank}", "[0-9]*")))


def wants(paths: list[str]) -> bool:
    """Whether one of them is such a file, a pattern for some, or a folder of them."""

    def is_named_so(path: str) -> bool:
        is_usual = os.path.basename(path).startswith(_USUAL_NAME)
        return (is_usual or path.lower().endswith(".json")) and not os.path.isdir(path)

    return any(
        is_named_so(path) or any(is_named_so(f) or _looks_like_json(f) for f in _expand(path))
        for path in paths
    )


def _files(paths: list[str]) -> Iterator[str]:
    seen = set()
    for path in paths:
        found = _expand(path)
        if not found:
            raise ProfilerError(
                f"There are no statistics of MPIProfiler at {plain_text.printable(path)}. Check "
                "the path, and that the script calls write_statistics()."
            )
        for file in found:
            if (real := checks.absolute(file, follows_links=True)) not in seen:
                seen.add(real)
                yield file


def _get(parent: object, key: str, kind: type, what: str, default: object = None) -> Any:
    value = parent.get(key, default) if isinstance(parent, dict) else None
    if type(value) is not kind:
        raise _Damage(f"{key!r} is missing or is not {what}")
    return value


def _whole(parent: object, key: str, most: int = _MOST_COUNT) -> int:
    value: int = _get(parent, key, int, "a whole number")
    if not 0 <= value <= most:
        raise _Damage(f"{key!r} is out of range")
    return value


def _seconds(parent: dict[str, Any], key: str) -> float | None:
    value = parent.get(key)
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value <= _MOST_SECONDS:
        raise _Damage(f"{key!r} is not a number of seconds")
    return float(value)


def _tally(entry: Any) -> _Tally:
    calls, seconds = _whole(entry, "count"), _seconds(entry, "total_time")
    if seconds is None:
        raise _Damage("'total_time' is missing")
    return _Tally(calls, seconds)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        raise _Damage("an object has the same key twice")
    return members


def _parse(content: object) -> _Rank:
    rank, size = (_whole(content, key, rank_environment.MOST_RANKS) for key in ("rank", "size"))
    assert isinstance(content, dict)
    if rank >= size:
        raise _Damage(f"it has rank {rank} in a job of {plain_text.plural(size, 'rank')}")
    operations, sites = {}, []
    for name, entry in _get(content, "operations", dict, "an object").items():
        operations[name] = _tally(entry)
        for site in _get(entry, "sites", list, "a list", []):
            file, function = (_get(site, key, str, "a text", "") for key in ("file", "function"))
            place = _Site(name, file, _whole(site, "line"), function)
            sites.append((place, _tally(site), _seconds(site, "since_last_call")))
    inside = _seconds(content, "total_mpi_time")
    if inside is None:
        inside = sum(tally.seconds for tally in operations.values())
    run = _get(content, "run", str, "a text", "")
    return _Rank(
        rank, size, run, inside, _seconds(content, "total_non_mpi_time"), operations, sites
    )


def _read(path: str) -> _Rank:
    shown = plain_text.printable(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise _Damage("it is no plain file")
        with open(path, "rb") as file:
            return _parse(json.load(file, object_pairs_hook=_without_repeats))
    except OSError as error:
        raise ProfilerError(f"Cannot read {shown}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        cause = str(error) if isinstance(error, _Damage) else f"it is not whole JSON ({error})"
        raise ProfilerError(
            f"{shown} is damaged, or is not from MPIProfiler.write_statistics(): "
            f"{plain_text.printable(cause)}. Leave it out, or write it again."
        ) from None


class _Job:
    def __init__(self) -> None:
        self.size = 0
        self.paths: dict[int, str] = {}
        self.inside: dict[int, float | None] = {}
        self.outside: dict[int, float | None] = {}
        self.operations: dict[str, _Sum] = defaultdict(_Sum)
        self.sites: dict[_Site, _Sum] = defaultdict(_Sum)
        #: The first file of each size and of each launch.
        self._firsts: dict[str, tuple[object, str]] = {}

    def _check(self, path: str, one: _Rank) -> None:
        for key, value in (("size", one.size), ("run", one.run)):
            expected, other = self._firsts.setdefault(key, (value, path)) if value else (value, "")
            if value != expected:
                how = f", with {expected} and {value} ranks" if key == "size" else ""
                raise ProfilerError(
                    f"{other} and {path} are from different runs{how}. Name only one run's "
                    "files, or delete the older ones."
                )
        if one.rank in self.paths:
            raise ProfilerError(
                f"{self.paths[one.rank]} and {path} are both from rank {one.rank}. Name only one "
                "file for each rank."
            )

    def add(self, path: str, one: _Rank) -> None:
        self._check(path, one)
        self.size, self.paths[one.rank] = one.size, path
        self.inside[one.rank], self.outside[one.rank] = one.inside, one.outside
        for name, tally in one.operations.items():
            self.operations[name].add(one.rank, tally)
        for site, tally, before in one.sites:
            self.sites[site].add(one.rank, tally, before)


def _totals(job: _Job) -> list[str]:
    names = Table({Column("seconds", kinds.TEXT): ["inside MPI", "outside MPI"]})
    spreads = spread_columns(map(spread_of, (job.inside, job.outside)))
    lines = as_text.grid(names.with_columns(spreads)).lines()
    known = [
        (job.inside[rank] or 0, time) for rank, time in job.outside.items() if time is not None
    ]
    if whole := sum(map(sum, known)):
        lines.append(f"{sum(inside for inside, _ in known) / whole:.1%} of the time was in MPI.")
    if 0 < len(known) < len(job.outside):
        unknown = plain_text.ranks(rank for rank, time in job.outside.items() if time is None)
        lines.append(plain_text.wrap(f"No time outside MPI is known for these ranks: {unknown}."))
    return lines


def _tail_of(text: str) -> str:
    text = plain_text.printable(text[-_LONGEST_NAME - 1 :])
    return text if len(text) <= _LONGEST_NAME else "..." + text[3 - _LONGEST_NAME :]


_OPERATION = Column("operation", kinds.NAME._replace(show=_tail_of))


def _table(sums: Mapping[Any, _Sum], key: Column) -> Table:
    """The longest come first."""
    columns = [
        key,
        Column("calls", kinds.COUNT),
        Column("ranks", kinds.COUNT),
        Column("total", kinds.SECONDS, title="total s"),
    ]
    ordered = sorted(sums.items(), key=lambda pair: (-pair[1].total, pair[0]))
    return Table.of_rows(columns, ((k, s.calls, len(s.seconds), s.total) for k, s in ordered))


def _operations(job: _Job) -> list[str]:
    table = _table(job.operations, _OPERATION)
    spreads = (spread_of(job.operations[name].seconds) for name in table["operation"])
    return as_text.grid(table.with_columns(spread_columns(spreads))).lines()


def _place(site: _Site) -> str:
    return f"{_tail_of(site.file)}:{site.line}  {_tail_of(site.function)}"


def _sites(job: _Job) -> list[str]:
    place = Column("site", kinds.TEXT._replace(show=_place), title="called from")
    table = _table(job.sites, place).top(_MOST_SITES, "total")
    table = table.with_columns(
        {
            Column("before", kinds.SECONDS, title="before s"): [
                job.sites[site].before for site in table["site"]
            ],
            _OPERATION: [site.operation for site in table["site"]],
        }
    )
    shown = table.select("calls", "ranks", "total", "before", "operation", "site")
    lines = as_text.grid(shown).lines()
    if more := len(job.sites) - len(shown):
        lines.append(f"... and {plain_text.plural(more, 'more site')}")
    return lines


def describe(paths: list[str]) -> str:
    """The report, with no line break at its end. Raises ProfilerError for files that don't fit."""
    job = _Job()
    for path in _files(paths):
        job.add(plain_text.printable(path), _read(path))
    title = [
        f"MPIProfiler statistics of {len(job.paths):,} of {plain_text.plural(job.size, 'rank')}"
    ]
    if absent := plain_text.ranks(Absent(job.size, job.paths), most=20):
        title.append(plain_text.wrap(f"Absent, and in none of the figures: {absent}"))
    parts = [title, _totals(job)]
    parts.append(_operations(job) if job.operations else ["No MPI call was made."])
    if job.sites:
        parts.append(_sites(job))
    return "\n\n".join(map("\n".join, parts))
