"""A measurement as text, CSV or JSON, written while it runs."""

import argparse
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

from profiler._base import plain_text
from profiler._cli.terminal import Output, complain
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._counters.summary import Summary
from profiler._measure.stream import Row
from profiler._tables.as_csv import csv_lines

_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "K"))


class Format(ABC):
    """Either `totals` is called, or `begin`, `rows` any number of times, and `end`."""

    def __init__(self, output: Output, with_metrics: bool) -> None:
        self.output = output
        self.with_metrics = with_metrics
        #: Labels each line or table, where there are several ranks.
        self.rank: int | None = None

    def headings(self, summary: Summary) -> list[str]:
        return ["time", *summary.totals, *(summary.metrics if self.with_metrics else ())]

    @abstractmethod
    def totals(self, runs: Sequence[Summary], per_group: bool) -> None: ...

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
    status, units, estimates = summary.status, summary.units, summary_text.estimates(summary)
    user_only, machine_wide, metrics = (
        summary.user_only,
        summary.machine_wide,
        summary_text.metrics(summary),
    )
    is_all_machine, seconds = summary._facts().run["system_wide"], summary.seconds
    table = []
    for index, (key, value) in enumerate(summary.totals.items()):
        count, unit = plain_text.number(value), plain_text.printable(units[key])
        if value is None:
            count, unit = status[key], ""
        elif unit == "ns":
            count, unit = f"{value / 1e6:,.2f}", "ms"
        rate = "" if value is None or unit or not seconds else _rate(value, seconds)
        remarks = [
            metrics.get(index),
            estimates.get(key),
            "user mode" * (key in user_only),
            "machine-wide" * (key in machine_wide and not is_all_machine),
        ]
        table.append(
            ["", count, unit, plain_text.printable(key), rate, "; ".join(filter(None, remarks))]
        )
    return plain_text.align(table, "<><<><")


def _threads_table(summary: Summary) -> list[str]:
    threads, names, units = summary.per_thread, summary.thread_names, summary.units
    if not threads:
        return []
    keys = next(iter(threads.values()))
    table = [["", "thread", "name", *(plain_text.heading(key, units[key]) for key in keys)]]
    for tid, totals in threads.items():
        table.append(
            [
                "",
                str(tid),
                plain_text.printable(names[tid]),
                *map(plain_text.number, totals.values()),
            ]
        )
    return ["", *plain_text.align(table, "<><" + ">" * len(keys))]


class Text(Format):
    def totals(self, runs: Sequence[Summary], per_group: bool) -> None:
        for run in runs:
            self.end(run)

    def begin(self, summary: Summary) -> None:
        units = summary.units
        time, *names = (
            plain_text.heading(key, units.get(key, "")) for key in self.headings(summary)
        )
        self._widths = [max(len(name), 14) + 2 for name in names]
        self.output.write(self._line(time, names))

    def _line(self, time: str, cells: Iterable[str]) -> str:
        label = "" if self.rank is None else f"rank {self.rank:<5}"
        return f"{label}{time:>12}{''.join(map(str.rjust, cells, self._widths))}\n"

    def rows(self, rows: list[Row]) -> None:
        self.output.write(
            "".join(
                self._line(
                    f"{row.time:.6f}", ("-" if v is None else plain_text.number(v) for v in row)
                )
                for row in rows
            )
        )

    def end(self, summary: Summary) -> None:
        label = "" if self.rank is None else f"rank {self.rank}: "
        title = f"{label}{summary_text.subject(summary)}: {summary_text.ending(summary)}"
        tables = [*totals_table(summary), *_threads_table(summary)]
        lines = ["", title, "", *tables, *([""] if tables else []), summary_text.times(summary)]
        self.output.write("\n".join([*lines, *summary_text.caveats(summary), ""]))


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


