"""Rows of counts as DataFrames. A tidy one has a row for each observation."""

from __future__ import annotations

from typing import Any

import numpy
import pandas
from numpy.typing import NDArray

from profiler._counters.numpy_columns import coverage_columns, rates, value_columns
from profiler._counters.replay import read_rows
from profiler._counters.samples import Samples, columns_of, has_differences
from profiler._counters.summary import facts_of
from profiler._probes.folders import Folders
from profiler._tables.as_pandas import STATUS

_EXACT, _ESTIMATED, _NOT_COUNTED, _UNSUPPORTED = range(4)


def wide_samples(data: Samples) -> pandas.DataFrame:
    values = value_columns(columns_of(data), facts_of(data).scales())
    index = pandas.Index(numpy.array(data.times), name="time")
    return pandas.DataFrame(dict(zip(facts_of(data).keys, values, strict=True)), index=index)


def _statuses(data: Samples, values: NDArray[Any], coverage: NDArray[Any]) -> NDArray[Any]:
    """A value is as doubtful as any interval that it holds."""
    is_missing = numpy.isnan(values)
    is_doubtful = (coverage < 1) | is_missing
    if has_differences(data):
        is_doubtful[1:] |= is_missing[:-1]
    else:
        is_doubtful = numpy.logical_or.accumulate(is_doubtful)
    return numpy.select([is_missing, is_doubtful], [_NOT_COUNTED, _ESTIMATED], _EXACT)


def tidy_samples(data: Samples, rank: int | None = None) -> pandas.DataFrame:
    facts, times = facts_of(data), numpy.asarray(data.times)
    shape = len(times), len(facts.keys)
    value, rate, coverage = (numpy.empty(shape) for _ in range(3))
    status = numpy.empty(shape, numpy.int8)
    counts, shares = (
        value_columns(columns_of(data), facts.scales()),
        coverage_columns(columns_of(data)),
    )
    for i, (overall, own, share) in enumerate(
        zip(data.status.values(), counts, shares, strict=False)  # Without rows, none are stored.
    ):
        value[:, i], coverage[:, i] = own, share
        rate[:, i] = rates(times, own, has_differences(data))
        status[:, i] = _UNSUPPORTED if overall == "unsupported" else _statuses(data, own, share)
    if facts.progress["starts_late"]:
        rate[:1] = numpy.nan  # The first row holds the counts of those that are gone.

    def for_each_row(names: list[str]) -> Any:
        kinds = pandas.Categorical(names, [*dict.fromkeys(names)])
        return pandas.Categorical.from_codes(numpy.tile(kinds.codes, len(times)), kinds.categories)

    own_rank = facts.native["header"]["rank"] if rank is None else rank
    columns = {
        "time": times.repeat(shape[1]),
        "rank": numpy.full(value.size, own_rank, numpy.int64),
        "event": for_each_row(facts.keys),
        "value": value.ravel(),
        "rate": rate.ravel(),
        "unit": for_each_row([*data.units.values()]),
        "status": pandas.Categorical.from_codes(status.ravel(), dtype=STATUS),
        "coverage": coverage.ravel(),
    }
    return pandas.DataFrame(columns, copy=False)


def launch_samples(folders: Folders, differences: bool, tidy: bool) -> pandas.DataFrame:
    """The times count from the earliest rank's start, as those of spans and stacks do."""
    frames = []
    origin_ns = folders.origin_ns
    for folder in folders:
        data = read_rows(folder.path, differences, keeps_rows=True)
        late = folders.seconds_late(folder, origin_ns)
        if tidy:
            frame = tidy_samples(data, folder.rank)
            frame["time"] += late
        else:
            frame = wide_samples(data)
            levels: list[Any] = [numpy.full(len(frame), folder.rank), frame.index + late]
            frame.index = pandas.MultiIndex.from_arrays(levels, names=["rank", "time"])
        frames.append(frame)
    whole = pandas.concat([frame for frame in frames if len(frame)] or frames, ignore_index=tidy)
    # Ranks may differ in their events, and then the categories are lost.
    return whole.astype({"event": "category", "unit": "category"}) if tidy else whole
