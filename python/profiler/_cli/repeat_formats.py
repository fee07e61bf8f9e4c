"""Repeats as text, CSV or JSON."""

import json
from collections.abc import Iterator
from typing import Any

from profiler._base import plain_text
from profiler._cli import formats
from profiler._cli.terminal import complain
from profiler._repeats import repeats_text
from profiler._repeats.repeats import Repeats
from profiler._repeats.statistic import Statistic
from profiler._tables.as_csv import csv_lines

_PARTS = "mean", "deviation", "runs"


def _figures(repeats: Repeats, figure: Statistic) -> dict[str, Any]:
    """The names are those of a Statistic, but outliers are given by the runs' numbers."""
    return {
        "mean": figure.mean,
        "deviation": figure.deviation,
        "interval": figure.interval,
        "median": figure.median,
        "minimum": figure.minimum,
        "maximum": figure.maximum,
        "unit": figure.unit,
        "status": figure.status,
        "runs": figure.runs,
        "outliers": [repeats._numbers[index] for index in figure.outliers],
    }


def _cells(repeats: Repeats, figure: Statistic) -> dict[str, Any]:
    """The same with one value for each."""
    cells = _figures(repeats, figure)
    low, high = cells.pop("interval") or (None, None)
    cells["outliers"] = " ".join(map(str, cells["outliers"]))
    return {"mean": None, "deviation": None, "low": low, "high": high} | cells


def _notes(repeats: Repeats) -> dict[str, str]:
    return {k: text for run in repeats.runs for k, text in (run.notes | run.reasons).items()}


def _timeline(repeats: Repeats, with_metrics: bool) -> tuple[list[str], list[list[Any]]]:
    """Headings and rows: the time, and the _PARTS of each figure."""
    curves = {k: c for k, c in repeats.timeline.items() if with_metrics or k in repeats.totals}
    times: list[float] = next((curve.times.round(9).tolist() for curve in curves.values()), [])
    columns = [getattr(curve, part).tolist() for curve in curves.values() for part in _PARTS]
    headings = ["time", *(f"{key}.{part}" for key in curves for part in _PARTS)]
    rows = zip(times, *columns, strict=True)
    return headings, [[value if value == value else None for value in row] for row in rows]


def _timeline_as_text(repeats: Repeats, with_metrics: bool) -> Iterator[str]:
    headings, rows = _timeline(repeats, with_metrics)
    keys = [heading.removesuffix(".mean") for heading in headings[1::3]]
    units = [repeats.totals[key].unit if key in repeats.totals else None for key in keys]
    table = [["time", "runs", *(cell for key in keys for cell in (plain_text.printable(key), ""))]]
    for time, *values in rows:
        most = max(values[2::3])
        table.append([f"{time:.6f}", str(most)])
        for at, unit in enumerate(units):
            *figures, runs = values[3 * at : 3 * at + 3]
            mean, deviation = (repeats_text.amount(v, unit or "", unit is None) for v in figures)
            spread = f"+-{deviation}" * (runs > 1) + f" (of {runs})" * (0 < runs < most)
            table[-1] += [mean, spread]
    if rows:
        yield from plain_text.align(table, ">>" + "><" * len(keys))
        yield plain_text.wrap(
            "Each interval has the mean +- the deviation of the runs that had not ended before it."
        )


def _as_text(repeats: Repeats, with_metrics: bool) -> str:
    timeline = _timeline_as_text(repeats, with_metrics)
    return "\n".join([*timeline, "", repeats_text.describe_repeats(repeats), ""])


def _as_csv(repeats: Repeats, with_metrics: bool) -> str:
    if repeats.sample_period:
        headings, rows = _timeline(repeats, with_metrics)
        return csv_lines([headings, *rows])
    figures = {"elapsed": repeats.seconds, **repeats.totals}
    figures |= repeats.metrics if with_metrics else {}
    notes, shortfalls = _notes(repeats), " ".join(repeats_text.shortfalls(repeats))
    notes["elapsed"] = shortfalls
    lines: list[list[object]] = [["event", *_cells(repeats, repeats.seconds), "note"]]
    for key, figure in figures.items():
        lines.append([key, *_cells(repeats, figure).values(), notes.get(key)])
    return csv_lines(lines)


def _as_json(repeats: Repeats, with_metrics: bool) -> str:
    notes, left_out = _notes(repeats), repeats.left_out
    document = {
        "command": repeats._example.command,
        "planned": repeats.planned,
        "complete": repeats.complete,
        "seconds": _figures(repeats, repeats.seconds),
        "events": {
            key: _figures(repeats, figure) | {"note": notes.get(key)}
            for key, figure in repeats.totals.items()
        },
        "metrics": {key: _figures(repeats, figure) for key, figure in repeats.metrics.items()},
        "runs": [
            {"run": repeats._numbers[i], "left_out": left_out.get(i), **formats.document(run)}
            for i, run in enumerate(repeats.runs)
        ],
    }
    text = json.dumps(document, indent=2)
    if not repeats.sample_period:
        return text + "\n"
    headings, rows = _timeline(repeats, with_metrics)
    lines = ",\n".join(map(json.dumps, rows))
    return f'{{"columns": {json.dumps(headings)}, "rows": [\n{lines}\n],{text[1:]}\n'


def write(repeats: Repeats, writer: formats.Format) -> None:
    """In the writer's format, to its output."""
    render = {formats.Text: _as_text, formats.Csv: _as_csv, formats.Json: _as_json}[type(writer)]
    writer.output.write_data(render(repeats, writer.with_metrics))
    # The rows have no place for these, and on their own stream they would spoil them.
    if render is _as_csv and writer.output.is_apart and repeats.sample_period:
        remarks = (text for run in repeats._used.values() for text in formats.remarks(run))
        for remark in [*repeats_text.shortfalls(repeats), *dict.fromkeys(remarks)]:
            complain(remark)
