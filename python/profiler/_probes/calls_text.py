"""Functions as a table in plain text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from profiler import _native
from profiler._base import plain_text
from profiler._probes.call_rules import given_rules
from profiler._probes.calls import Calls, Function
from profiler._probes.regions_text import cells, count_caveats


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


def _table(functions: list[Function]) -> plain_text.Grid:
    events = [f"own {plain_text.heading(*pair)}" for pair in functions[0].units.items()]
    rows = [["calls", "own s", "total s", *events, "function", ""]]
    for function in functions:
        own, *counts = cells(function.exclusive)
        names = map(
            plain_text.printable, (function.name, plain_text.place(function.file, function.line))
        )
        rows.append([f"{function.calls:,}", own, cells(function)[0], *counts, *names])
    for row in rows:
        row[-2:] = ["  ".join(row[-2:])]
    return plain_text.Grid(rows, ">" * (3 + len(events)) + "<")


def call_caveats(
    functions: Mapping[str, Function],
    shown: list[Function],
    processes: list[_native.ProcessRegions],
) -> Iterator[str]:
    if overhead_ns := sum(process["overhead_ns"] for process in processes):
        yield f"The tracer's own cost, {overhead_ns / 1e9:,.6f} s, is taken out of these times."
    yield from count_caveats(shown)
    if unfinished := sum(function.unfinished for function in functions.values()):
        yield (
            f"{plain_text.plural(unfinished, 'call')} had not returned when the trace or the "
            "process ended. They count up to that end, or if it is unknown, to their thread's "
            "last event."
        )
    if any(process["starts_late"] for process in processes):
        yield "The earliest calls were rotated away, and are not in these figures."


def call_blocks(
    functions: Mapping[str, Function],
    processes: list[_native.ProcessRegions],
    most: int | None = plain_text.MOST_SHOWN,
    order: str = "own",
) -> list[plain_text.Block]:
    if isinstance(functions, Calls) and not functions:
        return [plain_text.wrap(no_calls(functions._settings, functions._has_losses))]

    def weight(function: Function) -> float:
        if order == "calls":
            return function.calls
        return (function if order == "total" else function.exclusive).seconds or 0

    shown = sorted(functions.values(), key=weight, reverse=True)[:most]
    lines: list[plain_text.Block] = [_table(shown)]
    if len(shown) < len(functions):
        lines.append(f"... and {plain_text.plural(len(functions) - len(shown), 'more function')}")
    return [*lines, *map(plain_text.wrap, call_caveats(functions, shown, processes))]
