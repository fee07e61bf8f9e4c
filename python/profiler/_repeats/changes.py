"""The rows of a comparison with their verdicts, in columns. docs/compare.md has the method."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy
from numpy.typing import NDArray

from profiler._counters.summary import facts_of
from profiler._repeats import significance
from profiler._repeats.figures import ABSENT, EXACT, Figures
from profiler._repeats.keys import Key, is_among
from profiler._repeats.mismatches import mismatches
from profiler._repeats.rank_counts import ranks_in
from profiler._repeats.series import Series
from profiler._repeats.statistic import Statistic

Verdict = Literal["higher", "lower", "same", "noise", "unknown", "only-a", "only-b"]
_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

# They say more about what else the machine did than about the program.
_SCHEDULER_EVENTS = "context-switches", "cpu-migrations"
# Each has an equal share of the risk, so that a thousand functions don't drown the elapsed time.
_FAMILIES = ("time", "event"), ("region",), ("function",), ("sampled",)
# The figure that each name of a kind has.
_ALWAYS_THERE = {"region": "calls", "function": "calls", "sampled": "own"}

_LEAST_SECONDS = 1e-4
_LEAST_COUNT = 10
_LEAST_SAMPLES = 3
_LEAST_SHARE = 0.005
_SWITCHES_A_SECOND = 500


class Change:
    """One figure in A and in B."""

    __slots__ = ("a", "b", "figure", "kind", "name", "verdict")

    def __init__(self, key: Key, a: Statistic, b: Statistic, verdict: Verdict) -> None:
        self.kind, self.name, self.figure = key
        self.a, self.b = a, b
        self.verdict = verdict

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
    def interval(self) -> tuple[float, float] | None:
        """Welch's 95% interval for the difference. It allows neither for drift nor other rows."""
        if (difference := self.difference) is None or not has_repeats(self):
            return None
        reach = significance.reach(self.a, self.b)
        return difference - reach, difference + reach

    def __repr__(self) -> str:
        means = f"{self.a.mean} to {self.b.mean}"
        return f"<Change of {self.kind} {self.name!r} {self.figure}: {means}, {self.verdict}>"


def has_repeats(change: Change) -> bool:
    return min(change.a.runs, change.b.runs) > 1


def _sample_weight(side: Series) -> float:
    tallies = [facts_of(run).native["stacks"] for run in side.used.values()]
    return sum(t["weight"] for t in tallies) / (sum(t["samples"] for t in tallies) or 1)


def _count_absent_as_zero(a: Figures, b: Figures) -> None:
    """What runs only now and then, or is only now and then sampled, may be absent by chance."""
    keys = a.keys
    for kind, figure in _ALWAYS_THERE.items():
        for side, other in (a, b), (b, a):
            rows = numpy.flatnonzero(keys.has_kind(kind) & (side.status == ABSENT))
            of_names = keys.rows_by_name(kind, figure)[keys.name[rows]]
            is_by_chance = side.status[of_names] == ABSENT
            if kind != "sampled":
                is_by_chance &= other.has_zero(of_names) | other.has_zero(rows)
            side.status[rows[is_by_chance]] = EXACT


