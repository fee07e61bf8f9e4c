"""The latest rates of a running measurement, in flat memory.

They are differences of totals, so no row is looked at, however many there are.
"""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy
from itertools import repeat

from profiler._counters.counts import value_of
from profiler._counters.summary import Facts, Summary, facts_of

#: Seconds. Rows that come faster than this share a step.
SHORTEST_STEP = 0.25
_MOST_STEPS = 500


class Moment(Summary):
    """A measurement as it stood. `rates` has the latest steps of each event, None for a gap."""

    def __init__(
        self, facts: Facts, rates: Sequence[Sequence[float | None]] = (), step: float = 0
    ) -> None:
        self._known = facts
        self.rates = [list(line) for line in rates]
        self.step = step
        # No rows are shown, so the earlier ones are not missed.
        facts.progress["starts_late"] = 0

    def _facts(self) -> Facts:
        return self._known

    @property
    def latest(self) -> list[float | None]:
        return [line[-1] if line else None for line in self.rates]

    @property
    def latest_metrics(self) -> dict[str, float | None]:
        latest = self.latest
        return {key: metric.of(latest, 1) for key, metric in self._metrics().items()}


def beginning(summary: Summary) -> Moment:
    """Before its first row. That may have come along with the news of the start."""
    facts = deepcopy(facts_of(summary))
    facts.end = None
    facts.progress["time_ns"] = facts.progress["missed"] = 0
    for total in facts.progress["totals"]:
        total["count"] = total["running_ns"] = total["lost_ns"] = 0
    return Moment(facts)


class History:
    def __init__(self, start: Summary) -> None:
        """Rates count from `start`, which for a job is not its beginning."""
        self._facts = facts_of(start)
        self._step = max(start.sample_period or 0, SHORTEST_STEP)
        self._rates: list[deque[float | None]] = [
            deque(maxlen=_MOST_STEPS) for _ in self._facts.keys
        ]
        #: For each event, the time and the total when it was last counted.
        self._counted = [(start.seconds, total or 0) for total in start.totals.values()]

    def _slot(self, facts: Facts) -> int:
        # Ticks fall on the edges of the slots, give or take a little.
        return int(facts.progress["time_ns"] / 1e9 / self._step + 0.01)

    def advance(self, facts: Facts) -> bool:
        """Returns whether that made a step. One that spans several slots fills them all."""
        slots = self._slot(facts) - self._slot(self._facts)
        is_later = facts.progress["time_ns"] > self._facts.progress["time_ns"]
        if not is_later or not (slots or facts.end):
            return False
        now = facts.progress["time_ns"] / 1e9
        pairs = zip(facts.events(), self._facts.progress["totals"], strict=True)
        for index, ((_, column, total), before) in enumerate(pairs):
            value, rate = value_of(column, total), None
            has_run = total["running_ns"] > before["running_ns"]
            # A target that sleeps gains neither kind of time, and its rate is truly 0.
            if value is not None and (has_run or total["lost_ns"] == before["lost_ns"]):
                then, earlier = self._counted[index]
                rate = max(value - earlier, 0) / (now - then)
                self._counted[index] = now, value
            self._rates[index].extend(repeat(rate, min(slots or 1, _MOST_STEPS)))
        self._facts = facts
        return True

    def moment(self) -> Moment:
        return Moment(self._facts, self._rates, self._step)
