"""A comparison in plain words and plain tables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy
from numpy.typing import NDArray

from profiler._base import plain_text
from profiler._counters import summary_text
from profiler._recordings.recording import Recording, state_of
from profiler._repeats.changes import Change, Changes, Verdict
from profiler._repeats.figures import ESTIMATED
from profiler._repeats.repeats_text import amount, named_runs
from profiler._repeats.series import Series
from profiler._repeats.statistic import Statistic
from profiler._tables import as_text, kinds
from profiler._tables.table import Column, Table

# For each kind of name its heading, and the figure that is shown whether or not it has changed.
_TABLES = {
    "region": ("region", "seconds"),
    "function": ("function", "seconds.exclusive"),
    "sampled": ("sampled function", "own"),
}
_FIGURES = {"seconds": "time", "seconds.exclusive": "own time"}
_VERDICTS = {"only-a": "only in A", "only-b": "only in B"}
_CHANGED: tuple[Verdict, ...] = "higher", "lower"
_FEW_RUNS = 5
_ENOUGH_RUNS = 10


def change_of(change: Change) -> str:
    if change.relative is not None:
        return f"{change.relative:+,.1%}"
    return "new" if change.difference else ""


def interval_of(change: Change) -> str:
    if (interval := change.interval) is None or change.verdict == "same":
        return ""
    if base := change.a.mean:
        return " to ".join(f"{end / base:+,.1%}" for end in interval)
    return " to ".join(amount(end, change.a.unit) for end in interval)


def _mean(change: Change, side: Statistic) -> str:
    is_estimate = side.status == "estimated" and change.kind != "sampled"
    mean = amount(side.mean, side.unit)
    return f"~{mean}" if is_estimate else mean


def _cells(change: Change) -> list[str]:
    means = _mean(change, change.a), _mean(change, change.b)
    verdict = _VERDICTS.get(change.verdict, change.verdict)
    return [*means, change_of(change), interval_of(change), verdict]


def _grid(heading: str, lines: list[list[str]], has_intervals: bool) -> plain_text.Grid:
    """Each line is a name, a figure and their `_cells`."""
    columns = [
        Column("name", kinds.NAME, title=heading),
        Column("figure", kinds.TEXT, title=""),
        *(Column(key, kinds.FORMATTED) for key in ("A", "B", "change")),
        Column("interval", kinds.FORMATTED, title="95% interval" if has_intervals else ""),
        Column("verdict", kinds.TEXT, title=""),
    ]
    return as_text.grid(Table.of_rows(columns, lines), is_indented=True)


def _of_whole_runs(changes: Changes) -> list[plain_text.Block]:
    rows = changes.where(changes.keys.has_kind("time", "event"))
    lines = [[change.name, "", *_cells(change)] for change in map(changes.__getitem__, rows)]
    return ["", _grid("", lines, changes.has_repeats[rows].any())] if lines else []


def _main_rows(changes: Changes, rows: NDArray[Any], main: str) -> NDArray[Any]:
    """For each name its row with that figure, or else its first. They keep their order."""
    keys = changes.keys
    main_first = numpy.argsort(~keys.has_figure(main)[rows], kind="stable")
    firsts = numpy.unique(keys.name[rows[main_first]], return_index=True)[1]
    return numpy.take(rows, numpy.sort(main_first[firsts]))


def _of_names(changes: Changes, kind: str, most: int | None) -> list[plain_text.Block]:
    """Names that have changed, or are on one side only, come first."""
    heading, main = _TABLES[kind]
    keys = changes.keys
    is_of_kind = keys.has_kind(kind)
    if not len(rows := changes.where(is_of_kind)):
        return []
    mains = _main_rows(changes, rows, main)
    changed = changes.where(is_of_kind & changes.has_verdict(*_CHANGED))
    has_changed = numpy.isin(keys.name[mains], keys.name[changed])
    a, b = changes.mean_a[mains], changes.mean_b[mains]
    is_one_sided = numpy.isnan(a + b)
    size = numpy.where(is_one_sided, numpy.fmax(a, b), abs(b - a))
    order = numpy.lexsort((-size, ~(has_changed | is_one_sided)))
    shown = mains[order[:most]]

    # With nothing to judge them by, a region's counts are left to the reader.
    is_news = (
        changes.has_verdict(*_CHANGED, "unknown")
        if kind == "region"
        else changes.has_verdict(*_CHANGED)
    )
    others: dict[int, list[int]] = {}
    for row in changes.where(is_of_kind & is_news & numpy.isin(keys.name, keys.name[shown])):
        others.setdefault(keys.name.item(row), []).append(row)
    lines = []
    for first in shown:
        for row in first, *(row for row in others.get(keys.name.item(first), ()) if row != first):
            change = changes[row]
            if row == first or change.difference:
                figure = _FIGURES.get(change.figure, change.figure)
                lines.append([change.name if row == first else "", figure, *_cells(change)])

    blocks: list[plain_text.Block] = ["", _grid(heading, lines, changes.has_repeats[rows].any())]
    if len(hidden := order[len(shown) :]):
        counts = {"changed": has_changed[hidden].sum(), "on one side": is_one_sided[hidden].sum()}
        among = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        blocks.append(f"  and {len(hidden):,} more{among}; -n 0 shows all")
    return blocks


def _title(label: str, side: Series) -> list[str]:
    runs, subject = plain_text.plural(len(side.used), "run"), summary_text.subject(side.example)
    return [label, plain_text.printable(side.path or ""), runs, subject]


def more_runs(changes: Changes) -> str:
    """The advice, for the sides that lack them."""
    sides = changes.sides
    fewest = min(len(side.used) for side in sides.values())
    if any(side.left_out for side in sides.values()):
        return "Record again, so that no run is left out."
    wanted = _ENOUGH_RUNS if fewest < _ENOUGH_RUNS else 3 * fewest
    lacking = {label: side for label, side in sides.items() if len(side.used) < wanted}
    who = "both" if len(lacking) > 1 else next(iter(lacking))
    examples = (side.example for side in lacking.values())
    if any(isinstance(run, Recording) and state_of(run).is_launch for run in examples):
        return f"Record {who} by repeating the launcher: perfloom record -r {wanted} -- mpiexec ..."
    return f"Record {who} with -r {wanted}."


def _notes(changes: Changes) -> Iterator[str]:
    sides, advice = changes.sides.items(), more_runs(changes)
    is_sampled = changes.keys.has_kind("sampled")
    if len(changes.where(changes.has_repeats)):
        found = len(changes.where(changes.has_verdict(*_CHANGED)))
        yield (
            f"{found or 'None'} of {plain_text.plural(len(changes.rows), 'figure')} changed. "
            f"Noise is what chance, drift or a floor of {changes.floor * 100:g}% can explain, "
            "over all rows together, so its interval may well exclude 0."
        )
        if min(len(side.used) for _, side in sides) < _FEW_RUNS:
            yield f"With so few runs, even large changes may look like noise. {advice}"
    else:
        sampled = ""
        if len(changes.where(is_sampled)):
            sampled = " A sampled function is noise if the error of sampling alone explains it."
        yield (
            "Without repeats on both sides, it is unknown how much one run differs from the next. "
            f"{advice} Calls are exact, for these runs.{sampled}"
        )
    is_estimate = (changes.a.status == ESTIMATED) | (changes.b.status == ESTIMATED)
    if len(changes.where(is_estimate & ~is_sampled)):
        yield "~ marks an estimate, from a counter that had to take turns."
    for label, side in sides:
        if outliers := side.seconds.outliers:
            yield f"Outlying in elapsed time, but kept: {named_runs(side, outliers)} of {label}."
    yield from (f"Warning: {warning}" for warning in changes.warnings)


def comparison_blocks(
    changes: Changes, most: int | None = plain_text.MOST_SHOWN
) -> list[plain_text.Block]:
    titles = [_title(label, side) for label, side in changes.sides.items()]
    blocks: list[plain_text.Block] = [*plain_text.align(titles, "<<><")]
    if changes.is_per_rank:
        blocks.append("All figures but the elapsed time are means per rank.")
    blocks += _of_whole_runs(changes)
    for kind in _TABLES:
        blocks += _of_names(changes, kind, most)
    return [*blocks, "", *map(plain_text.wrap, _notes(changes))]
