"""Results in plain words and plain tables."""

import csv
import os
import shlex
import shutil
import signal
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import SimpleNamespace

from profiler import _native
from profiler._counts import by_text
from profiler._summary import Summary

#: Of the functions or ranks in a table, unless the user asks for more.
MOST_SHOWN = 25

_LONGEST_NAME = 60
_SIGNALS = {member.value: member.name for member in signal.Signals}


def printable(text: str) -> str:
    """Keeps the escape codes and stray bytes in a user's text from reaching the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def inert(text: str) -> str:
    """A spreadsheet would take a cell that starts with one of these for a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else text


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    lines: list[str] = []
    # The writer quotes a cell for the characters of its terminator, and a reader splits at both.
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join([line[:-2] + "\n" for line in lines])


def short(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..."


def listed(texts: Sequence[str], most: int = 5) -> str:
    more = len(texts) - most
    return ", ".join(texts[:most]) + f" and {more:,} more" * (more > 0)


def place(path: str | None, line: int | None = None) -> str:
    """Such as "app.c:10". It is not yet printable."""
    return os.path.basename(path or "") + f":{line}" * bool(path and line)


def heading(key: str, unit: str) -> str:
    return printable(f"{key} ({unit})" if unit else key)


def number(value: float | None) -> str:
    if value is None:
        return "None"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.3f}".rstrip("0").rstrip(".") + " s"
    return f"{seconds * 1e3:.4g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.4g} us"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ranks(numbers: Iterable[int], most: int = 8) -> str:
    """Such as "0-3, 7". Beyond `most` such runs, it only says how many more ranks there are."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    shown = ", ".join(
        f"{first}-{last}" if last > first else f"{first}" for first, last in runs[:most]
    )
    more = sum(last - first + 1 for first, last in runs[most:])
    return f"{shown} and {more:,} more" if more else shown


def named_ranks(numbers: Collection[int]) -> str:
    return f"rank{'s' * (len(numbers) != 1)} {ranks(numbers)}"


def command_line(command: list[str]) -> str:
    return short(shlex.join(command))


def subject(summary: Summary) -> str:
    run = summary._facts().run
    if run["pid"]:
        return f"process {run['pid']} ({command_line(run['pid_argv'])})"
    if run["cgroup"]:
        return f"cgroup {printable(run['cgroup'])}"
    return "the whole machine" if run["system_wide"] else command_line(run["argv"]) or "nothing"


def ending(summary: Summary) -> str:
    code, end = summary.returncode, summary._facts().end
    if end is None:
        return "incomplete"
    if code is None:
        return "it exited" if end["ending"] == _native.ENDED_BY_EXIT else "detached"
    how = (
        f"exit status {code}"
        if code >= 0
        else f"killed by {_SIGNALS.get(-code, f'signal {-code}')}"
    )
    return f"timed out, {how}" if summary.timed_out else how


def ticks(summary: Summary) -> str:
    if every := summary.every:
        step = f"{every[1]:,} {printable(every[0])}"
    elif period := summary.sample_period:
        step = duration(period)
    else:
        return ""
    lost = f", {plural(summary.lost, 'sample')} lost" if summary.lost else ""
    throttled = ", throttled" if summary.throttled else ""
    return f", every {step}, {plural(summary.missed, 'tick')} missed{lost}{throttled}"


def times(summary: Summary) -> str:
    """The kernel tells the CPU time only of a program that we started."""
    run, end = summary._facts().run, summary._facts().end
    text = f"{duration(summary.seconds)} elapsed"
    if end and not (run["pid"] or run["cgroup"] or run["system_wide"]):
        text += f", {duration(end['user_ns'] / 1e9)} user"
        text += f", {duration(end['system_ns'] / 1e9)} system"
    return text + ticks(summary)


def wrap(text: str, indent: str = "", hang: str = "  ") -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return textwrap.fill(
        printable(text),
        max(width, 40),
        initial_indent=indent,
        subsequent_indent=indent + hang,
        break_long_words=False,
        break_on_hyphens=False,
    )


def estimates(summary: Summary) -> dict[str, str]:
    coverage = summary.coverage
    return {
        key: f"estimated, counted {coverage[key]:.1%} of the time"
        for key, status in summary.status.items()
        if status == "estimated"
    }


def metrics(summary: Summary) -> dict[int, str]:
    """Each metric that has a value, in words, under the index of the column that it is about."""
    values = summary.metrics
    return {
        metric.inputs[0]: metric.describe(values[key])
        for key, metric in summary._metrics().items()
        if values[key] is not None
    }


def caveats(summary: Summary) -> Iterator[str]:
    """Why values are missing, and what the others leave out."""
    status = summary.status
    reasons = {key: f"{status[key]}: {reason}" for key, reason in summary.reasons.items()}
    for texts in (reasons, summary.notes):
        for names, text in by_text(texts):
            yield wrap(f"{names}: {text}")
    facts = summary._facts()
    if facts.progress["starts_late"]:
        yield wrap(
            "The earliest rows are not here. The totals still count from the start, but missed "
            "ticks do not."
        )
    if facts.has_stacks:
        from profiler._stack_caveats import stack_caveats

        yield from map(wrap, stack_caveats(facts))
    yield from map(wrap, facts.problems)


def _cells(text: str) -> int:
    """How wide a terminal shows it."""
    if text.isascii():
        return len(text)
    from unicodedata import category, east_asian_width

    return sum(1 + (east_asian_width(c) in "WF") for c in text if category(c) not in ("Mn", "Me"))


def _padded(column: Sequence[str], side: str) -> list[str]:
    sizes = {text: _cells(text) for text in set(column)}
    width, pad = max(sizes.values()), str.ljust if side == "<" else str.rjust
    padded = {text: pad(text, width + len(text) - size) for text, size in sizes.items()}
    return [padded[text] for text in column]


def align(rows: list[list[str]], sides: str) -> list[str]:
    """Pads the cells of each column. `sides` has < or > for each."""
    columns = (
        _padded(column, side) for column, side in zip(zip(*rows, strict=True), sides, strict=True)
    )
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)] if rows else []


class Table:
    """The first row has the headings. One that is a string spans all columns."""

    def __init__(self, rows: Sequence[list[str] | str], sides: str) -> None:
        self.rows, self.sides = rows, sides

    def lines(self) -> list[str]:
        aligned = iter(align([row for row in self.rows if not isinstance(row, str)], self.sides))
        return [row if isinstance(row, str) else next(aligned) for row in self.rows]


#: Results are described in these, for both `as_text` and a notebook's HTML.
Block = Table | str


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(b if isinstance(b, str) else "\n".join(b.lines()) for b in blocks)
