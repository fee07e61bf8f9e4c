"""Every figure that repeats have, in columns: of the whole run, and of regions and functions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from profiler._base import progress
from profiler._counters.summary import facts_of
from profiler._probes import regions_table
from profiler._probes.regions import sums_of
from profiler._recordings.recording import Recording, forget_stacks, stack_source_of, state_of
from profiler._repeats.keys import KINDS, Keys, appended
from profiler._repeats.rank_counts import ranks_in
from profiler._repeats.series import Run, Series
from profiler._repeats.statistic import PRECEDENCE, Statistic
from profiler._stacks.hotspots import paths_of
from profiler._stacks.paths import Paths
from profiler._stacks.profile import Profile
from profiler._tables import kinds
from profiler._tables.table import Column, Mapped, Table, Values

ESTIMATED, EXACT = PRECEDENCE.index("estimated"), PRECEDENCE.index("exact")
#: In place of a status, for a row that no run has.
ABSENT = len(PRECEDENCE)


def _sampled_functions(run: Run) -> tuple[list[str], NDArray[Any], NDArray[Any]]:
    """Their names, and their own and total weights. The stacks are freed on return."""
    if isinstance(run, Recording):
        profile: Profile | None = stack_source_of(run)
        forget_stacks(run)
    else:
        profile = paths_of(run.stacks).profile if run.stacks else None
    if profile is None:
        return [], numpy.empty(0), numpy.empty(0)
    sums = Paths(profile).sums
    functions = numpy.array(sums["function"], int)
    is_real = ~numpy.isin(functions, [0, *profile.cuts])
    own, total = numpy.array([sums["own_weight"], sums["total_weight"]], float)[:, is_real]
    return [profile.names[function] for function in functions[is_real]], own, total


def _sampled_table(run: Run) -> Table:
    """The hottest first. It has weights and not shares, which move with the other functions."""
    names, own, total = _sampled_functions(run)
    unit = facts_of(run).run["stacks"]["unit"] or ""
    by_name = numpy.array(sorted(range(len(names)), key=names.__getitem__), int)
    order = by_name[numpy.lexsort((-total[by_name], -own[by_name]))]
    columns: dict[Column, Values] = {Column("name", kinds.NAME): [names[row] for row in order]}
    for key, weights in ("own", own), ("total", total):
        columns[Column(key, kinds.COUNT, unit)] = Mapped(int, weights[order].data)
    return Table(columns).without("name")


def _tables(run: Run) -> Iterator[tuple[str, Table]]:
    """For each kind a table with the column "name", of which the figures are selected."""
    if isinstance(run, Recording):
        for sums in sums_of(run.regions), sums_of(run.calls):
            kind = sums.parts.noun
            times = ["seconds.exclusive", "seconds"] if kind == "function" else ["seconds"]
            seconds = (Column(key, kinds.SECONDS, "s") for key in times)
            yield kind, regions_table.wide(sums).select(*seconds, "calls", *sums.events())
    yield "sampled", _sampled_table(run)


def _would_show(run: Run, kind: str) -> bool:
    """Whether a name that the run lacks has not run, and so has 0 of everything."""
    if kind == "sampled":
        return facts_of(run).has_stacks and not facts_of(run).problems
    if not isinstance(run, Recording) or run.regions.problems:
        return False
    return kind == "region" or (kind == "function" and (state_of(run).has_calls or bool(run.mpi)))


class Means(NamedTuple):
    """Of each row."""

    #: How many runs have a value.
    runs: NDArray[Any]
    #: NaN if none has.
    mean: NDArray[Any]
    varies: NDArray[Any]


class Figures:
    """Those of one series, with a value in each run for each row of `keys`. NaN stands for none.

    Runs can be added as they are read, so that only one at a time has its functions in memory.
    """

    #: It is known from `add_rest` on.
    series: Series

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        #: Of each row, over all runs: its place in PRECEDENCE, or ABSENT.
        self.status: NDArray[Any] = numpy.empty(0, numpy.int8)
        # By the index of the run. Its defaults are, for each kind, the value of a name it lacks.
        self._values: dict[int, NDArray[Any]] = {}
        self._defaults: dict[int, NDArray[Any]] = {}

    def grow(self, *runs: int) -> None:
        """Makes room for the rows that `keys` has gained: in those runs, or else in all."""
        count = len(self.keys) - len(self.status)
        self.status = appended(self.status, numpy.full(count, ABSENT, numpy.int8))
        for index in runs or self._values:
            new_kinds = self.keys.kind[len(self._values[index]) :]
            self._values[index] = appended(self._values[index], self._defaults[index][new_kinds])

    def add(self, index: int, run: Run) -> None:
        """Functions that share a name are added up, as the lines that tell them apart may move."""
        self._values[index] = numpy.empty(0)
        self._defaults[index] = numpy.where([_would_show(run, k) for k in KINDS], 0, numpy.nan)
        for kind, table in _tables(run):
            if not len(table):
                continue
            all_rows = self.keys.rows(kind, table["name"], table.keys())
            self.grow(index)
            for column, rows in zip(table.columns, all_rows.T, strict=True):
                values = list(table[column.key])
                self.keys.describe(rows, column.unit, values)
                self._values[index][rows] = 0
                numpy.add.at(self._values[index], rows, numpy.array(values, float))
                status: Any = ESTIMATED if kind == "sampled" else EXACT
                if column.status:
                    status = numpy.fromiter(map(PRECEDENCE.index, table[column.status]), numpy.int8)
                numpy.minimum.at(self.status, rows, status)

    def add_rest(self, series: Series) -> None:
        """The runs that count and were not added, and the figures of whole runs."""
        self.series = series
        missing = [index for index in series.used if index not in self._values]
        for index in progress.each("Adding up runs", missing):
            self.add(index, series.used[index])
        wholes = ("time", "seconds", {"elapsed": series.seconds}), ("event", "count", series.totals)
        for kind, figure, by_name in wholes:
            rows = self.keys.rows(kind, [*by_name], [figure]).ravel()
            self.grow()
            for row, whole in zip(rows, by_name.values(), strict=True):
                self.keys.describe(row, whole.unit, whole.values)
                self.status[row] = PRECEDENCE.index(whole.status)
                for index, values in self._values.items():
                    values[row] = whole.values[index]

    def divide_by_ranks(self) -> None:
        """Means over the ranks, in place of sums."""
        is_sum = ~self.keys.has_kind("time")
        self.keys.is_float |= is_sum
        for index, values in self._values.items():
            values[is_sum] /= ranks_in(self.series.runs[index]) or 1

    def has_zero(self, rows: NDArray[Any]) -> NDArray[Any]:
        """For each of the rows, whether it was counted, and is 0 in some run."""
        found = numpy.zeros(len(rows), bool)
        for values in self._values.values():
            found |= values[rows] == 0
        return numpy.asarray(found & (self.status[rows] <= EXACT))

    def means(self) -> Means:
        is_counted = self.status <= EXACT
        runs, mean = numpy.zeros(len(is_counted), numpy.int32), numpy.zeros(len(is_counted))
        least, most = numpy.full((2, len(is_counted)), numpy.nan)
        for values in self._values.values():
            is_known = is_counted & ~numpy.isnan(values)
            runs += is_known
            numpy.add(mean, values, out=mean, where=is_known)
            numpy.fmin(least, values, out=least, where=is_known)
            numpy.fmax(most, values, out=most, where=is_known)
        varies = least < most
        numpy.divide(mean, runs, out=mean, where=varies)
        # A sum of equal values may be rounded.
        numpy.copyto(mean, least, where=~varies)
        return Means(runs, mean, varies)

    def statistic(self, row: int) -> Statistic:
        status, unit = self.status.item(row), self.keys.units[self.keys.unit.item(row)]
        if status == ABSENT:
            return Statistic([], unit)
        values: list[float | None] = [None] * len(self.series.runs)
        if status <= EXACT:
            number = float if self.keys.is_float.item(row) else int
            for index, column in self._values.items():
                if not math.isnan(value := column.item(row)):
                    values[index] = number(value)
        return Statistic(values, unit, PRECEDENCE[status])
