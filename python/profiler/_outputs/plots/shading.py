"""Regions as the background of the panels."""

from __future__ import annotations

from array import array
from typing import Any

import matplotlib
import numpy
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from numpy.typing import NDArray

from profiler._base import plain_text
from profiler._outputs.plots.curves import BINS
from profiler._probes.regions import Regions

MOST_SHADED = 8
#: Of tab10, without the blue of the curves and without grey.
_COLOURS = (1, 2, 4, 3, 9, 8, 6, 5)
_TINT = 0.22

#: The begins, the ends, and for what share of each the region was open.
Strips = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def _strips(begins: NDArray[Any], ends: NDArray[Any]) -> Strips:
    """Entries that overlap, as those of threads do, are joined."""
    order = numpy.argsort(begins)
    begins, ends = begins[order], numpy.maximum.accumulate(ends[order])
    is_apart = begins[1:] > ends[:-1]
    begins, ends = begins[numpy.append(True, is_apart)], ends[numpy.append(is_apart, True)]
    if len(begins) <= BINS:
        return begins, ends, numpy.ones(len(begins))
    edges = numpy.linspace(begins[0], ends[-1], BINS + 1)
    open_for = numpy.append(0, numpy.cumsum(ends - begins)).repeat(2)[1:-1]
    until_edges = numpy.interp(edges, numpy.column_stack([begins, ends]).ravel(), open_for)
    return edges[:-1], edges[1:], (numpy.diff(until_edges) / numpy.diff(edges)).clip(0, 1)


def _read(regions: Regions, names: list[str]) -> dict[str, Strips]:
    times = {name: array("d") for name in names}
    for span in regions.spans():
        if span.name in times:
            times[span.name].extend((span.begin, span.end))
    return {name: _strips(*numpy.reshape(own, (-1, 2)).T) for name, own in times.items() if own}


def _open_seconds(strips: Strips) -> float:
    begins, ends, shares = strips
    return float((ends - begins) @ shares)


def _draw(axes: Axes, strips: Strips, colour: NDArray[Any], name: str) -> None:
    begins, ends, shares = strips
    xs = numpy.column_stack([begins, begins, ends, ends])
    corners: Any = numpy.dstack([xs, numpy.broadcast_to([0, 1, 1, 0], xs.shape)])
    colours = numpy.column_stack([numpy.tile(colour, (len(shares), 1)), shares])
    shapes = PolyCollection(corners, facecolors=colours, linewidths=0, antialiased=False, zorder=0)
    shapes.set(transform=axes.get_xaxis_transform(), gid=plain_text.printable(name))
    axes.add_collection(shapes, autolim=False)


def shade(all_axes: list[Axes], regions: Regions, names: list[str]) -> dict[str, Artist]:
    """Returns the legend. A region covers the longer ones, which are most likely around it."""
    found = _read(regions, names)
    paper = numpy.array(to_rgb(all_axes[0].get_facecolor()))
    legend: dict[str, Artist] = {}
    for index, name in enumerate(sorted(found, key=lambda name: -_open_seconds(found[name]))):
        ink = matplotlib.colormaps["tab10"](_COLOURS[index % len(_COLOURS)])[:3]
        colour = paper + (ink - paper) * _TINT
        for axes in all_axes:
            _draw(axes, found[name], colour, name)
        legend[name] = Patch(facecolor=tuple(colour), edgecolor=ink, linewidth=0.5)
    return legend
