"""Repeats as text, CSV or JSON."""

import json
from collections.abc import Iterator
from typing import Any

from profiler._base import plain_text
from profiler._cli import formats
from profiler._cli.terminal import complain
from profiler._repeats import repeats_text
from profiler._repeats.repeats_tables import statistics_table, timeline_table
from profiler._repeats.series import Series
from profiler._repeats.statistic import Statistic
from profiler._tables import as_csv, as_json, kinds
from profiler._tables.table import Column, Mapped


def _notes(series: Series) -> dict[str, str]:
    return {k: text for run in series.runs for k, text in (run.notes | run.reasons).items()}


def _timeline_as_text(series: Series, with_metrics: bool) -> Iterator[str]:
    table = timeline_table(series, with_metrics)
    keys = [heading.removesuffix(".mean") for heading in table.keys()[1::3]]
    units = [series.totals[key].unit if key in series.totals else None for key in keys]
    lines = [["time", "runs", *(cell for key in keys for cell in (plain_text.printable(key), ""))]]
    for time, *values in table.rows():
        most = max(values[2::3])
        lines.append([f"{time:.6f}", str(most)])
        for at, unit in enumerate(units):
            *figures, runs = values[3 * at : 3 * at + 3]
            mean, deviation = (repeats_text.amount(v, unit or "", unit is None) for v in figures)
            spread = f"+-{deviation}" if runs > 1 else ""
            lines[-1] += mean, f"{spread} (of {runs})" if 0 < runs < most else spread
    if len(table):
        yield from plain_text.align(lines, ">>" + "><" * len(keys))
        yield plain_text.wrap(
            "Each interval has the mean +- the deviation of the runs that had not ended before it."
        )


def _as_text(series: Series, with_metrics: bool) -> str:
    timeline = _timeline_as_text(series, with_metrics)
    return "\n".join([*timeline, "", repeats_text.describe_repeats(series), ""])


def _as_csv(series: Series, with_metrics: bool) -> str:
    if series.sample_period:
        return as_csv.text(timeline_table(series, with_metrics))
    metrics = series.metrics if with_metrics else {}
    table = statistics_table(series, {"elapsed": series.seconds, **series.totals, **metrics})
    notes = _notes(series) | {"elapsed": " ".join(repeats_text.shortfalls(series))}
    lows, highs = zip(*(interval or (None, None) for interval in table["interval"]), strict=True)
    # A cell has room for one value.
    flat = table.with_columns(
        {
            Column("low", kinds.VALUE): lows,
            Column("high", kinds.VALUE): highs,
            Column("outliers", kinds.TEXT): Mapped(kinds.LIST.show, table["outliers"]),
            Column("note", kinds.TEXT): Mapped(notes.get, table["event"]),
        }
    )
    keys = table.keys()
    at = keys.index("interval")
    return as_csv.text(flat.select(*keys[:at], "low", "high", *keys[at + 1 :], "note"))


def _by_name(series: Series, figures: dict[str, Statistic]) -> dict[str, dict[str, Any]]:
    records = as_json.records(statistics_table(series, figures))
    return {record.pop("event"): record for record in records}


def _as_json(series: Series, with_metrics: bool) -> str:
    notes, left_out = _notes(series), series.left_out
    events = _by_name(series, series.totals)
    document = {
        "command": series.example.command,
        "planned": series.planned,
        "complete": series.complete,
        **_by_name(series, {"seconds": series.seconds}),
        "events": {key: figures | {"note": notes.get(key)} for key, figures in events.items()},
        "metrics": _by_name(series, series.metrics),
        "runs": [
            {"run": series.numbers[i], "left_out": left_out.get(i), **formats.document(run)}
            for i, run in enumerate(series.runs)
        ],
    }
    text = json.dumps(document, indent=2)
    if not series.sample_period:
        return text + "\n"
    table = timeline_table(series, with_metrics)
    lines = ",\n".join(map(json.dumps, table.rows()))
    return f'{{"columns": {json.dumps(table.keys())}, "rows": [\n{lines}\n],{text[1:]}\n'


def write(series: Series, writer: formats.Format) -> None:
    """In the writer's format, to its output."""
    render = {formats.Text: _as_text, formats.Csv: _as_csv, formats.Json: _as_json}[type(writer)]
    writer.output.write_data(render(series, writer.with_metrics))
    # The rows have no place for these, and on their own stream they would spoil them.
    if render is _as_csv and writer.output.is_apart and series.sample_period:
        remarks = (text for run in series.used.values() for text in formats.remarks(run))
        for remark in [*repeats_text.shortfalls(series), *dict.fromkeys(remarks)]:
            complain(remark)
