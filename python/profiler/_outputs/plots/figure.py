"""Panels on one time axis. Every text goes through `plain`, as it may hold a user's names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib
import numpy
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._outputs.plots.curves import Curve, Panel

BAND_ALPHA = 0.35

_WIDTH_INCHES, _PANEL_INCHES, _TITLE_INCHES, _MARGIN_INCHES = 9, 1.2, 0.3, 1
_LEGEND_COLUMNS = 5
_LONGEST_LABEL = 22


class _ShownOnce(Figure):
    """Jupyter shows a cell's value, and then each figure that pyplot still holds."""

    def _repr_html_(self) -> Any:
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return super()._repr_html_()


def plain(text: Text, content: str) -> None:
    text.set(text=plain_text.printable(content), parse_math=False, usetex=False)


def _given_axes(ax: Axes | Iterable[Axes], count: int) -> list[Axes]:
    axes = list(numpy.ravel(numpy.array([*ax] if isinstance(ax, Iterable) else ax, object)))
    if not all(isinstance(one, Axes) for one in axes):
        raise TypeError("ax must be matplotlib's Axes, or a list of them.")
    if len(axes) != count:
        raise ArgumentError(
            f"ax has {len(axes)} axes, for {plain_text.plural(count, 'panel')}. Give one for each, "
            "or choose the panels, as in plot(events=[...])."
        )
    return axes


class Sheet:
    """A new figure with a title, or else the axes that the user gave."""

    def __init__(self, panels: list[Panel], title: str, ax: Axes | Iterable[Axes] | None) -> None:
        self._is_own = ax is None
        if ax is None:
            from matplotlib import pyplot

            heights = [0.25 if panel.remark == "unsupported" else 1 for panel in panels]
            inches = sum(_PANEL_INCHES * height + _TITLE_INCHES for height in heights)
            size = _WIDTH_INCHES, _MARGIN_INCHES + max(inches, 2)
            self.figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)
            grid = self.figure.add_gridspec(len(panels), height_ratios=heights)
            self.axes: list[Axes] = [*numpy.ravel(grid.subplots(sharex=True, squeeze=False))]
            plain(self.figure.suptitle("", fontsize="medium"), title)
        else:
            self.axes = _given_axes(ax, len(panels))
            self.figure = self.axes[0].figure.figure  # The whole, if they are in a subfigure.
        self._panels = panels
        self._are_empty = [not one.has_data() for one in self.axes]

    def draw(self, index: int, curve: Curve, is_level: bool = False, **style: Any) -> Line2D:
        """A level holds at the end of its interval, and a rate during all of it."""
        axes = self.axes[index]
        if is_level:
            ends = curve.values if curve.high is None else curve.high
            times = curve.edges
            values = numpy.concatenate([[numpy.nan if times[:1].any() else 0], ends])[: len(times)]
            # A value between two gaps has no line to show it.
            beside = numpy.pad(numpy.isnan(values), 1, constant_values=True)
            if (is_alone := beside[:-2] & beside[2:] & ~beside[1:-1]).any():
                style |= {"marker": ".", "markersize": 3, "markevery": is_alone.tolist()}
        else:
            times, values = curve.edges.repeat(2)[1:-1], curve.values.repeat(2)
        style.setdefault("linewidth", 1)
        (line,) = axes.plot(times, values, **style)
        if not is_level and curve.low is not None and curve.high is not None:
            low, high, colour = curve.low.repeat(2), curve.high.repeat(2), line.get_color()
            # With an edge, a peak that is narrower than a pixel still shows.
            axes.fill_between(times, low, high, color=colour, alpha=BAND_ALPHA, linewidth=0.8)
        self._are_empty[index] &= bool(numpy.isnan(curve.values).all())
        return line

    def legend(self, entries: Mapping[str, Artist]) -> None:
        # matplotlib would leave out a label that starts with an underscore.
        handles, blanks = [*entries.values()], [" "] * len(entries)
        if self._is_own:
            last = self.axes[-1]
            below = offset_copy(last.transAxes, self.figure, y=-32, units="points")
            legend = last.legend(
                handles, blanks, loc="upper center", ncols=_LEGEND_COLUMNS, fontsize="small"
            )
            legend.set_frame_on(False)
            legend.set_bbox_to_anchor((0.5, 0), below)
        else:
            legend = self.axes[0].legend(handles, blanks, loc="upper right", fontsize="small")
        for text, label in zip(legend.get_texts(), entries, strict=True):
            is_long = len(label) > _LONGEST_LABEL
            plain(text, f"{label[: _LONGEST_LABEL - 3]}..." if is_long else label)

    def finish(self) -> Figure:
        for axes, panel, is_empty in zip(self.axes, self._panels, self._are_empty, strict=True):
            name = plain_text.heading(plain_text.short(panel.key), panel.remark)
            plain(axes.set_title("", loc="left", fontsize="medium", pad=4), name)
            if is_empty:
                axes.set_yticks([])
                note = axes.text(0.5, 0.5, "no values", ha="center", va="center", alpha=0.6)
                note.set_transform(axes.transAxes)
            else:
                _label_values(axes, panel)
            axes.margins(x=0)
            if self._is_own:
                axes.spines[["top", "right"]].set_visible(False)
                axes.grid(axis="y", alpha=0.3)
        self.axes[-1].set_xlabel("time (s)")
        if self._is_own:
            self.figure.align_ylabels()
        return self.figure


def _label_values(axes: Axes, panel: Panel) -> None:
    plain(axes.set_ylabel(""), panel.unit)
    if axes.get_yscale() == "linear":
        # Rather than a fixed limit, so that another run can be drawn into the same axes.
        axes.update_datalim([(0, 0)], updatex=False)
        axes.autoscale_view()
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if axes.dataLim.y1 >= 1000:
            axes.yaxis.set_major_formatter(EngFormatter())
        elif axes.dataLim.y1 == 0:
            axes.set_ylim(-0.05, 1.05, auto=None)
