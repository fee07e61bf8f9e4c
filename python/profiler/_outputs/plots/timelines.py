"""The figures of a run, a recording and a launch."""

from __future__ import annotations

from collections.abc import Iterable

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._counters import summary_text
from profiler._counters.replay import read_rows
from profiler._counters.samples import Samples
from profiler._counters.summary import Summary
from profiler._outputs.plots.curves import BINS, Names, Panel, chosen, curve_of, panels_for
from profiler._outputs.plots.figure import Sheet
from profiler._outputs.plots.shading import MOST_SHADED, shade
from profiler._recordings.recording import Recording, state_of

_MOST_NAMED_RANKS = 10
_FEWEST_BINS = 200


def _title(summary: Summary, *more: str) -> str:
    doubts = [
        f"{plain_text.plural(summary.missed, 'tick')} missed" if summary.missed else "",
        "" if summary.complete else "incomplete",
    ]
    facts = filter(None, [plain_text.duration(summary.seconds), *more, *doubts])
    return f"{summary_text.subject(summary)}: {', '.join(facts)}"


def _require_rows(has_rows: bool) -> None:
    if not has_rows:
        raise ArgumentError(
            "There are no rows to plot. Measure with run(sample_period=...) or `perfloom record`."
        )


def _draw(sheet: Sheet, data: Samples, panels: list[Panel], cumulative: bool) -> None:
    for index, panel in enumerate(panels):
        sheet.draw(index, curve_of(data, panel, cumulative), cumulative and not panel.is_metric)


def plot_samples(
    data: Samples,
    events: Names | None,
    metrics: Names | bool,
    cumulative: bool,
    ax: Axes | Iterable[Axes] | None,
) -> Figure:
    _require_rows(bool(data))
    panels = panels_for(data, events, metrics, cumulative)
    sheet = Sheet(panels, _title(data), ax)
    _draw(sheet, data, panels, cumulative)
    return sheet.finish()


def _draw_ranks(sheet: Sheet, launch: Recording, panels: list[Panel], cumulative: bool) -> None:
    """Only one rank's rows are in memory at a time."""
    ranks, folders = launch.ranks, state_of(launch).folders
    count, origin_ns = len(ranks), folders.origin_ns
    are_few = count <= _MOST_NAMED_RANKS
    bins = BINS if are_few else max(BINS * _MOST_NAMED_RANKS // count, _FEWEST_BINS)
    named = {round(step * (count - 1) / 4) for step in range(5)}
    legend: dict[str, Artist] = {}
    for place, folder in enumerate(folders):
        data = read_rows(folder.path, differences=False, keeps_rows=True)
        if not data:  # It was killed at once, and may have no start either.
            continue
        late = folders.seconds_late(folder, origin_ns)
        colour = f"C{place}" if are_few else matplotlib.colormaps["viridis"](0.9 * place / count)
        for index, panel in enumerate(panels):
            curve = curve_of(data, panel, cumulative, bins)
            line = sheet.draw(
                index,
                curve._replace(edges=curve.edges + late),
                cumulative and not panel.is_metric,
                color=colour,
                alpha=0.85,
                linewidth=0.8,
                label=f"rank {folder.rank}",
            )
            if are_few or place in named:
                legend[f"rank {folder.rank}"] = line
    sheet.legend(legend)


def plot_recording(
    recording: Recording,
    events: Names | None,
    metrics: Names | bool,
    cumulative: bool,
    regions: Names | bool,
    ax: Axes | Iterable[Axes] | None,
) -> Figure:
    is_launch = state_of(recording).is_launch
    _require_rows(bool(recording.seconds if is_launch else recording.samples))
    panels = panels_for(recording, events, metrics, cumulative)
    known = recording.regions
    longest = sorted(known, key=lambda name: -(known[name].seconds or 0))
    names = chosen(regions, longest, "region")
    if is_launch:
        if names and regions is not True:
            raise ArgumentError(
                "Each rank is in its regions at other times. Shade those of one, as in "
                f".ranks[{min(recording.ranks)}].plot(regions=...)."
            )
        sheet = Sheet(
            panels, _title(recording, plain_text.plural(len(recording.ranks), "rank")), ax
        )
        _draw_ranks(sheet, recording, panels, cumulative)
        return sheet.finish()
    is_cut = regions is True and len(names) > MOST_SHADED
    title = _title(recording, f"{MOST_SHADED} of {len(names):,} regions" if is_cut else "")
    sheet = Sheet(panels, title, ax)
    _draw(sheet, recording.samples, panels, cumulative)
    if names and (legend := shade(sheet.axes, known, names[:MOST_SHADED] if is_cut else names)):
        sheet.legend(legend)
    return sheet.finish()
