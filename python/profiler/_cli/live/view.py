"""Lays a moment out on a screen of any size. Users' text is only ever plain Text, never markup."""

import io
import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from profiler._base import plain_text
from profiler._cli.live.figures import amount
from profiler._cli.live.history import Moment
from profiler._counters import summary_text
from profiler._counters.counts import metrics_of
from profiler._counters.sparklines import sparkline

_GUTTER = "  "
_FIGURE_WIDTH = 12
_SHORTEST_NAME = 16
_SHORTEST_SPARKLINE = 8
_MOST_OUTPUT_LINES = 10


@dataclass
class State:
    """What the view shows apart from the measurement."""

    title: str
    #: What the key q does, in words.
    on_quit: str
    is_paused: bool = False
    is_quitting: bool = False
    output: Sequence[str] = ()
    #: The table's lines, how many of them fit, and how many are out at the top. Drawing sets them.
    lines: int = 0
    page: int = 1
    scrolled: int = 0

    def scroll(self, lines: int) -> None:
        self.scrolled = max(min(self.scrolled + lines, self.lines - self.page), 0)


class _Row(NamedTuple):
    name: str
    now: str
    total: str
    counted: str = ""
    rates: Sequence[float | None] = ()
    colour: str = ""
    is_doubtful: bool = False


def _event_rows(moment: Moment) -> list[_Row]:
    status, units, coverage = moment.status, moment.units, moment.coverage
    rows = []
    for (key, total), rates in zip(moment.totals.items(), moment.rates, strict=True):
        if total is None:
            word = status[key] if moment.seconds or status[key] == "unsupported" else "-"
            rows.append(_Row(key, "-", word, is_doubtful=word != "-"))
            continue
        is_exact = status[key] == "exact"
        now = f"{amount(rates[-1], units[key])}/s" if rates and rates[-1] is not None else "-"
        counted = "100%" if is_exact else f"{min(coverage[key], 0.999):.1%}"
        whole = "~" * (not is_exact) + amount(total, units[key])
        rows.append(_Row(key, now, whole, counted, rates, "cyan", not is_exact))
    return rows


def _metric_rows(moment: Moment, steps: int) -> list[_Row]:
    overall, rows = moment.metrics, []
    recent = list(zip(*(line[-steps:] for line in moment.rates), strict=True))
    for key, metric in metrics_of(moment).items():
        values = [metric.of(rates, 1) for rates in recent]
        now, total = (
            "-" if value is None else metric.describe(value).split()[0]
            for value in (values[-1] if values else None, overall[key])
        )
        # While the target sleeps a ratio has no value either, but nothing is missing.
        line = [
            None if any(rates[column] is None for column in metric.inputs) else value or 0
            for value, rates in zip(values, recent, strict=True)
        ]
        rows.append(_Row(key, now, total, rates=line * (total != "-"), colour="green"))
    return rows


