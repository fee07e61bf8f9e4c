"""What the page says first. The words are those of the text report."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from profiler._base import checks, plain_text
from profiler._counters import summary_text
from profiler._counters.counts import by_text
from profiler._outputs.html.digest import Content
from profiler._probes.selection import NO_ROWS, Selection
from profiler._recordings.launch_text import ranks_by_ending
from profiler._recordings.recording import Recording, state_of
from profiler._recordings.recording_text import contents, heading
from profiler._stacks import hotspots_text
from profiler._stacks.function_table import function_table
from profiler._stacks.paths import Paths
from profiler._stacks.source import Source
from profiler._tables.table import Table

_MOST_NOTES = 200
_LONGEST_COMMAND = 2000
_OF_FUNCTIONS = "name", "file", "module", "line", "own", "total", "own_samples"


def _unwrapped(text: str) -> str:
    return plain_text.printable(" ".join(text.split()))


class StackFacts(NamedTuple):
    title: str
    notes: list[str]
    functions: Table
    last_ns: int

    @staticmethod
    def of(recording: Recording) -> StackFacts | None:
        state = state_of(recording)
        if not state.facts.has_stacks:
            return None
        # Not the recording's own, which would stay in memory while the digest reads them again.
        source = Source(state.facts, recording.problems, state.folders.unselected())
        paths = Paths(source).selected(state.selection or Selection())
        said = _unwrapped(hotspots_text.title(paths, "Stacks")).removeprefix("Stacks: ")
        lazy = function_table(paths, paths.hottest(None))
        functions = Table({lazy.column(key): lazy[key] for key in _OF_FUNCTIONS})
        return StackFacts(said, hotspots_text.damage(paths), functions, paths.extent["last_ns"])


def _name(path: str) -> str:
    """Pages get passed on, so it leaves out the folders above the recording."""
    parts = checks.absolute(path).split(os.sep)
    inner = (at for at in range(len(parts) - 1, 0, -1) if parts[at].endswith(".loom"))
    return os.sep.join(parts[next(inner, -1) :])


def _facts(recording: Recording, rows: int, stacks: StackFacts | None) -> Iterator[list[str]]:
    command = shlex.join(recording.command)
    if len(command) > _LONGEST_COMMAND:
        yield ["Command", f"{command[:_LONGEST_COMMAND]}…"]
    elif plain_text.short(command) != plain_text.printable(command):
        yield ["Command", command]
    yield from heading(recording, f"{_name(recording.path)}, {contents(recording, rows)}")
    if state_of(recording).has_rows:
        yield ["Time", summary_text.times(recording)]
    if state_of(recording).is_launch:
        endings = ((how, ranks) for how, ranks in ranks_by_ending(recording).items() if ranks)
        yield [
            "End",
            "; ".join(f"{plain_text.named_ranks(ranks)}: {how}" for how, ranks in endings),
        ]
    else:
        yield ["End", summary_text.ending(recording)]
    if stacks:
        yield ["Stacks", stacks.title]


def _totals(recording: Recording) -> Iterator[Content]:
    status, units = recording.status, recording.units
    for key, value in recording.totals.items():
        if value is None:
            text: str = status[key]
        elif units[key] == "ns":
            text = f"{value / 1e6:,.2f} ms"
        else:
            text = f"{plain_text.number(value)} {plain_text.printable(units[key])}".rstrip()
        yield {
            "name": plain_text.printable(key),
            "value": f"~{text}" if status[key] == "estimated" else text,
            "status": status[key],
        }


def _metrics(recording: Recording) -> Iterator[Content]:
    """The text report has each beside its event. Here those with the same words name it."""
    keys = [*recording.totals]
    said = {keys[at]: text.split(" ", 1) for at, text in summary_text.metrics(recording).items()}
    uses = Counter(words for _, words in said.values())
    for key, (value, words) in said.items():
        yield {
            "name": f"{words} ({plain_text.printable(key)})" if uses[words] > 1 else words,
            "value": value,
        }


def _notes(recording: Recording) -> Iterator[str]:
    yield from recording.problems
    if not state_of(recording).has_rows:
        yield NO_ROWS
    if recording.missed:
        yield (
            f"{plain_text.plural(recording.missed, 'tick')} produced no row. The totals are whole, "
            "and the rates are means over the longer intervals."
        )
    if recording.lost:
        yield f"The kernel lost {plain_text.plural(recording.lost, 'sample')}, so rows are missing."
    if recording.throttled:
        yield "The kernel throttled the samples, so rows are missing."
    yield from (f"{names}: {text}" for names, text in by_text(summary_text.estimates(recording)))
    yield from summary_text.caveats(recording)


def summary(recording: Recording, rows: int, stacks: StackFacts | None, more: list[str]) -> Content:
    notes = [*dict.fromkeys(map(_unwrapped, [*_notes(recording), *more]))]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"`perfloom report` has {len(notes) - _MOST_NOTES:,} more of these."]
    return {
        "title": summary_text.subject(recording),
        "isComplete": recording.complete,
        "facts": [[label, plain_text.printable(t)] for label, t in _facts(recording, rows, stacks)],
        "totals": list(_totals(recording)),
        "metrics": list(_metrics(recording)),
        "notes": notes,
    }
