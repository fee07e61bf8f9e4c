"""Who called a function, and what it called, in plain text that fits the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from profiler import _native
from profiler._base import plain_text
from profiler._stacks.function_table import function_table, percent
from profiler._stacks.hotspots_text import (
    counted,
    exact_amount,
    fit,
    functions_in,
    line_width,
    place,
)
from profiler._stacks.paths import Paths

MOST_LINES = 10
_LONGEST_CALLER = 48


class _Limits(NamedTuple):
    depth: int
    #: A path is shown if it has at least one part in so many of the function's total.
    one_in: int
    indents: int
    lines_a_chain: int


_BRIEF, _USUAL, _FULL = _Limits(8, 10, 2, 1), _Limits(24, 20, 4, 2), _Limits(256, 1000, 16, 256)


def _figures(paths: Paths, weight: int, count: int) -> str:
    """The start of a line. It is equally wide in all, since no part is larger than the whole."""
    text = f"{percent(paths.share(weight)):>8}"
    if paths.profile.weight.rate:
        return text
    amount = exact_amount(paths, weight).rjust(len(exact_amount(paths, paths.weight)))
    noun = paths.profile.weight.counted + (" " if count == 1 else "s")
    return f"{text}  {amount}  {count:>{len(f'{paths.count:,}')},} {noun}"


def _chain(start: str, names: list[str], most_lines: int) -> list[str]:
    room = line_width() - len(start) - len("  < ") - len(" < ...")
    lines = [start]
    for name in names:
        link = f"< {fit(name, max(min(room, _LONGEST_CALLER), 12))}"
        if lines[-1] == start:
            lines[-1] += link
        elif len(lines[-1]) + len(f" {link} < ...") <= line_width():
            lines[-1] += f" {link}"
        elif len(lines) < most_lines:
            lines.append(f"{'':{len(start)}}  {link}")
        else:
            lines[-1] += " < ..."
            break
    return lines


def _call_paths(paths: Paths, row: int, limits: _Limits) -> list[str]:
    """Each line goes outwards as far as its paths agree. Where they part, more are indented."""
    function, depth = paths.sums["function"][row], limits.depth
    least = -(-paths.sums["total_weight"][row] // limits.one_in)
    tree = _native.hotspots_callers(paths.hotspots, function, depth + 1, least)["items"]
    weights, counts, parents = tree["total_weight"], tree["own_count"], tree["parent"]
    callers: list[list[int]] = [[] for _ in parents]
    depths = [0] * len(parents)
    for index in range(1, len(parents)):
        callers[parents[index]].append(index)
        depths[index] = depths[parents[index]] + 1

    def name(index: int) -> str:
        return "..." if depths[index] > depth else paths.profile.keys[tree["function"][index]]

    def lines_above(callee: int, indent: int) -> Iterator[str]:
        for first in sorted(callers[callee], key=lambda index: (-weights[index], name(index))):
            chain = [first]
            while len(above := callers[chain[-1]]) == 1 and weights[above[0]] == weights[first]:
                chain += above
            names, last = [*map(name, chain)], chain[-1]
            goes_on = callers[last] and indent + 1 < limits.indents and depths[last] < depth
            is_start = tree["own_weight"][last] == weights[last]
            if not goes_on and not is_start and depths[last] <= depth:
                names.append("...")
            start = f"{_figures(paths, weights[first], counts[first])}  {'  ' * indent}"
            yield from _chain(start, names, limits.lines_a_chain)
            if goes_on:
                yield from lines_above(last, indent + 1)

    lines = [*lines_above(0, 0)]
    edges = paths.relations(row)["callers"]
    uncalled = tree["own_weight"][0]
    uncalled_count = paths.sums["own_count"][row] - sum(edge["own_count"] for edge in edges)
    others = weights[0] - uncalled - sum(weights[index] for index in callers[0])
    other_count = counts[0] - uncalled_count - sum(counts[index] for index in callers[0])
    if others:
        text = "(others)" if callers[0] else "(many, each with little)"
        lines.append(f"{_figures(paths, others, other_count)}  {text}")
    if uncalled:
        lines.append(f"{_figures(paths, uncalled, uncalled_count)}  (none)")
    if not paths.profile.weight.rate and (inner := paths.sums["own_count"][row] - counts[0]):
        lines.append(f"  ... and {counted(paths, inner)} within these, by recursion")
    return lines


def describe_callers(paths: Paths, most: int) -> str:
    """Of the functions with the most weight of their own."""
    lines = ["Callers of the hottest"]
    for row in paths.hottest(most):
        if paths.sums["own_count"][row]:
            name = fit(paths.profile.keys[paths.sums["function"][row]], line_width() - 8)
            total = percent(paths.share(paths.sums["total_weight"][row]))
            lines += [f"{total:>6}  {name}", *_call_paths(paths, row, _BRIEF)]
    return "\n".join(lines) if lines[1:] else ""


def _list(heading: str, items: list[tuple[str, str]], most: int | None) -> list[str]:
    """Each item is its figures and its name."""
    lines = [f"{start}  {fit(name, line_width() - len(start) - 2)}" for start, name in items[:most]]
    if len(lines) < len(items):
        lines.append(f"{'':10}... and {len(items) - len(lines):,} more")
    return ["", heading, *lines] if lines else []


def _own_and_total(paths: Paths, row: int) -> str:
    sums = paths.sums
    own, total = sums["own_weight"][row], sums["total_weight"][row]
    own_share, total_share = percent(paths.share(own)), percent(paths.share(total))
    count = counted(paths, sums["own_count"][row])
    if paths.profile.weight.rate:
        total_count = counted(paths, sums["total_count"][row])
        return f"own {own_share} ({count}), total {total_share} ({total_count})"
    return (
        f"{count}, own {exact_amount(paths, own)} ({own_share}), "
        f"total {exact_amount(paths, total)} ({total_share})"
    )


def describe_function(paths: Paths, row: int, most: int | None = MOST_LINES) -> str:
    """With its whole name."""
    (function,) = functions_in(function_table(paths, [row]))
    source = (
        f"{function.file}:{function.line}" if function.file and function.line else function.file
    )
    where = ", ".join(filter(None, [function.module, source]))
    callees = [
        (_figures(paths, edge["total_weight"], edge["own_count"]), key)
        for key, edge in paths.callees(row).items()
    ]
    lines = [(f"{percent(share):>8}", place(*line)) for line, share in paths.lines(row).items()]
    return "\n".join(
        [
            plain_text.wrap(function.name + function.marks),
            *(plain_text.wrap(text, "  ") for text in (where, _own_and_total(paths, row)) if text),
            *["", "Callers", *_call_paths(paths, row, _USUAL if most else _FULL)],
            *_list("Callees", callees, most),
            *_list("Hottest lines", lines, most),
        ]
    )
