"""A comparison in plain words and plain tables."""

from __future__ import annotations

from collections.abc import Iterator

from profiler._base import plain_text
from profiler._counters import summary_text
from profiler._repeats.comparison import Change, Comparison
from profiler._repeats.repeats import Repeats
from profiler._repeats.repeats_text import amount, named_runs
from profiler._repeats.statistic import Statistic

# For each table its kinds, and the figure that is shown whether or not it has changed.
_TABLES = {
    "": (("time", "event"), None),
    "region": (("region",), "seconds"),
    "function": (("function",), "seconds.exclusive"),
    "sampled function": (("sampled",), "own"),
}
_FIGURES = {"seconds": "time", "seconds.exclusive": "own time"}
_VERDICTS = {"only-a": "only in A", "only-b": "only in B"}
_CHANGED = "higher", "lower"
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
    return "~" * is_estimate + amount(side.mean, side.unit)


def _cells(change: Change) -> list[str]:
    means = _mean(change, change.a), _mean(change, change.b)
    verdict = _VERDICTS.get(change.verdict, change.verdict)
    return [*means, change_of(change), interval_of(change), verdict]


def _size(change: Change) -> float:
    difference = change.difference
    return abs(difference) if difference is not None else change.a.mean or change.b.mean or 0


def ranked(changes: list[Change], main: str) -> list[list[Change]]:
    """Each name's changes, with the main one first. Names that have changed come first."""
    by_name: dict[str, list[Change]] = {}
    for change in changes:
        group = by_name.setdefault(change.name, [])
        group.insert(0 if change.figure == main else len(group), change)
    return sorted(
        by_name.values(),
        key=lambda group: (
            not any(c.verdict in _CHANGED for c in group) and group[0].difference is not None,
            -_size(group[0]),
        ),
    )


def _table(
    heading: str, changes: list[Change], main: str | None, most: int | None
) -> list[plain_text.Block]:
    has_intervals = any(change._has_repeats for change in changes)
    table = [[heading, "", "A", "B", "change", "95% interval" * has_intervals, ""]]
    groups = ranked(changes, main) if main else [[change] for change in changes]
    hidden = groups[most:] if main and most else []
    for first, *others in groups[: len(groups) - len(hidden)]:
        # With nothing to judge them by, a region's counts are left to the reader.
        shown = (*_CHANGED, "unknown") if first.kind == "region" else _CHANGED
        for change in first, *(c for c in others if c.verdict in shown and c.difference):
            name = plain_text.short(change.name) * (change is first)
            figure = plain_text.printable(_FIGURES.get(change.figure, change.figure)) * bool(main)
            table.append([name, figure, *_cells(change)])
    lines: list[plain_text.Block] = [plain_text.Grid([["", *row] for row in table], "<<<>>>><")]
    if hidden:
        changed = sum(any(c.verdict in _CHANGED for c in group) for group in hidden)
        lonely = sum(group[0].difference is None for group in hidden)
        among = f", {changed:,} changed" * bool(changed)
        among += f", {lonely:,} on one side" * bool(lonely)
        lines.append(f"  and {len(hidden):,} more{among}; -n 0 shows all")
    return lines


def _title(label: str, side: Repeats) -> list[str]:
    runs, subject = plain_text.plural(len(side._used), "run"), summary_text.subject(side._example)
    return [label, plain_text.printable(side.path or ""), runs, subject]


def more_runs(comparison: Comparison) -> str:
    """The advice, for the sides that lack them."""
    sides = {"A": comparison.a, "B": comparison.b}
    fewest = min(len(side._used) for side in sides.values())
    if any(side.left_out for side in sides.values()):
        return "Record again, so that no run is left out."
    wanted = _ENOUGH_RUNS if fewest < _ENOUGH_RUNS else 3 * fewest
    lacking = {label: side for label, side in sides.items() if len(side._used) < wanted}
    who = "both" if len(lacking) > 1 else next(iter(lacking))
    if any(getattr(side._example, "_is_launch", False) for side in lacking.values()):
        return f"Record {who} by repeating the launcher: perfloom record -r {wanted} -- mpiexec ..."
    return f"Record {who} with -r {wanted}."


def _notes(comparison: Comparison) -> Iterator[str]:
    changes, sides = comparison.changes, (("A", comparison.a), ("B", comparison.b))
    advice = more_runs(comparison)
    if any(change._has_repeats for change in changes):
        found = sum(change.verdict in _CHANGED for change in changes)
        yield (
            f"{found or 'None'} of {plain_text.plural(len(changes), 'figure')} changed. Noise is "
            f"what chance, drift or a floor of {comparison.floor * 100:g}% can explain, over all "
            "rows together, so its interval may well exclude 0."
        )
        if min(len(side._used) for _, side in sides) < _FEW_RUNS:
            yield f"With so few runs, even large changes may look like noise. {advice}"
    else:
        sampled = " A sampled function is noise if the error of sampling alone explains it."
        sampled *= any(change.kind == "sampled" for change in changes)
        yield (
            "Without repeats on both sides, it is unknown how much one run differs from the next. "
            f"{advice} Calls are exact, for these runs.{sampled}"
        )
    if any("~" in _mean(c, c.a) + _mean(c, c.b) for c in changes):
        yield "~ marks an estimate, from a counter that had to take turns."
    for label, side in sides:
        if outliers := side.seconds.outliers:
            yield f"Outlying in elapsed time, but kept: {named_runs(side, outliers)} of {label}."
    yield from (f"Warning: {warning}" for warning in comparison.warnings)


def comparison_blocks(
    comparison: Comparison, most: int | None = plain_text.MOST_SHOWN
) -> list[plain_text.Block]:
    titles = plain_text.align([_title("A", comparison.a), _title("B", comparison.b)], "<<><")
    blocks: list[plain_text.Block] = [*titles]
    if comparison._is_per_rank:
        blocks.append("All figures but the elapsed time are means per rank.")
    for heading, (kinds, main) in _TABLES.items():
        if changes := [change for change in comparison.changes if change.kind in kinds]:
            blocks += "", *_table(heading, changes, main, most)
    return [*blocks, "", *map(plain_text.wrap, _notes(comparison))]