class View:
    def __init__(self, is_unicode: bool) -> None:
        self._is_unicode = is_unicode
        self._console = Console(
            file=io.StringIO(),
            force_terminal=True,
            force_jupyter=False,
            color_system=None if os.environ.get("NO_COLOR") else "standard",
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
        )

    def _safe(self, text: str) -> str:
        text = plain_text.printable(text)
        return text if self._is_unicode else text.encode("ascii", "backslashreplace").decode()

    def _cut(self, text: Text, width: int) -> Text:
        if text.cell_len > width:
            text.truncate(max(width - 1, 0), overflow="crop")
            text.append("…" if self._is_unicode else ">")
        return text

    def _table(self, moment: Moment, width: int) -> tuple[Text, list[Text]]:
        """Its heading and its lines. As room runs out, columns go from the right."""
        events, metrics = _event_rows(moment), _metric_rows(moment, width)
        rows = [_Row("event", "rate", "total", "counted"), *events]
        if metrics:
            rows += [_Row("", "", ""), _Row("metric", "now", "overall"), *metrics]
        figures = [row.now for row in rows], [row.total for row in rows]
        sizes = [max(_FIGURE_WIDTH, *map(len, column)) for column in figures]
        sizes.append(len("counted"))
        longest = max(cell_len(self._safe(row.name)) for row in rows)
        while sizes[1:] and min(longest, _SHORTEST_NAME) + sum(sizes) + 2 * len(sizes) > width:
            sizes.pop()
        room = width - sum(sizes) - 2 * len(sizes)
        name_width = max(min(longest, room, max(room // 2, _SHORTEST_NAME)), 4)
        steps = room - name_width - len(_GUTTER)

        lines = []
        for row in rows:
            is_heading = row.now in ("rate", "now")
            line = self._cut(Text(self._safe(row.name)), name_width)
            line.pad_right(name_width - line.cell_len)
            doubt = "yellow" * row.is_doubtful
            cells = (row.now, "bold"), (row.total, doubt), (row.counted, doubt or "dim")
            for (cell, style), size in zip(cells, sizes, strict=False):
                line.append(_GUTTER + self._safe(cell).rjust(size), "" if is_heading else style)
            if steps >= _SHORTEST_SPARKLINE:
                line.append(_GUTTER)
                line.append(sparkline(row.rates[-steps:], self._is_unicode), row.colour)
                span = f"last {plain_text.duration(steps * moment.step)}"
                line.append(span * (row is rows[0] and len(span) <= steps))
            if is_heading:
                line.stylize("dim")
            lines.append(line)
        return lines[0], lines[1:]

    def _notes(self, moment: Moment, width: int) -> list[Text]:
        notes = [" ".join(note.split()) for note in summary_text.caveats(moment)]
        if not moment.seconds:
            notes = [note for note in notes if ": not-counted: " not in note]
        if not any(moment.rates):
            has_rows = moment.sample_period or moment.every
            notes.append(
                "Waiting for a row." if has_rows else "This job has no rows until its end."
            )
        if any(None in line[-width:] and any(line[-width:]) for line in moment.rates):
            notes.append("? marks a time in which the event was not counted.")
        return [
            Text(line, "yellow")
            for note in notes
            for line in textwrap.wrap(self._safe(note), max(width, 10), subsequent_indent="  ")
        ]

    def _title(self, moment: Moment, state: State, width: int) -> Text:
        minutes, seconds = divmod(int(moment.seconds), 60)
        clock = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        facts = clock + summary_text.ticks(moment)
        if len(facts) + 14 > width:
            facts = clock + f", {moment.missed:,} missed" * bool(moment.missed)
        line = Text()
        line.append(self._safe(state.title), "bold")
        self._cut(line, max(width - len(facts) - 2, 4))
        line.pad_right(max(width - line.cell_len - len(facts), 1))
        line.append(self._safe(facts), "yellow" if moment.missed else "dim")
        return line

    def _hint(self, state: State, width: int) -> Text:
        if state.is_quitting:
            return Text("Ending the command...", "reverse")
        place = f"{state.scrolled + 1}-{state.scrolled + state.page} of {state.lines}"
        longest_first = [
            (" PAUSED: the measurement goes on ", state.on_quit, f"scroll ({place})"),
            (" PAUSED: the measurement goes on ", "quit", f"scroll ({place})"),
            (" PAUSED, still measuring ", "quit", "scroll"),
        ]
        for banner, on_quit, on_scroll in longest_first:
            keys = [("q", on_quit), ("p", "resume" if state.is_paused else "pause")]
            line = Text()
            if state.is_paused:
                line.append(banner, "reverse").append(_GUTTER)
            for key, action in keys + [("j/k", on_scroll)] * (state.lines > state.page):
                line.append(key, "bold").append(f" {action}{_GUTTER}", "dim")
            line.rstrip()
            if line.cell_len <= width:
                break
        return line

    def _lines(self, moment: Moment, state: State, width: int, height: int) -> list[Text]:
        heading, body = self._table(moment, width)
        if notes := self._notes(moment, width):
            body += [Text(), *notes]
        top = [self._title(moment, state, width), Text(), heading]
        if height < len(body) + 4:
            top = [top[0], heading][: max(height - 2, 0)]
        state.lines, state.page = len(body), max(height - len(top) - 1, 1)
        state.scroll(0)
        shown = body[state.scrolled :][: state.page]
        spare = min(state.page - len(shown) - 3, _MOST_OUTPUT_LINES)
        if state.output and spare > 0:
            shown += [Text(), Text("output (all of it follows at the end)", "dim")]
            shown += [Text(self._safe(line[:width])) for line in state.output[-spare:]]
        shown += [Text()] * (state.page - len(shown))
        return [*top, *shown, self._hint(state, width)][:height]

    def draw(self, moment: Moment, state: State, size: os.terminal_size) -> list[str]:
        """A string for each line of the screen."""
        # A character in the last column would leave the cursor where terminals disagree.
        width = max(size.columns - 1, 1)
        lines = (self._cut(line, width) for line in self._lines(moment, state, width, size.lines))
        with self._console.capture() as capture:
            self._console.print(Text("\n").join(lines), end="")
        return capture.get().split("\n")
