"""Sampled stacks in plain text that fits the terminal."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import islice

from profiler import _native
from profiler._base import plain_text
from profiler._counters.stack_caveats import amount, stack_caveats
from profiler._stacks.hotspots import Hotspot, Stacks

MOST_LINES = 10
_LONGEST_CALLER = 48
_SHORTEST_ORIGIN = 14
_VERSIONS = re.compile(r"(\.cpython-[\w-]+|-[0-9a-f]{8})?\.so[.\d]*$")
#: Of call paths: the depth, the smallest part that is shown, the indents, and the lines of a chain.
_BRIEF, _USUAL, _FULL = (8, 10, 2, 1), (24, 20, 4, 2), (256, 1000, 16, 256)
_NOT_BRACKETS = r"operator\s*(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\))|->|\(anonymous namespace\)"
_BRACKETS = re.compile(rf"{_NOT_BRACKETS}|[<>()]")


def _width() -> int:
    return max(shutil.get_terminal_size((100, 24)).columns, 60)


def _clip(text: str, width: int) -> str:
    """After scopes, the function's own name is at the end."""
    if len(text) <= width:
        return text
    head = max(width - 3, 0) // (4 if "::" in text else 2)
    return f"{text[:head]}...{text[len(text) - max(width - 3 - head, 0) :]}"


def _without_arguments(name: str, levels: int) -> str:
    """Replaces what is within more than `levels` of angle and round brackets."""
    kept, depth, start = [], 0, 0
    for bracket in _BRACKETS.finditer(name):
        # Rust's <Type as Trait>::method starts with what matters.
        if bracket[0] in "<(" and bracket.start():
            depth += 1
            if depth == levels + 1:
                kept.append(name[start : bracket.end()])
                start = bracket.end()
        elif bracket[0] in ">)" and depth:
            if depth == levels + 1:
                inner = name[start : bracket.start()]
                kept.append(inner if len(inner) <= 3 else "...")
                start = bracket.start()
            depth -= 1
    return "".join([*kept, name[start:]])


def fit(name: str, width: int) -> str:
    """A long name loses its arguments first, from the innermost, and then its middle."""
    text = shorter = plain_text.printable(name)
    for levels in (2, 1, 0):
        if len(shorter) > width:
            shorter = _without_arguments(text, levels)
    return _clip(shorter, width)


def bare(name: str) -> str:
    """Without its template arguments, and all from its parameters on."""
    text = re.sub(r"<[^<>]{0,3}>", "", _without_arguments(name, 0))
    return text.rpartition("(")[0].rstrip() or text


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _mark(function: Hotspot) -> str:
    """The kernel's own functions are marked by their module."""
    is_driver = function.kind == "kernel" and function.module != "[kernel]"
    return " [kernel]" * is_driver + " [inlined]" * function.inlined


def _base(path: str | None, line: int | None = None) -> str:
    return plain_text.printable(plain_text.place(path, line))


def hottest(stacks: Stacks, most: int | None, order: str) -> list[Hotspot]:
    sums: Iterable[_native.Branch] = stacks._functions.values()
    if order == "total":
        sums = sorted(sums, key=lambda one: -one["total_weight"])
    return [Hotspot(stacks, one) for one in islice(sums, min(most or len(stacks), len(stacks)))]


def _module(function: Hotspot, width: int) -> str:
    """A long name loses its versions first."""
    name = _base(function.module)
    if len(name) > width:
        name = _VERSIONS.sub(".so", name)
    return name if len(name) <= width else f"{name[: width - 3]}..."


def _source(function: Hotspot, width: int) -> str:
    name, line = _base(function.file), f":{function.line}" * bool(function.line)
    room = max(width - len(line), 4)
    return (name if len(name) <= room else f"{name[: room - 3]}...") + line if name else ""


