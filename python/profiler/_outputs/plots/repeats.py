"""The figure of several runs: their mean timeline, and how far they spread."""

from __future__ import annotations

from collections.abc import Iterable

import numpy
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._counters import summary_text
from profiler._outputs.plots.curves import Curve, Names, panels_for, reduced
from profiler._outputs.plots.figure import BAND_ALPHA, Sheet
from profiler._repeats.series import Series


def plot_repeats(
    series: Series, events: Names | None, metrics: Names | bool, ax: Axes | Iterable[Axes] | None
) -> Figure:
    timeline, period, runs = series.timeline, series.sample_period, series.used.values()
    if not timeline or not period:
        raise ArgumentError(
            "These runs have no timeline. Measure with repeat(n, sample_period=...), or with -I."
        )
    statistics = series.totals | series.metrics
    panels = [
        panel._replace(remark=statistics[panel.key].status)
        if statistics[panel.key].status != "exact"
        else panel
        for panel in panels_for(series.example, events, metrics, cumulative=False)
    ]
    facts = [
        f"mean of {plain_text.plural(len(runs), 'run')}",
        f"{len(series.left_out):,} left out" if series.left_out else "",
        "" if series.complete else "incomplete",
    ]
    title = f"{summary_text.subject(series.example)}: {', '.join(filter(None, facts))}"
    sheet = Sheet(panels, title, ax)
    legend: dict[str, Artist] = {}
    for index, panel in enumerate(panels):
        found = timeline[panel.key]
        factor = 1 if panel.is_metric else panel.factor / period
        figures = (values * factor for values in (found.mean, found.minimum, found.maximum))
        line = sheet.draw(index, reduced(Curve(numpy.append(0, found.times), *figures)))
        legend["mean"] = line
        legend["least to most"] = Patch(color=line.get_color(), alpha=BAND_ALPHA)
        if len(runs) > 1:
            shortest = min(run.seconds for run in runs)
            mark = sheet.axes[index].axvline(shortest, color="grey", linestyle=":", linewidth=1)
            legend["shortest run ends"] = mark
    sheet.legend(legend)
    return sheet.finish()
