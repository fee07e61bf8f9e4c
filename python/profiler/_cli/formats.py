"""A measurement as text, CSV or JSON, written while it runs."""

import argparse
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

from profiler._base import plain_text
from profiler._cli.terminal import Output, complain
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._counters.summary import Summary, facts_of
from profiler._counters.totals_table import RATE, totals_table
from profiler._measure.stream import Row
from profiler._tables import as_json, as_text, kinds
from profiler._tables.as_csv import csv_lines
from profiler._tables.table import Column, Table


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


def totals_lines(summary: Summary) -> list[str]:
    estimates, metrics = summary_text.estimates(summary), summary_text.metrics(summary)
    user_only = summary.user_only
    machine_wide = [] if facts_of(summary).run["system_wide"] else summary.machine_wide
    table, rows = totals_table(summary).select("event", "count", "unit", "rate", "status"), []
    for index, (key, value, unit, rate, status) in enumerate(table.rows()):
        count, shown_unit = plain_text.number(value), unit
        if value is None:
            count, shown_unit = status, ""
        elif unit == "ns":
            count, shown_unit = f"{value / 1e6:,.2f}", "ms"
        remarks = [
            metrics.get(index),
            estimates.get(key),
            "user mode" if key in user_only else "",
            "machine-wide" if key in machine_wide else "",
        ]
        names = map(plain_text.printable, (shown_unit, key))
        per_second = "" if unit else as_text.cell(RATE, rate)
        rows.append(["", count, *names, per_second, "; ".join(filter(None, remarks))])
    return plain_text.align(rows, "<><<><")


def _threads_lines(summary: Summary) -> list[str]:
    threads, names, units = summary.per_thread, summary.thread_names, summary.units
    if not threads:
        return []
    value = kinds.VALUE._replace(missing="None")
    events = [Column(key, value, units[key]) for key in next(iter(threads.values()))]
    table = Table.of_rows(
        [Column("thread", kinds.ID), Column("name", kinds.TEXT), *events],
        ((tid, names[tid], *totals.values()) for tid, totals in threads.items()),
    )
    return ["", *as_text.grid(table, is_indented=True).lines()]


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
        tables = [*totals_lines(summary), *_threads_lines(summary)]
        lines = ["", title, "", *tables, *([""] if tables else []), summary_text.times(summary)]
        self.output.write("\n".join([*lines, *summary_text.caveats(summary), ""]))


def _events(summary: Summary) -> dict[str, dict[str, object]]:
    table = totals_table(summary).select("count", "unit", "status", "coverage", "note")
    return dict(zip(table["event"], as_json.records(table), strict=True))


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
    yield from map(plain_text.printable, facts_of(summary).problems)
    if summary.missed:
        ticks = summary_text.ticks(summary)
        yield f"Sampled{ticks[1:]}. A missed tick's counts are in the next row."


def document(summary: Summary) -> dict[str, object]:
    names, facts = summary.thread_names, facts_of(summary)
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
            facts["problems"] = [*facts_of(summary).problems, *self.problems]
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
