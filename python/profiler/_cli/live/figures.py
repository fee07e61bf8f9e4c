"""Rates and totals in a few characters, and the plain lines that stand in for the view."""

from profiler._base import plain_text
from profiler._cli.live.history import Moment
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._counters.summary import Summary, facts_of

_NARROWEST = 12


def amount(value: float, unit: str) -> str:
    """Such as 812, 41.20 K or 1.50 s."""
    if unit == "ns":
        return f"{value / 1e9:,.2f} s" if value >= 999.95e6 else f"{value / 1e6:.1f} ms"
    unit = plain_text.printable(unit)
    if value < 9999.5:
        return f"{value:,.{0 if value >= 100 or value == int(value) else 2}f} {unit}".rstrip()
    power = next((power for power in range(1, 6) if value < 999.995 * 1000**power), 6)
    return f"{value / 1000**power:.2f} {' KMGTPE'[power]} {unit}".rstrip()


def _headings(summary: Summary) -> list[str]:
    rates = (f"{key} ({unit}/s)" if unit else f"{key}/s" for key, unit in summary.units.items())
    return [*map(plain_text.printable, ("time", *rates, *summary.metrics))]


class Lines:
    """A line for each step: the time, each event's rate, each metric, and then any doubts."""

    def __init__(self, start: Summary) -> None:
        headings = _headings(start)
        self._widths = [max(len(heading), _NARROWEST) for heading in headings]
        self._missed = start.missed
        refusals = {key: column["reason"] or "" for key, column, _ in facts_of(start).events()}
        notes = [f"# {names}: unsupported: {why}" for names, why in by_text(refusals) if why]
        self.heading = "\n".join([*map(plain_text.printable, notes), self._join(headings)]) + "\n"

    def _join(self, cells: list[str]) -> str:
        return "  ".join(map(str.rjust, cells, self._widths))

    def line(self, moment: Moment) -> str:
        cells = [f"{moment.seconds:.3f}"]
        for rate, unit in zip(moment.latest, moment.units.values(), strict=True):
            cells.append("-" if rate is None else f"{rate:.{0 if unit == 'ns' else 2}f}")
        cells += ("-" if v is None else f"{v:.4f}" for v in moment.latest_metrics.values())
        doubts = [f"{names}: {text}" for names, text in by_text(summary_text.estimates(moment))]
        if missed := moment.missed - self._missed:
            doubts.append(f"{plain_text.plural(missed, 'tick')} missed")
        self._missed = moment.missed
        remark = f"  # {plain_text.printable('; '.join(doubts))}" if doubts else ""
        return f"{self._join(cells)}{remark}\n"
