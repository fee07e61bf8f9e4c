"""The tables of repeats."""

from __future__ import annotations

from collections.abc import Mapping

from profiler._counters.totals_table import totals_table
from profiler._repeats.series import Series
from profiler._repeats.statistic import Statistic
from profiler._tables import kinds
from profiler._tables.table import Column, Table, Values

_RUN, _EVENT = Column("run", kinds.ID), Column("event", kinds.CATEGORY)
_UNIT, _STATUS = Column("unit", kinds.CATEGORY), Column("status", kinds.STATUS)
_OF_STATISTIC = (
    Column("mean", kinds.VALUE),
    Column("deviation", kinds.VALUE),
    Column("interval", kinds.LIST),
    Column("median", kinds.VALUE),
    Column("minimum", kinds.VALUE),
    Column("maximum", kinds.VALUE),
    _UNIT,
    _STATUS,
    Column("runs", kinds.COUNT),
)
_OF_CURVE = {"mean": kinds.VALUE, "deviation": kinds.VALUE, "runs": kinds.COUNT}


def statistics_table(series: Series, figures: Mapping[str, Statistic]) -> Table:
    """The keys are those of a Statistic, but outliers are given by the runs' numbers."""
    each = figures.values()
    columns: dict[Column, Values] = {_EVENT: [*figures]}
    columns |= {c: [getattr(figure, c.key) for figure in each] for c in _OF_STATISTIC}
    outliers = [[series.numbers[index] for index in figure.outliers] for figure in each]
    return Table(columns | {Column("outliers", kinds.LIST): outliers})


def timeline_table(series: Series, with_metrics: bool) -> Table:
    """A row for each interval, with the columns KEY.mean, KEY.deviation and KEY.runs."""
    curves = {k: c for k, c in series.timeline.items() if with_metrics or k in series.totals}
    times: list[float] = next((curve.times.round(9).tolist() for curve in curves.values()), [])
    columns: dict[Column, Values] = {Column("time", kinds.SECONDS): times}
    for key, curve in curves.items():
        for part, kind in _OF_CURVE.items():
            values = getattr(curve, part).tolist()
            columns[Column(f"{key}.{part}", kind)] = [v if v == v else None for v in values]
    return Table(columns)


def wide_runs(series: Series) -> Table:
    """A row for each run that is not left out."""
    columns: dict[Column, Values] = {_RUN: range(len(series.runs))}
    for key, figure in {"seconds": series.seconds, **series.totals}.items():
        columns[Column(key, kinds.VALUE)] = figure.values
    return Table(columns).take([*series.used])


def tidy_runs(series: Series) -> Table:
    """The elapsed time is one of the events, as it is for regions."""
    rows: list[tuple[object, ...]] = []
    for index, run in series.used.items():
        rows.append((index, "seconds", run.seconds, "s", "exact", 1))
        totals = totals_table(run).select("event", "count", "unit", "status", "coverage")
        rows += [(index, *total) for total in totals.rows()]
    value, coverage = Column("value", kinds.VALUE), Column("coverage", kinds.SHARE)
    return Table.of_rows([_RUN, _EVENT, value, _UNIT, _STATUS, coverage], rows)
