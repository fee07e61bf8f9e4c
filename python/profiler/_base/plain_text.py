"""Names, numbers and tables as plain text."""

import os
import shlex
import shutil
import textwrap
from collections.abc import Collection, Iterable, Sequence

from profiler._base.absent_ranks import Absent
from profiler._base.printable import printable as printable

#: Of the functions or ranks in a table, unless the user asks for more.
MOST_SHOWN = 25

_LONGEST_NAME = 60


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
    spans = numbers.ranges if isinstance(numbers, Absent) else None
    runs = [[span[0], span[-1]] for span in spans or ()]
    for number in sorted(numbers) if spans is None else ():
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


class Grid:
    """Cells of text. The first row has the headings. One that is a string spans all columns."""

    def __init__(self, rows: Sequence[list[str] | str], sides: str) -> None:
        self.rows, self.sides = list(rows), sides

    def lines(self) -> list[str]:
        aligned = iter(align([row for row in self.rows if not isinstance(row, str)], self.sides))
        return [row if isinstance(row, str) else next(aligned) for row in self.rows]


#: Results are described in these, for both `as_text` and a notebook's HTML.
Block = Grid | str


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(b if isinstance(b, str) else "\n".join(b.lines()) for b in blocks)