class Csv(Format):
    """one line for each event, or with -I for each interval"""

    _has_headings = False

    def _write(self, lines: Iterable[Sequence[object]], only_numbers: bool = False) -> None:
        labelled = lines if self.rank is None else ((self.rank, *line) for line in lines)
        self.output.write_data(csv_lines(labelled, only_numbers=only_numbers))

    def _write_headings(self, headings: Iterable[str]) -> None:
        if not self._has_headings:
            self.output.write_data(csv_lines([["rank"] * (self.rank is not None) + [*headings]]))
        self._has_headings = True

    def totals(self, runs: Sequence[Summary], per_group: bool) -> None:
        fields = ["count", "unit", "status", "coverage", "seconds", "note"]
        self._write_headings(["event", *fields])
        for run in runs:
            lines = _events(run)
            for tid, totals in run.per_thread.items():
                lines |= {
                    f"{key}@thread{tid}": {"count": count, "unit": lines[key]["unit"]}
                    for key, count in totals.items()
                }
            if self.with_metrics:
                lines |= {k: {"count": v, "status": "derived"} for k, v in run.metrics.items()}
            self._write(
                [key, *map((line | {"seconds": run.seconds}).get, fields)]
                for key, line in lines.items()
            )

    def begin(self, summary: Summary) -> None:
        self._write_headings(self.headings(summary))

    def rows(self, rows: list[Row]) -> None:
        self._write(((f"{row.time:.9f}", *row) for row in rows), only_numbers=True)

    def end(self, summary: Summary) -> None:
        """The rows have no place for what follows, and on their own stream it would spoil them."""
        if not self.output.is_apart:
            return
        for remark in remarks(summary):
            complain(remark if self.rank is None else f"rank {self.rank}: {remark}")


def remarks(summary: Summary) -> Iterator[str]:
    for texts in (summary.reasons, summary_text.estimates(summary), summary.notes):
        yield from (plain_text.printable(f"{names}: {text}") for names, text in by_text(texts))
    yield from map(plain_text.printable, summary._facts().problems)
    if summary.missed:
        ticks = summary_text.ticks(summary)
        yield f"Sampled{ticks[1:]}. A missed tick's counts are in the next row."


def document(summary: Summary) -> dict[str, object]:
    names, facts = summary.thread_names, summary._facts()
    return {
        "command": summary.command,
        "pid": summary.pid,
        "cgroup": facts.run["cgroup"],
        "system_wide": bool(facts.run["system_wide"]),
        "host": summary.host,
        "cpu": summary.cpu,
        "kernel": summary.kernel,
        "start_time": summary.start_time,
        "returncode": summary.returncode,
        "complete": summary.complete,
        "timed_out": summary.timed_out,
        "seconds": summary.seconds,
        "sample_period": summary.sample_period,
        "every": summary.every,
        "missed": summary.missed,
        "lost": summary.lost,
        "throttled": summary.throttled,
        "events": _events(summary),
        "metrics": summary.metrics,
        "threads": [
            {"tid": tid, "name": names[tid], "totals": totals}
            for tid, totals in summary.per_thread.items()
        ],
        "problems": facts.problems,
    }


class Json(Format):
    """one object with the totals, and with -I the intervals"""

    #: Of a recording: its regions and functions, and what is wrong with them.
    tables: Mapping[str, object] | None = None
    problems: Sequence[str] = ()

    def _document(self, summary: Summary) -> dict[str, object]:
        return {"rank": self.rank or 0, **document(summary)}

    def totals(self, runs: Sequence[Summary], per_group: bool) -> None:
        documents = [self._document(run) for run in runs]
        self.output.write(json.dumps(documents if per_group else documents[0], indent=2) + "\n")

    def begin(self, summary: Summary) -> None:
        self._separator = "\n"
        self.output.write(f'{{"columns": {json.dumps(self.headings(summary))}, "rows": [')

    def rows(self, rows: list[Row]) -> None:
        lines = json.dumps([(row.time, *row) for row in rows])[1:-1].replace("], [", "],\n[")
        self.output.write(self._separator + lines)
        self._separator = ",\n"

    def end(self, summary: Summary) -> None:
        facts = {**self._document(summary), **(self.tables or {})}
        if self.problems:
            facts["complete"] = False
            facts["problems"] = [*summary._facts().problems, *self.problems]
        self.output.write(f"\n],{json.dumps(facts, indent=2)[1:]}\n")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(format=Text)
    choice = parser.add_mutually_exclusive_group()
    for flag, writer in (("--csv", Csv), ("--json", Json)):
        choice.add_argument(
            flag, dest="format", action="store_const", const=writer, help=writer.__doc__
        )
    add_metrics_argument(parser)


def add_metrics_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-M", "--metrics", action="store_true", help="add IPC and the like to the rows, and to CSV"
    )
