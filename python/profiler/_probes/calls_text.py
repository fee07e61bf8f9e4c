"""Functions as a table in plain text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profiler import _native
from profiler._base import plain_text
from profiler._probes.call_rules import given_rules
from profiler._probes.calls import CallsFacts
from profiler._probes.region_sums import Sums
from profiler._probes.regions_table import wide
from profiler._probes.regions_text import count_caveats
from profiler._tables import as_text, kinds
from profiler._tables.table import Column, Mapped, Table, largest

#: The sum that each order goes by.
_ORDERS = {"own": "exclusive", "total": "inclusive", "calls": "calls"}


def no_calls(settings: _native.CallSettings, has_losses: bool) -> str:
    """What may be the cause, given how they were traced. A loss is told with its own remedy."""
    if has_losses:
        return "No call was recorded."
    causes = [
        "No call was recorded. Python's calls need perfloom installed for the interpreter that "
        "runs them, and no -S."
    ]
    if settings["has_native_calls"]:
        causes.append("Native ones need -finstrument-functions.")
    if given_rules(settings["rules"]):
        causes.append("Check the filters too.")
    return " ".join(causes)


def _with_place(name: str, file: str, line: int) -> str:
    return f"{name}  {plain_text.place(file, line)}"


def figure_columns(table: Table, events: list[str]) -> list[Column]:
    """Those that people are shown, with their titles."""
    titles = {"calls": "calls", "seconds.exclusive": "own s", "seconds": "total s"}
    titles |= {f"{event}.exclusive": f"own {event}" for event in events}
    return [table.column(key)._replace(title=text) for key, text in titles.items()]


def _grid(table: Table, events: list[str]) -> plain_text.Grid:
    figures = table.select(*figure_columns(table, events))
    names = Mapped(_with_place, table["name"], table["file"], table["line"])
    return as_text.grid(figures.with_columns({Column("function", kinds.TEXT): names}))


def call_caveats(
    sums: Sums,
    shown: Sequence[int],
    processes: list[_native.ProcessRegions],
) -> Iterator[str]:
    if overhead_ns := sum(process["overhead_ns"] for process in processes):
        yield f"The tracer's own cost, {overhead_ns / 1e9:,.6f} s, is taken out of these times."
    yield from count_caveats(sums, shown)
    if unfinished := sum(sums.sum("unfinished")):
        yield (
            f"{plain_text.plural(unfinished, 'call')} had not returned when the trace or the "
            "process ended. They count up to that end, or if it is unknown, to their thread's "
            "last event."
        )
    if any(process["starts_late"] for process in processes):
        yield "The earliest calls were rotated away, and are not in these figures."


def function_blocks(
    sums: Sums,
    processes: list[_native.ProcessRegions],
    most: int | None = None,
    order: str = "own",
) -> list[plain_text.Block]:
    shown = largest(most, sums.sum(_ORDERS[order]))
    lines: list[plain_text.Block] = [_grid(wide(sums).take(shown), [*sums.events()])]
    if len(shown) < len(sums):
        lines.append(f"... and {plain_text.plural(len(sums) - len(shown), 'more function')}")
    return [*lines, *map(plain_text.wrap, call_caveats(sums, shown, processes))]


def call_blocks(
    calls: CallsFacts, most: int | None = plain_text.MOST_SHOWN, order: str = "own"
) -> list[plain_text.Block]:
    if not calls.sums and calls.folders and calls.folders.selection:
        return ["No call is selected."]
    if not calls.sums:
        return [plain_text.wrap(no_calls(calls.settings, calls.has_losses))]
    return function_blocks(calls.sums, calls.processes, most, order)
