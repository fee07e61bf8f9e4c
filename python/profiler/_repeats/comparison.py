"""What has changed between two measurements."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal

from profiler._base import folder_layout
from profiler._base.errors import ArgumentError
from profiler._base.plain_text import Block
from profiler._base.repr_mixin import Shown
from profiler._counters import replay
from profiler._recordings import recording
from profiler._recordings.recording import Recording
from profiler._repeats import significance, storage
from profiler._repeats.comparable_values import Key, condense, figures_of, never_seen, per_rank
from profiler._repeats.mismatches import mismatches
from profiler._repeats.rank_counts import ranks_in
from profiler._repeats.repeats import Repeats, Run
from profiler._repeats.statistic import Statistic

if TYPE_CHECKING:
    from profiler._base.checks import Path

Verdict = Literal["higher", "lower", "same", "noise", "unknown", "only-a", "only-b"]

FLOOR = 0.03
#: They say more about what else the machine did than about the program.
SCHEDULER_EVENTS = "context-switches", "cpu-migrations"

_LEAST_SECONDS = 1e-4
_LEAST_COUNT = 10
_LEAST_SAMPLES = 3
_LEAST_SHARE = 0.005
_SWITCHES_A_SECOND = 500


class Change:
    """One figure in A and in B."""

    __slots__ = ("a", "b", "figure", "kind", "name", "verdict")

    def __init__(self, key: Key, a: Statistic, b: Statistic) -> None:
        self.kind, self.name, self.figure = key
        self.a, self.b = a, b
        self.verdict: Verdict = "unknown"

    @property
    def difference(self) -> float | None:
        """B's mean less A's."""
        return None if self.a.mean is None or self.b.mean is None else self.b.mean - self.a.mean

    @property
    def relative(self) -> float | None:
        """The difference as a share of A's mean. None if that is 0."""
        difference = self.difference
        return difference / self.a.mean if difference is not None and self.a.mean else None

    @property
    def _has_repeats(self) -> bool:
        return min(self.a.runs, self.b.runs) > 1

    @property
    def interval(self) -> tuple[float, float] | None:
        """Welch's 95% interval for the difference. It allows neither for drift nor other rows."""
        if (difference := self.difference) is None or not self._has_repeats:
            return None
        reach = significance.reach(self.a, self.b)
        return difference - reach, difference + reach

    @property
    def _direction(self) -> Verdict:
        difference = self.difference or 0
        return "higher" if difference > 0 else "lower" if difference < 0 else "same"

    def __repr__(self) -> str:
        means = f"{self.a.mean} to {self.b.mean}"
        return f"<Change of {self.kind} {self.name!r} {self.figure}: {means}, {self.verdict}>"


def _sample_weight(side: Repeats) -> float:
    tallies = [run._facts().native["stacks"] for run in side._used.values()]
    return sum(t["weight"] for t in tallies) / (sum(t["samples"] for t in tallies) or 1)


def _pair(a: Repeats, b: Repeats, is_per_rank: bool) -> list[Change]:
    sides = [
        (side, per_rank(figures_of(side), side) if is_per_rank else figures_of(side))
        for side in (a, b)
    ]
    keys = [*sides[0][1], *(key for key in sides[1][1] if key not in sides[0][1])]
    events = {side._example._facts().run["stacks"]["event"] for side, _ in sides}
    if len(events - {None, ""}) > 1:
        keys = [key for key in keys if key.kind != "sampled"]
    blanks = [
        {kind: never_seen(side, kind) for kind in {k.kind for k in keys}} for side, _ in sides
    ]
    changes = []
    for key in keys:
        both = [figures.get(key) for _, figures in sides]
        if not (both[0] and both[1]):
            seen = both[0] or both[1]
            assert seen
            # Each name has this figure.
            main = key._replace(figure="own" if key.kind == "sampled" else "calls")
            # What runs only now and then, or is only now and then sampled, may be absent by chance.
            is_chancy = key.kind == "sampled" or (
                key.kind in ("region", "function")
                and any(figures.get(main, seen).minimum == 0 for _, figures in sides)
            )
            both = [
                figures.get(key)
                or Statistic(
                    blank[key.kind] if is_chancy and main not in figures else [], seen.unit
                )
                for (_, figures), blank in zip(sides, blanks, strict=True)
            ]
        of_a, of_b = both
        if of_a and of_b and (of_a.runs or of_b.runs):
            changes.append(Change(key, of_a, of_b))
    return changes


