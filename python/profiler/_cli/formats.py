"""A measurement as text, CSV or JSON, written while it runs."""

import csv
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from profiler import _text
from profiler._cli.terminal import Output, complain
from profiler._stream import Row
from profiler._summary import Summary, by_text

_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "K"))


class Format(ABC):
    def __init__(self, output: Output, has_rows: bool) -> None:
        self.output = output
        self.has_rows = has_rows

    @abstractmethod
    def begin(self, summary: Summary) -> None: ...

    @abstractmethod
    def rows(self, rows: list[Row]) -> None: ...

    @abstractmethod
    def end(self, summary: Summary) -> None: ...


def _rate(value: float, seconds: float) -> str:
    rate = value / seconds
    size, prefix = next((pair for pair in _PREFIXES if rate >= pair[0]), (1.0, ""))
    return f"{rate / size:.3f} {prefix}/s"


def totals_table(summary: Summary) -> list[str]:
    status, coverage, units = summary.status, summary.coverage, summary.units
    user_only, machine_wide = summary.user_only, summary.machine_wide
    table = []
    for key, value in summary.totals.items():
        count, unit, rate = _text.number(value), units[key], ""
        if value is None:
            count, unit = status[key], ""
        elif unit == "ns":
            count, unit, rate = (
                f"{value / 1e6:,.2f}",
                "ms",
                f"{value / 1e9 / summary.seconds:.3f} CPUs",
            )
        else:
            rate = _rate(value, summary.seconds)
        marks = [
            f"estimated, counted {coverage[key]:.1%} of the time" * (status[key] == "estimated"),
            "user mode" * (key in user_only),
            "machine-wide" * (key in machine_wide),
        ]
        table.append(["", count, unit, _text.printable(key), rate, ", ".join(filter(None, marks))])
    return _text.align(table, "<><<><")


class Text(Format):
    def begin(self, summary: Summary) -> None:
        names = [f"{key} ({unit})" if unit else key for key, unit in summary.units.items()]
        self._widths = [max(len(name), 14) + 2 for name in names]
        if self.has_rows:
            self.output.write(self._line("time", map(_text.printable, names)))

    def _line(self, time: str, cells: Iterable[str]) -> str:
        return f"{time:>12}{''.join(map(str.rjust, cells, self._widths))}\n"

    def rows(self, rows: list[Row]) -> None:
        self.output.write(
            "".join(
                self._line(f"{row.time:.6f}", ("-" if v is None else _text.number(v) for v in row))
                for row in rows
            )
        )

    def end(self, summary: Summary) -> None:
        title = f"{_text.command_line(summary.command)}: {_text.ending(summary)}"
        elapsed = f"{_text.duration(summary.seconds)} elapsed"
        if usage := summary._facts().end:
            user, system = (
                _text.duration(ns / 1e9) for ns in (usage["user_ns"], usage["system_ns"])
            )
            elapsed += f", {user} user, {system} system"
        lines = ["", title, "", *totals_table(summary), "", elapsed + _text.ticks(summary)]
        self.output.write("\n".join([*lines, *_text.caveats(summary), ""]))


def _inert(text: str) -> str:
    """A spreadsheet would take a cell that starts with one of these for a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


class Csv(Format):
    """one line for each event, or with -I for each interval"""

    def _write(self, lines: Iterable[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(lines)
        self.output.write(text.getvalue())

    def begin(self, summary: Summary) -> None:
        if self.has_rows:
            self._write([["time", *map(_inert, summary.totals)]])

    def rows(self, rows: list[Row]) -> None:
        self._write((f"{row.time:.9f}", *row) for row in rows)

    def end(self, summary: Summary) -> None:
        if not self.has_rows:
            fields = ["event", "count", "unit", "status", "coverage", "seconds", "note"]
            events = (
                {**event, "event": _inert(key), "seconds": summary.seconds}
                for key, event in _events(summary).items()
            )
            self._write([fields, *([event[field] for field in fields] for event in events)])
        elif self.output.is_apart:
            # The rows have no place for these, and on a shared stream they would spoil the CSV.
            _report_aside(summary)


def _report_aside(summary: Summary) -> None:
    coverage = summary.coverage
    estimates = {
        key: f"estimated, counted {coverage[key]:.1%} of the time."
        for key, status in summary.status.items()
        if status == "estimated"
    }
    for texts in (summary.reasons, estimates, summary.notes):
        for names, text in by_text(texts):
            complain(f"{names}: {text}")
    if summary.missed:
        complain(
            f"{_text.plural(summary.missed, 'tick')} missed. Their counts are in the next row."
        )


def _events(summary: Summary) -> dict[str, dict[str, object]]:
    status, coverage, units = summary.status, summary.coverage, summary.units
    notes = summary.notes | summary.reasons
    return {
        key: {
            "count": value,
            "unit": units[key],
            "status": status[key],
            "coverage": coverage[key],
            "note": notes.get(key),
        }
        for key, value in summary.totals.items()
    }


class Json(Format):
    """one object with the totals, and with -I the intervals"""

    def begin(self, summary: Summary) -> None:
        self._separator = "\n"
        if self.has_rows:
            self.output.write(f'{{"columns": {json.dumps(["time", *summary.totals])}, "rows": [')

    def rows(self, rows: list[Row]) -> None:
        lines = json.dumps([(row.time, *row) for row in rows])[1:-1].replace("], [", "],\n[")
        self.output.write(self._separator + lines)
        self._separator = ",\n"

    def end(self, summary: Summary) -> None:
        document = {
            "command": summary.command,
            "returncode": summary.returncode,
            "complete": summary.complete,
            "timed_out": summary.timed_out,
            "seconds": summary.seconds,
            "sample_period": summary.sample_period,
            "missed": summary.missed,
            "events": _events(summary),
        }
        text = json.dumps(document, indent=2)
        self.output.write(f"\n],{text[1:]}\n" if self.has_rows else f"{text}\n")
