"""Results as HTML for notebooks, from the same lines and tables as their text.

It sets no colours, so that it follows the notebook's theme.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable

from profiler._base.plain_text import Block, Grid, plural

_MOST_ROWS = 100
_MOST_COLUMNS = 24
_MOST_LINES = 40
_LONGEST_CELL = 160
_LONGEST_LINE = 1000
_SIDES = {"<": "left", ">": "right"}


def _escaped(text: str, longest: int) -> str:
    """MathJax sees through entities, but finds no formula across elements."""
    text = text if len(text) <= longest else f"{text[: longest - 3]}..."
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _row(row: list[str] | str, sides: str, tag: str) -> str:
    if isinstance(row, str):
        cell = f'<td colspan="{len(sides)}" style="text-align:left">'
        return f"<tr>{cell}{_escaped(row, _LONGEST_CELL)}</td></tr>"
    cells = (
        f'<{tag} style="text-align:{_SIDES[side]};white-space:pre">'
        f"{_escaped(cell, _LONGEST_CELL)}</{tag}>"
        for cell, side in zip(_narrowed(row, "..."), sides, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _narrowed(cells: Iterable[str], gap: str) -> list[str]:
    """The last column stays, as it may hold the names."""
    row = list(cells)
    return row if len(row) <= _MOST_COLUMNS else [*row[: _MOST_COLUMNS - 2], gap, row[-1]]


def _table(table: Grid, is_apart: bool) -> str:
    heading, *rows = table.rows
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [f"... and {plural(len(rows) - _MOST_ROWS, 'more row')}"]
    sides = "".join(_narrowed(table.sides, ">"))
    margin = "1.2em" if is_apart else "0.5em"
    body = "".join(_row(row, sides, "td") for row in rows)
    return (
        f'<div style="overflow-x:auto"><table style="margin:{margin} 0 0.5em;table-layout:auto;'
        f'font-variant-numeric:tabular-nums"><thead>{_row(heading, sides, "th")}</thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _line(text: str, is_apart: bool) -> str:
    margin = "1em" if is_apart else "0.2em"
    return f'<p style="margin:{margin} 0 0">{_escaped(text, _LONGEST_LINE)}</p>'


def as_html(blocks: Iterable[Block]) -> str:
    """An empty line ends a section. Each section has its own allowance of lines."""
    parts: list[str] = []
    lines, is_apart = 0, False
    for block in [*blocks, ""]:
        if isinstance(block, Grid):
            parts.append(_table(block, is_apart))
        elif block:
            lines += 1
            if lines <= _MOST_LINES:
                parts.append(_line(block, is_apart))
        else:
            if lines > _MOST_LINES:
                more = plural(lines - _MOST_LINES, "more note")
                parts.append(_line(f"... and {more}, which print() shows", False))
            lines = 0
        is_apart = not block
    return f'<div class="perfloom tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