class Comparison(Shown):
    """A `Change` for each figure that A or B has. It prints as tables."""

    def __init__(self, a: Repeats, b: Repeats, floor: float) -> None:
        self.a, self.b, self.floor = a, b, floor
        sizes = {ranks_in(run) for side in (a, b) for run in side._used.values()}
        self._is_per_rank = len(sizes) > 1 and None not in sizes
        self.changes = _pair(a, b, self._is_per_rank)
        #: Why the two may not be comparable.
        self.warnings = [*mismatches(a, b)]
        if self._is_per_rank:
            self.warnings.append(
                "Only the elapsed time is judged. The other figures are means per rank, which "
                "change with each rank's share of the work."
            )
        if uncounted := [
            name
            for name in a.totals | b.totals
            if not any(name in side.totals and side.totals[name].runs for side in (a, b))
        ]:
            self.warnings.append(f"Counted on neither side: {', '.join(uncounted)}.")
        self._scheduler_events = {
            key
            for side in (a, b)
            for key, column, _ in side._example._events()
            if column["generic"] in SCHEDULER_EVENTS
        }
        self._weights = _sample_weight(a), _sample_weight(b)
        self._seconds = max(side.seconds.mean or 0 for side in (a, b))
        own = [c for c in self.changes if c.figure == "own" and c.kind == "sampled"]
        self._all_weight = max(sum(c.a.mean or 0 for c in own), sum(c.b.mean or 0 for c in own))
        self._judge()

    def _is_of_scheduler(self, change: Change) -> bool:
        return (change.name if change.kind == "event" else change.figure) in self._scheduler_events

    def _depends_on_ranks(self, change: Change) -> bool:
        return self._is_per_rank and change.kind != "time"

    def _least(self, change: Change) -> float:
        """The smallest difference that matters, however small the figure is itself."""
        unit = change.a.unit
        if change.kind == "sampled":
            return max(_LEAST_SAMPLES * max(self._weights), _LEAST_SHARE * self._all_weight)
        if unit in ("s", "ns"):
            share = _LEAST_SHARE * self._seconds * (change.kind == "function")
            return max(_LEAST_SECONDS, share) * (1e9 if unit == "ns" else 1)
        if self._is_of_scheduler(change):
            return _LEAST_COUNT + _SWITCHES_A_SECOND * self._seconds
        return 0 if unit or change.figure == "calls" else _LEAST_COUNT

    def _judge(self) -> None:
        families: dict[str, list[tuple[Change, float]]] = {}
        for change in self.changes:
            a, b, difference = change.a, change.b, change.difference
            if a.mean is None or b.mean is None or difference is None:
                change.verdict = "only-b" if a.mean is None else "only-a"
            elif self._depends_on_ranks(change):
                is_same = change.figure == "calls" and not (
                    difference or a.deviation or b.deviation
                )
                change.verdict = "same" if is_same else "unknown"
            elif not (a.deviation or b.deviation) and (
                change.figure == "calls" or (change._has_repeats and not difference)
            ):
                change.verdict = change._direction
            elif change._has_repeats or change.kind == "sampled":
                change.verdict = "noise"
                least = self._least(change)
                # The many rows that could never pass it would only raise the bar for the others.
                if max(a.mean, b.mean) <= least:
                    continue
                excess = abs(difference) - max(least, self.floor * min(a.mean, b.mean))
                if change._has_repeats:
                    grain = max(self._weights) * (change.kind == "sampled")
                    chance = significance.chance(a, b, excess, grain)
                else:
                    variance = max(self._weights) * (a.mean / a.runs + b.mean / b.runs)
                    chance = significance.chance_of_samples(variance, excess)
                family = "event" if change.kind == "time" else change.kind
                families.setdefault(family, []).append((change, chance))
        # Each has an equal share, so that a thousand functions don't drown the elapsed time.
        for members in families.values():
            risk = significance.FALSE_ALARMS / len(families)
            for index in significance.holm([chance for _, chance in members], risk):
                change = members[index][0]
                change.verdict = change._direction if change._has_repeats else "unknown"

    def _blocks(self) -> list[Block]:
        from profiler._repeats.comparison_text import comparison_blocks

        return comparison_blocks(self)


def _as_repeats(side: object, label: str) -> Repeats:
    if isinstance(side, str | bytes | os.PathLike):
        path = replay.find(side)
        if folder_layout.has_repeats(path):
            return storage.read(path, differences=False, keeps_rows=False, keeps_calls=False)
        side = recording.read(path, differences=False, keeps_rows=False)
        condense(side)
    if isinstance(side, Repeats):
        return side
    if not isinstance(side, Run):
        raise TypeError(
            f"{label} must be a recording's path, a Repeats, a Recording or a Samples, not "
            f"{type(side).__name__}. For a list of runs, give Repeats(runs)."
        )
    repeats = Repeats([side])
    repeats.path = side.path if isinstance(side, Recording) else None
    # By itself, a run that was stopped or never ended is all that there is to show.
    repeats._used = {0: side}
    return repeats


def compare(
    a: Path | Repeats | Run, b: Path | Repeats | Run, *, floor: float = FLOOR
) -> Comparison:
    """Compares B with A. Differences within the share `floor` of a figure count as noise."""
    if isinstance(floor, bool) or not isinstance(floor, int | float):
        raise TypeError(f"floor must be a number, such as 0.03, not {type(floor).__name__}.")
    if not 0 <= floor <= 1:
        raise ArgumentError(f"The floor is {floor:.0%}. Give 0 to 100%; in Python, 5% is 0.05.")
    return Comparison(_as_repeats(a, "a"), _as_repeats(b, "b"), floor)


Change.__module__ = Comparison.__module__ = compare.__module__ = "profiler"
