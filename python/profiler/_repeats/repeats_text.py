"""Repeats in plain words and plain tables."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from profiler._base import plain_text
from profiler._counters import summary_text
from profiler._repeats.series import Series, has_succeeded
from profiler._repeats.statistic import Statistic
from profiler._tables import as_text, kinds
from profiler._tables.table import Column, Table

_FIGURES = [
    *(Column(key, kinds.FORMATTED) for key in ("mean", "deviation", "95% interval", "min", "max")),
    Column("remarks", kinds.TEXT, title=""),
]


def amount(value: float | None, unit: str, is_ratio: bool = False) -> str:
    if value is None:
        return "-"
    if unit in ("s", "ns"):
        seconds = value / 1e9 if unit == "ns" else value
        sign = "-" if seconds < 0 else ""
        return sign + plain_text.duration(abs(seconds)) if seconds else "0"
    if is_ratio or unit:
        return plain_text.printable(f"{value:,.{0 if abs(value) >= 1e4 else 3}f} {unit}".rstrip())
    return f"{value:,.0f}" if abs(value) >= 1e3 else f"{value:.1f}".removesuffix(".0")


def named_runs(series: Series, indexes: Collection[int]) -> str:
    noun = "run" if len(indexes) == 1 else "runs"
    return f"{noun} {plain_text.ranks(series.numbers[i] for i in indexes)}"


def _by_ending(series: Series, indexes: Iterable[int]) -> str:
    groups: dict[str, list[int]] = {}
    for index in indexes:
        groups.setdefault(series.ending(index), []).append(index)
    return "; ".join(f"{named_runs(series, group)} ({how})" for how, group in groups.items())


def shortfalls(series: Series) -> Iterator[str]:
    """The runs that are missing, are left out or have failed."""
    if len(series.runs) < series.planned:
        yield f"Of {series.planned:,} planned runs, there are only {len(series.runs):,}."
    if left_out := series.left_out:
        yield f"Left out of the figures: {_by_ending(series, left_out)}."
    used = series.used
    # To end every run by a timeout is a way to measure, and no failure.
    if not all(has_succeeded(run) or (run.timed_out and run.complete) for run in used.values()):
        yield f"No run succeeded, so the figures are of {_by_ending(series, used)}."


def cells(series: Series, figure: Statistic, is_ratio: bool = False) -> list[str]:
    """One for each of _FIGURES."""
    if figure.mean is None:
        return [figure.status, "", "", "", "", ""]
    mean, deviation, least, most = (
        amount(value, figure.unit, is_ratio)
        for value in (figure.mean, figure.deviation, figure.minimum, figure.maximum)
    )
    interval, outliers = figure.interval, figure.outliers
    reach = (
        f"+-{(interval[1] - figure.mean) / figure.mean:.1%}" if interval and figure.mean else "-"
    )
    remarks = [
        "estimated" if figure.status == "estimated" else "",
        f"in only {plain_text.plural(figure.runs, 'run')}"
        if figure.runs < len(series.used)
        else "",
        f"outlying: {named_runs(series, outliers)}" if outliers else "",
    ]
    return [mean, deviation, reach, least, most, "; ".join(filter(None, remarks))]


def grid(name: Column, rows: Iterable[list[str]]) -> plain_text.Grid:
    """Each row is a name and its `cells`."""
    return as_text.grid(Table.of_rows([name, *_FIGURES], rows), is_indented=True)


def _of_runs(series: Series) -> Iterator[str]:
    """Each caveat once, also if its numbers differ from run to run."""
    alike: dict[str, dict[str, int]] = {}
    for index, run in series.used.items():
        for text in (" ".join(lines.split()) for lines in summary_text.caveats(run)):
            alike.setdefault(re.sub(r"\d[\d.,]*", "", text), {}).setdefault(text, index)
    for texts in alike.values():
        (text, index), *others = texts.items()
        yield f"Run {series.numbers[index]}, like others: {text}" if others else text


def caveats(series: Series) -> Iterator[str]:
    yield from map(plain_text.wrap, shortfalls(series))
    yield from map(plain_text.wrap, _of_runs(series))
    yield from map(plain_text.wrap, series.unreadable)
    if missed := sum(run.missed for run in series.used.values()):
        yield f"{plain_text.plural(missed, 'tick')} missed in all runs together."


def repeat_blocks(series: Series) -> list[plain_text.Block]:
    title = f"{summary_text.subject(series.example)}: {plain_text.plural(len(series.used), 'run')}"
    if len(endings := {series.ending(index) for index in series.used}) == 1:
        title += f", {endings.pop()}"
    figures = [
        ("elapsed", series.seconds, False),
        *((key, figure, False) for key, figure in series.totals.items()),
        *((key, figure, True) for key, figure in series.metrics.items() if figure.runs),
    ]
    blocks: list[plain_text.Block] = [title]
    if series.used:
        rows = ([key, *cells(series, figure, is_ratio)] for key, figure, is_ratio in figures)
        blocks += "", grid(Column("", kinds.TEXT), rows)
    notes = [*caveats(series)]
    if any(figure.outliers for _, figure, _ in figures):
        notes.append("Outlying runs count in all figures.")
    return [*blocks, "", *notes] if notes else blocks


def describe_repeats(series: Series) -> str:
    return plain_text.as_text(repeat_blocks(series))