class Changes:
    """Each array has an item for each row of `keys`. `rows` are those that are compared."""

    def __init__(self, a: Figures, b: Figures, floor: float) -> None:
        """`b` was added after `a`, to the same keys."""
        self.a, self.b, self.floor = a, b, floor
        keys = self.keys = a.keys
        #: By their labels.
        self.sides = {"A": a.series, "B": b.series}
        sides = self.sides.values()
        sizes = {ranks_in(run) for side in sides for run in side.used.values()}
        self.is_per_rank = len(sizes) > 1 and None not in sizes
        self.warnings = [*mismatches(a.series, b.series), *self._own_warnings()]
        # The weight of one sample, and the time of one run.
        self._grain = max(map(_sample_weight, sides))
        self._seconds = max(side.seconds.mean or 0 for side in sides)

        a.grow()
        self.rows = self._in_order()
        _count_absent_as_zero(a, b)
        if self.is_per_rank:
            a.divide_by_ranks()
            b.divide_by_ranks()
        of_a, of_b = a.means(), b.means()
        #: NaN where a side has no value.
        self.mean_a, self.mean_b = of_a.mean, of_b.mean
        self.has_repeats = (of_a.runs > 1) & (of_b.runs > 1)
        is_compared = (of_a.runs > 0) | (of_b.runs > 0)
        if len({facts_of(side.example).run["stacks"]["event"] for side in sides} - {None, ""}) > 1:
            is_compared &= ~keys.has_kind("sampled")
        self.rows = self.rows[is_compared[self.rows]]

        self._verdicts = self._first_verdicts(~(of_a.varies | of_b.varies))
        self._test_noise(is_compared & self.has_verdict("noise"))

    def __getitem__(self, row: int) -> Change:
        a, b = self.a.statistic(row), self.b.statistic(row)
        return Change(self.keys[row], a, b, _VERDICTS[self._verdicts.item(row)])

    def _in_order(self) -> NDArray[Any]:
        """A's rows, and then B's others. Those of whole runs are the first of each."""
        is_part = ~self.keys.has_kind("time", "event")
        return numpy.asarray(numpy.lexsort((is_part, self.a.status == ABSENT)), numpy.int32)

    def _own_warnings(self) -> Iterator[str]:
        if self.is_per_rank:
            yield (
                "Only the elapsed time is judged. The other figures are means per rank, which "
                "change with each rank's share of the work."
            )
        totals = [side.totals for side in self.sides.values()]
        if uncounted := [
            name
            for name in totals[0] | totals[1]
            if not any(name in own and own[name].runs for own in totals)
        ]:
            yield f"Counted on neither side: {', '.join(uncounted)}."

    def where(self, is_wanted: NDArray[Any]) -> NDArray[Any]:
        """Those of `rows`."""
        return numpy.compress(is_wanted[self.rows], self.rows)

    def has_verdict(self, *verdicts: Verdict) -> NDArray[Any]:
        return is_among(self._verdicts, _VERDICTS, verdicts)

    def is_of_scheduler(self) -> NDArray[Any]:
        events = [
            key
            for side in self.sides.values()
            for key, column, _ in facts_of(side.example).events()
            if column["generic"] in _SCHEDULER_EVENTS
        ]
        keys = self.keys
        return numpy.where(keys.has_kind("event"), keys.has_name(*events), keys.has_figure(*events))

    def depends_on_ranks(self) -> NDArray[Any]:
        return (
            ~self.keys.has_kind("time") if self.is_per_rank else numpy.zeros(len(self.keys), bool)
        )

    def least(self) -> NDArray[Any]:
        """The smallest difference that matters, however small the figure is itself."""
        keys = self.keys
        least = numpy.zeros(len(keys))
        least[keys.has_unit("") & ~keys.has_figure("calls")] = _LEAST_COUNT
        least[self.is_of_scheduler()] = _LEAST_COUNT + _SWITCHES_A_SECOND * self._seconds
        for unit, in_a_second in ("s", 1), ("ns", 1e9):
            least[keys.has_unit(unit)] = _LEAST_SECONDS * in_a_second
            of_function = max(_LEAST_SECONDS, _LEAST_SHARE * self._seconds)
            least[keys.has_unit(unit) & keys.has_kind("function")] = of_function * in_a_second
        is_sampled = keys.has_kind("sampled")
        is_own = is_sampled & keys.has_figure("own")
        weight = max(numpy.nansum(means[is_own]) for means in (self.mean_a, self.mean_b))
        least[is_sampled] = max(_LEAST_SAMPLES * self._grain, _LEAST_SHARE * weight)
        return least

    def _first_verdicts(self, is_steady: NDArray[Any]) -> NDArray[Any]:
        """Those that need no test. What is left to a test is noise for now."""
        is_exact = is_steady & self.keys.has_figure("calls")
        is_equal = self.mean_a == self.mean_b
        # The first that holds decides.
        rules: list[tuple[NDArray[Any], Verdict]] = [
            (numpy.isnan(self.mean_a), "only-b"),
            (numpy.isnan(self.mean_b), "only-a"),
            (is_exact & is_equal, "same"),
            (self.depends_on_ranks(), "unknown"),
            (is_exact & (self.mean_b > self.mean_a), "higher"),
            (is_exact, "lower"),
            (is_steady & is_equal & self.has_repeats, "same"),
            (self.has_repeats | self.keys.has_kind("sampled"), "noise"),
        ]
        verdicts = numpy.full(len(self.keys), _VERDICTS.index("unknown"), numpy.int8)
        for holds, verdict in reversed(rules):
            verdicts[holds] = _VERDICTS.index(verdict)
        return verdicts

    def _chance(self, change: Change, excess: float) -> float:
        a, b = change.a, change.b
        if has_repeats(change):
            return significance.chance(a, b, excess, self._grain if change.kind == "sampled" else 0)
        variance = self._grain * sum((side.mean or 0) / side.runs for side in (a, b))
        return significance.chance_of_samples(variance, excess)

    def _test_noise(self, is_open: NDArray[Any]) -> None:
        least = self.least()
        # The many rows that could never pass it would only raise the bar for the others.
        is_tested = is_open & ((self.mean_a > least) | (self.mean_b > least))
        families = [self.where(is_tested & self.keys.has_kind(*kinds)) for kinds in _FAMILIES]
        families = [rows for rows in families if len(rows)]
        for rows in families:
            a, b = self.mean_a[rows], self.mean_b[rows]
            excess = abs(b - a) - numpy.maximum(least[rows], self.floor * numpy.minimum(a, b))
            beyond = numpy.flatnonzero(excess > 0)
            chances = [self._chance(self[rows[at]], float(excess[at])) for at in beyond]
            risk = significance.FALSE_ALARMS / len(families)
            for index in significance.holm(chances, risk, len(rows) - len(beyond)):
                at = beyond[index]
                direction: Verdict = "higher" if b[at] > a[at] else "lower"
                verdict = direction if self.has_repeats[rows[at]] else "unknown"
                self._verdicts[rows[at]] = _VERDICTS.index(verdict)


Change.__module__ = "profiler"
