"""Repeats in plain words and plain tables."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from profiler._base import plain_text
from profiler._counters import summary_text
from profiler._repeats.repeats import Repeats, has_succeeded
from profiler._repeats.statistic import Statistic

HEADINGS = ["mean", "deviation", "95% interval", "min", "max"]


def amount(value: float | None, unit: str, is_ratio: bool = False) -> str:
    if value is None:
        return "-"
    if unit in ("s", "ns"):
        seconds = value / 1e9 if unit == "ns" else value
        return "-" * (seconds < 0) + plain_text.duration(abs(seconds)) if seconds else "0"
    if is_ratio or unit:
        return plain_text.printable(f"{value:,.{0 if abs(value) >= 1e4 else 3}f} {unit}".rstrip())
    return f"{value:,.0f}" if abs(value) >= 1e3 else f"{value:.1f}".removesuffix(".0")


def named_runs(repeats: Repeats, indexes: Collection[int]) -> str:
    return (
        f"run{'s' * (len(indexes) != 1)} {plain_text.ranks(repeats._numbers[i] for i in indexes)}"
    )


def _by_ending(repeats: Repeats, indexes: Iterable[int]) -> str:
    groups: dict[str, list[int]] = {}
    for index in indexes:
        groups.setdefault(repeats._ending(index), []).append(index)
    return "; ".join(f"{named_runs(repeats, group)} ({how})" for how, group in groups.items())


def shortfalls(repeats: Repeats) -> Iterator[str]:
    """The runs that are missing, are left out or have failed."""
    if len(repeats.runs) < repeats.planned:
        yield f"Of {repeats.planned:,} planned runs, there are only {len(repeats.runs):,}."
    if left_out := repeats.left_out:
        yield f"Left out of the figures: {_by_ending(repeats, left_out)}."
    used = repeats._used
    # To end every run by a timeout is a way to measure, and no failure.
    if not all(has_succeeded(run) or (run.timed_out and run.complete) for run in used.values()):
        yield f"No run succeeded, so the figures are of {_by_ending(repeats, used)}."


def cells(repeats: Repeats, figure: Statistic, is_ratio: bool = False) -> list[str]:
    """Those under HEADINGS, and then the remarks."""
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
        "estimated" * (figure.status == "estimated"),
        f"in only {plain_text.plural(figure.runs, 'run')}" * (figure.runs < len(repeats._used)),
        f"outlying: {named_runs(repeats, outliers)}" * bool(outliers),
    ]
    return [mean, deviation, reach, least, most, "; ".join(filter(None, remarks))]


def _table(rows: list[list[str]]) -> plain_text.Grid:
    return plain_text.Grid([["", *row] for row in rows], "<<>>>>><")


def align(table: list[list[str]]) -> list[str]:
    """Each row is a name and its `cells`."""
    return _table(table).lines()


def _of_runs(repeats: Repeats) -> Iterator[str]:
    """Each caveat once, also if its numbers differ from run to run."""
    alike: dict[str, dict[str, int]] = {}
    for index, run in repeats._used.items():
        for text in (" ".join(lines.split()) for lines in summary_text.caveats(run)):
            alike.setdefault(re.sub(r"\d[\d.,]*", "", text), {}).setdefault(text, index)
    for texts in alike.values():
        (text, index), *others = texts.items()
        yield f"Run {repeats._numbers[index]}, like others: {text}" if others else text


def caveats(repeats: Repeats) -> Iterator[str]:
    yield from map(plain_text.wrap, shortfalls(repeats))
    yield from map(plain_text.wrap, _of_runs(repeats))
    yield from map(plain_text.wrap, repeats._unreadable)
    if missed := sum(run.missed for run in repeats._used.values()):
        yield f"{plain_text.plural(missed, 'tick')} missed in all runs together."


def repeat_blocks(repeats: Repeats) -> list[plain_text.Block]:
    title = (
        f"{summary_text.subject(repeats._example)}: {plain_text.plural(len(repeats._used), 'run')}"
    )
    if len(endings := {repeats._ending(index) for index in repeats._used}) == 1:
        title += f", {endings.pop()}"
    figures = [
        ("elapsed", repeats.seconds, False),
        *((key, figure, False) for key, figure in repeats.totals.items()),
        *((key, figure, True) for key, figure in repeats.metrics.items() if figure.runs),
    ]
    table = [
        [plain_text.printable(key), *cells(repeats, f, is_ratio)] for key, f, is_ratio in figures
    ]
    lines: list[plain_text.Block] = (
        ["", _table([["", *HEADINGS, ""], *table])] if repeats._used else []
    )
    notes = [*caveats(repeats)]
    if any(figure.outliers for _, figure, _ in figures):
        notes.append("Outlying runs count in all figures.")
    return [title, *lines, *[""] * bool(notes), *notes]


def describe_repeats(repeats: Repeats) -> str:
    return plain_text.as_text(repeat_blocks(repeats))
