"""What has changed between two measurements."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from profiler._base import folder_layout
from profiler._base.errors import ArgumentError
from profiler._base.plain_text import Block
from profiler._base.repr_mixin import Shown
from profiler._counters import replay
from profiler._recordings import recording
from profiler._recordings.recording import Recording
from profiler._repeats import storage
from profiler._repeats.changes import Change, Changes
from profiler._repeats.comparison_text import comparison_blocks
from profiler._repeats.figures import Figures
from profiler._repeats.keys import Keys
from profiler._repeats.repeats import Repeats, series_of
from profiler._repeats.series import Run, Series

if TYPE_CHECKING:
    from profiler._base.checks import Path

FLOOR = 0.03


class Comparison(Shown):
    """A `Change` for each figure that A or B has. It prints as tables."""

    def __init__(self, a: Repeats, b: Repeats, changes: Changes) -> None:
        self.a, self.b, self.floor = a, b, changes.floor
        #: Why the two may not be comparable.
        self.warnings = changes.warnings
        self._changes = changes

    @cached_property
    def changes(self) -> list[Change]:
        return [self._changes[row] for row in self._changes.rows]

    def _blocks(self) -> list[Block]:
        return comparison_blocks(self._changes)


def changes_of(comparison: Comparison) -> Changes:
    return comparison._changes


def _read(side: object, label: str, figures: Figures) -> Repeats:
    """Adds its runs to `figures`."""
    if isinstance(side, Repeats):
        figures.add_rest(series_of(side))
        return side
    if isinstance(side, str | bytes | os.PathLike):
        path = replay.find(side)
        if folder_layout.has_repeats(path):
            return Repeats(storage.read(path, differences=False, figures=figures))
        side = recording.read(path, differences=False, keeps_rows=False)
        figures.add(0, side)
        recording.forget_functions(side)
    if not isinstance(side, Run):
        raise TypeError(
            f"{label} must be a recording's path, a Repeats, a Recording or a Samples, not "
            f"{type(side).__name__}. For a list of runs, give Repeats(runs)."
        )
    series = Series([side], path=side.path if isinstance(side, Recording) else None)
    # By itself, a run that was stopped or never ended is all that there is to show.
    series.used = {0: side}
    figures.add_rest(series)
    return Repeats(series)


def compare(
    a: Path | Repeats | Run, b: Path | Repeats | Run, *, floor: float = FLOOR
) -> Comparison:
    """Compares B with A. Differences within the share `floor` of a figure count as noise."""
    if isinstance(floor, bool) or not isinstance(floor, int | float):
        raise TypeError(f"floor must be a number, such as 0.03, not {type(floor).__name__}.")
    if not 0 <= floor <= 1:
        raise ArgumentError(f"The floor is {floor:.0%}. Give 0 to 100%; in Python, 5% is 0.05.")
    keys = Keys()
    of_a, of_b = Figures(keys), Figures(keys)
    a, b = _read(a, "a", of_a), _read(b, "b", of_b)
    return Comparison(a, b, Changes(of_a, of_b, floor))


Comparison.__module__ = compare.__module__ = "profiler"