def _origins(functions: list[Hotspot], spare: int, room: int) -> list[list[str]]:
    """The last columns, with their headings. They take `spare` characters, or else a fair part of
    `room`. If that is too little for two, they become one."""
    fair = max(spare, room * 9 // 20)
    modules = [_module(function, max(fair // 2, _SHORTEST_ORIGIN)) for function in functions]
    if not any(function.file for function in functions):
        return [["module"], *([_module(function, fair)] for function in functions)]
    left = fair - 2 - max(map(len, ["module", *modules]))
    if left >= min(_SHORTEST_ORIGIN, max(len(_source(f, room)) for f in functions)):
        pairs = zip(modules, functions, strict=True)
        return [["module", "source"], *([module, _source(f, left)] for module, f in pairs)]
    return [["source or module"], *([_source(f, fair) or _module(f, fair)] for f in functions)]


def table(functions: list[Hotspot]) -> list[str]:
    """A heading, and a line for each."""
    return _table(functions).lines() if functions else []


def _identity(function: Hotspot) -> tuple[int, bool]:
    return function._sum["function"], function.inlined


def _descriptions(functions: list[Hotspot], room: int) -> list[list[str]]:
    """The columns from the name on, with their headings."""
    spare = room - max(len(plain_text.printable(f.name) + _mark(f)) for f in functions)
    headings, *origins = _origins(functions, spare, room)
    room -= sum(max(map(len, column)) + 2 for column in zip(headings, *origins, strict=True)) - 2
    names = (fit(f.name, room - len(_mark(f))) + _mark(f) for f in functions)
    rows = ([name, *origin] for name, origin in zip(names, origins, strict=True))
    return [["function", *headings], *rows]


def _table(functions: list[Hotspot]) -> plain_text.Grid:
    """A function may come once for each of many threads, and its name is fitted only once."""
    counts = [f"{function.own_samples:,}" for function in functions]
    room = _width() - len("100.0%  100.0%  ") - max(map(len, ["samples", *counts])) - 4
    identities = [*map(_identity, functions)]
    distinct = dict(zip(identities, functions, strict=True))
    headings, *descriptions = _descriptions([*distinct.values()], room)
    described = dict(zip(distinct, descriptions, strict=True))
    rows = [["own", "total", "samples", *headings]]
    for function, count, identity in zip(functions, counts, identities, strict=True):
        shares = percent(function.own).rjust(6), percent(function.total).rjust(6)
        rows.append([*shares, count, *described[identity]])
    return plain_text.Grid(rows, ">>>" + "<" * len(headings))


def title(stacks: Stacks, selection: str = "") -> str:
    settings = stacks._source.facts.run["stacks"]
    rate = (
        f"every {settings['period']:,}"
        if settings["period"]
        else f"at {settings['frequency']:,} Hz"
    )
    text = f"{plain_text.plural(stacks.samples, 'sample')} of {stacks.event} {rate}"
    text += f", for {amount(settings, stacks.weight)}" * bool(stacks.samples)
    if stacks._narrowing:
        whole = stacks._source.whole()
        text += f": {percent(whole._share(stacks.weight))} of all"
    return plain_text.wrap(f"{selection or 'Stacks'}: {text}")


def _is_of_region(stacks: Stacks) -> bool:
    while stacks._narrowing:
        stacks, only = stacks._narrowing
        if isinstance(only, str):
            return True
    return False


def damage(stacks: Stacks, by_region: bool = False) -> list[str]:
    said, sites = [], stacks._source.sites
    if stacks.damaged:
        said.append(
            "The recording is damaged, and has lost the function of "
            f"{plain_text.plural(stacks.damaged, 'sample')}. The shares are still of all samples."
        )
    needs_regions = by_region or _is_of_region(stacks)
    if needs_regions and sites and any(process["starts_late"] for process in sites.processes):
        said.append("The earliest entries of regions were rotated away, so they have no samples.")
    return [*map(plain_text.wrap, said)]


def caveats(stacks: Stacks) -> Iterator[str]:
    return map(plain_text.wrap, [*stack_caveats(stacks._source.facts), *stacks._source.problems])


def stack_blocks(
    stacks: Stacks,
    most: int | None = plain_text.MOST_SHOWN,
    order: str = "own",
    selection: str = "",
) -> list[plain_text.Block]:
    shown = hottest(stacks, most, order)
    lines: list[plain_text.Block] = [title(stacks, selection)]
    if shown:
        lines += "", _table(shown)
    if len(shown) < len(stacks):
        lines.append(f"... and {plain_text.plural(len(stacks) - len(shown), 'more function')}")
    return [*lines, *damage(stacks)]


def _chain(share: float, indent: int, names: list[str], most_lines: int) -> list[str]:
    start = f"{percent(share):>8}  {'  ' * indent}"
    room = _width() - len(start) - len("  < ") - len(" < ...")
    lines = [start]
    for name in names:
        link = f"< {fit(name, max(min(room, _LONGEST_CALLER), 12))}"
        if lines[-1] == start:
            lines[-1] += link
        elif len(lines[-1]) + len(f" {link} < ...") <= _width():
            lines[-1] += f" {link}"
        elif len(lines) < most_lines:
            lines.append(f"{'':{len(start)}}  {link}")
        else:
            lines[-1] += " < ..."
            break
    return lines


def _call_paths(function: Hotspot, limits: tuple[int, int, int, int]) -> list[str]:
    """Each line goes outwards as far as its samples agree. Where they part, more are indented."""
    stacks, sums = function._stacks, function._sum
    depth, one_in, most_forks, most_lines = limits
    least = -(-sums["total_weight"] // one_in)
    branches = _native.hotspots_climb(stacks._hotspots, sums["function"], depth + 1, least)["items"]
    callers: list[list[int]] = [[] for _ in branches]
    depths = [0] * len(branches)
    for index, branch in enumerate(branches[1:], 1):
        callers[branch["parent"]].append(index)
        depths[index] = depths[branch["parent"]] + 1

    def weight(index: int) -> int:
        return branches[index]["total_weight"]

    def name(index: int) -> str:
        return "..." if depths[index] > depth else stacks._source.keys[branches[index]["function"]]

    def lines_above(callee: int, forks: int) -> Iterator[str]:
        for first in sorted(callers[callee], key=lambda index: (-weight(index), name(index))):
            chain = [first]
            while len(above := callers[chain[-1]]) == 1 and weight(above[0]) == weight(first):
                chain += above
            names = [*map(name, chain)]
            last = chain[-1]
            goes_on = callers[last] and forks + 1 < most_forks and depths[last] < depth
            is_start = branches[last]["own_weight"] == weight(last)
            names += ["..."] * (not goes_on and not is_start and depths[last] <= depth)
            yield from _chain(stacks._share(weight(first)), forks, names, most_lines)
            if goes_on:
                yield from lines_above(last, forks + 1)

    uncalled = branches[0]["own_weight"]
    others = weight(0) - uncalled - sum(map(weight, callers[0]))
    rests = {"(others)" if callers[0] else "(many, each with little)": others, "(none)": uncalled}
    return [
        *lines_above(0, 0),
        *(f"{percent(stacks._share(rest)):>8}  {text}" for text, rest in rests.items() if rest),
    ]


def describe_callers(stacks: Stacks, most: int) -> str:
    """Of the functions with the most weight of their own."""
    lines = ["Callers of the hottest"]
    for function in hottest(stacks, most, "own"):
        if function.own_samples:
            name = fit(stacks._source.keys[function._sum["function"]], _width() - 8)
            lines += [f"{percent(function.total):>6}  {name}", *_call_paths(function, _BRIEF)]
    return "\n".join(lines) if lines[1:] else ""


def _shares(heading: str, shares: list[tuple[str, float]], most: int | None) -> list[str]:
    lines = [f"{percent(share):>8}  {fit(name, _width() - 10)}" for name, share in shares[:most]]
    lines += [f"{'':10}... and {len(shares) - len(lines):,} more"] * (len(lines) < len(shares))
    return ["", heading, *lines] if lines else []


def describe_hotspot(function: Hotspot, most: int | None = MOST_LINES) -> str:
    """With its whole name."""
    place = f"{function.file}{f':{function.line}' * bool(function.line)}" * bool(function.file)
    facts = (
        f"own {percent(function.own)} ({plain_text.plural(function.own_samples, 'sample')}), "
        f"total {percent(function.total)} ({plain_text.plural(function.total_samples, 'sample')})"
    )
    where = ", ".join(filter(None, [function.module, place]))
    lines = [(_base(*line), share) for line, share in function.lines.items()]
    return "\n".join(
        [
            plain_text.wrap(function.name + _mark(function)),
            *(plain_text.wrap(text, "  ") for text in (where, facts) if text),
            *["", "Callers", *_call_paths(function, _USUAL if most else _FULL)],
            *_shares("Callees", [*function.callees.items()], most),
            *_shares("Hottest lines", lines, most),
        ]
    )
