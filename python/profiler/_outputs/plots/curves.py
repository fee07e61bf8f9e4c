"""What a panel shows, and its points."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from profiler._base.errors import ArgumentError
from profiler._counters import summary_text
from profiler._counters.counts import metrics_of
from profiler._counters.numpy_columns import Intervals, rates, value_column
from profiler._counters.samples import Samples, columns_of, has_differences
from profiler._counters.summary import Summary, facts_of

#: About one for each pixel of a wide figure.
BINS = 2000
_MOST_PANELS = 64

Names = str | Iterable[str]


class Panel(NamedTuple):
    key: str
    is_metric: bool
    #: Of the axis. `factor` converts to it.
    unit: str
    factor: float = 1
    #: Why it is empty, or how far it can be trusted.
    remark: str = ""


class Curve(NamedTuple):
    """`values[i]` belongs to the time from `edges[i]` to `edges[i + 1]`. NaN is a gap.

    If it stands for several rows or runs, `low` and `high` are their extremes.
    """

    edges: NDArray[Any]
    values: NDArray[Any]
    low: NDArray[Any] | None = None
    high: NDArray[Any] | None = None


def chosen(names: Names | bool, known: Iterable[str], kind: str) -> list[str]:
    """True chooses all."""
    choices = list(known)
    if isinstance(names, bool):
        return choices if names else []
    if not isinstance(names, Iterable):
        raise TypeError(f"{kind}s must be a name or a list of names, not {type(names).__name__}.")
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in wanted:
        if name not in choices:
            remedy = f"Choose from {choices[:20]}." if choices else "This result has none."
            raise ArgumentError(f"There is no {kind} {name!r}. {remedy}")
    return wanted


def _event_panel(key: str, unit: str, cumulative: bool, remark: str = "") -> Panel:
    if unit == "ns":
        is_clock = "clock" in key.lower()
        return Panel(key, False, "s" if cumulative else "CPUs" if is_clock else "s/s", 1e-9, remark)
    if cumulative:
        return Panel(key, False, unit or "events", remark=remark)
    return Panel(key, False, "W" if unit == "Joules" else f"{unit or 'events'}/s", remark=remark)


def _metric_unit(key: str) -> str:
    units = {"ipc": "per cycle", "ghz": "GHz", "cpu-utilisation": "CPUs", "watts": "W"}
    return next((unit for name, unit in units.items() if key.startswith(name)), "share")


def panels_for(
    summary: Summary, events: Names | None, metrics: Names | bool, cumulative: bool
) -> list[Panel]:
    units, status = summary.units, summary.status
    remarks = dict.fromkeys(summary.user_only, "user mode only") | summary_text.estimates(summary)
    remarks |= {key: status[key] for key in summary.reasons}
    panels = [
        _event_panel(key, units[key], cumulative, remarks.get(key, ""))
        for key in chosen(True if events is None else events, units, "event")
    ]
    known, keys = metrics_of(summary), [*units]
    for key in chosen(metrics, known, "metric"):
        doubts = (status[keys[index]] for index in known[key].inputs)
        remark = max((doubt for doubt in doubts if doubt != "exact"), default="")
        panels.append(Panel(key, True, _metric_unit(key), remark=remark))
    return _checked(panels)


def _checked(panels: list[Panel]) -> list[Panel]:
    if not panels:
        raise ArgumentError("There is nothing to plot. Choose at least one event or metric.")
    if len(panels) > _MOST_PANELS:
        raise ArgumentError(
            f"A figure has at most {_MOST_PANELS} panels, and this would have {len(panels)}. "
            "Choose some, as in plot(events=[...])."
        )
    return panels


def _values(data: Samples, panel: Panel, cumulative: bool) -> NDArray[Any]:
    """One for each row. Ranks may differ in their events."""
    facts, times = facts_of(data), numpy.asarray(data.times)

    def column(index: int) -> NDArray[Any]:
        return value_column(columns_of(data).counts[index], facts.scales()[index], len(times))

    if panel.key not in (metrics_of(data) if panel.is_metric else facts.keys):
        return numpy.full(len(times), numpy.nan)
    if panel.is_metric:
        metric = metrics_of(data)[panel.key]
        inputs = [column(i) if i in metric.inputs else times for i in range(len(facts.keys))]
        return Intervals({panel.key: metric}, has_differences(data)).metrics(times, inputs)[
            panel.key
        ]
    counts = column(facts.keys.index(panel.key))
    if not cumulative:
        return rates(times, counts, has_differences(data))
    if not has_differences(data):
        return counts
    return numpy.where(numpy.isnan(counts), numpy.nan, numpy.nancumsum(counts))


def reduced(curve: Curve, bins: int = BINS) -> Curve:
    """A row is never split, so a long one keeps its own step."""
    edges, values = curve.edges, curve.values
    if len(values) <= 2 * bins or edges[-1] <= edges[0]:
        return curve
    borders = numpy.linspace(edges[0], edges[-1], bins + 1)[1:-1]
    crossing = numpy.searchsorted(edges, borders, "right") - 1
    is_long = edges[crossing + 1] - edges[crossing] > (edges[-1] - edges[0]) / bins
    starts = numpy.unique(numpy.concatenate([[0], crossing, crossing[is_long] + 1]))
    starts = starts[starts < len(values)]
    seconds = numpy.diff(edges)
    amounts = values * seconds
    is_gap = numpy.isnan(values)
    seconds[is_gap] = amounts[is_gap] = 0
    with numpy.errstate(invalid="ignore"):
        means = numpy.add.reduceat(amounts, starts) / numpy.add.reduceat(seconds, starts)
    return Curve(
        numpy.append(edges[starts], edges[-1]),
        means,
        numpy.fmin.reduceat(values if curve.low is None else curve.low, starts),
        numpy.fmax.reduceat(values if curve.high is None else curve.high, starts),
    )


def curve_of(data: Samples, panel: Panel, cumulative: bool, bins: int = BINS) -> Curve:
    values = _values(data, panel, cumulative) * float(panel.factor)
    # If earlier rows are gone, the first holds their counts too.
    if facts_of(data).progress["starts_late"]:
        return reduced(Curve(numpy.asarray(data.times), values[1:]), bins)
    return reduced(Curve(numpy.append(0, data.times), values), bins)
