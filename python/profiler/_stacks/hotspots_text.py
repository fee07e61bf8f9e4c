"""The hottest functions of weighted paths, in plain text that fits the terminal."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from profiler._base import plain_text
from profiler._counters.stack_caveats import amount, stack_caveats
from profiler._stacks.function_table import amount_kind, function_table, percent
from profiler._stacks.paths import Paths
from profiler._stacks.source import Source
from profiler._stacks.weights import Weight
from profiler._tables import as_text
from profiler._tables.table import Table

_SHORTEST_ORIGIN = 14
_VERSIONS = re.compile(r"(\.cpython-[\w-]+|-[0-9a-f]{8})?\.so[.\d]*$")
_NOT_BRACKETS = r"operator\s*(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\))|->|\(anonymous namespace\)"
_BRACKETS = re.compile(rf"{_NOT_BRACKETS}|[<>()]")


def line_width() -> int:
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


class Function(NamedTuple):
    """The columns that say which function a row is of."""

    name: str
    module: str | None
    file: str | None
    line: int | None
    kind: str
    inlined: bool

    @property
    def marks(self) -> str:
        """The kernel's own functions are marked by their module."""
        is_driver = self.kind == "kernel" and self.module != "[kernel]"
        return (" [kernel]" if is_driver else "") + (" [inlined]" if self.inlined else "")


def functions_in(table: Table) -> list[Function]:
    return [*map(Function._make, table.select(*Function._fields).rows())]


def place(path: str | None, line: int | None = None) -> str:
    return plain_text.printable(plain_text.place(path, line))


def _module(function: Function, width: int) -> str:
    """A long name loses its versions first."""
    name = place(function.module)
    if len(name) > width:
        name = _VERSIONS.sub(".so", name)
    return name if len(name) <= width else f"{name[: width - 3]}..."


def _source(function: Function, width: int) -> str:
    name, line = place(function.file), f":{function.line}" if function.line else ""
    room = max(width - len(line), 4)
    return (name if len(name) <= room else f"{name[: room - 3]}...") + line if name else ""


def _origins(functions: list[Function], spare: int, room: int) -> list[list[str]]:
    """The last columns, with their headings. They take `spare` characters, or else a fair part of
    `room`. If that is too little for two, they become one."""
    fair = max(spare, room * 9 // 20)
    modules = [_module(function, max(fair // 2, _SHORTEST_ORIGIN)) for function in functions]
    if not any(function.file for function in functions):
        return [["module"], *([_module(function, fair)] for function in functions)]
    if not any(modules):
        return [["source"], *([_source(function, fair)] for function in functions)]
    left = fair - 2 - max(map(len, ["module", *modules]))
    if left >= min(_SHORTEST_ORIGIN, max(len(_source(f, room)) for f in functions)):
        pairs = zip(modules, functions, strict=True)
        return [["module", "source"], *([module, _source(f, left)] for module, f in pairs)]
    return [["source or module"], *([_source(f, fair) or _module(f, fair)] for f in functions)]


def _descriptions(functions: list[Function], room: int) -> list[list[str]]:
    """The columns from the name on, with their headings."""
    spare = room - max(len(plain_text.printable(f.name) + f.marks) for f in functions)
    headings, *origins = _origins(functions, spare, room)
    room -= sum(max(map(len, column)) + 2 for column in zip(headings, *origins, strict=True)) - 2
    names = (fit(f.name, room - len(f.marks)) + f.marks for f in functions)
    rows = ([name, *origin] for name, origin in zip(names, origins, strict=True))
    return [["function", *headings], *rows]


def grid(table: Table, weight: Weight) -> plain_text.Grid:
    """A function may come once for each of many threads, and its name is fitted only once."""
    shown = ("own", "total", "own_samples")
    if not weight.rate:
        shown = ("own_samples", "own_weight", "total_weight")
    figures = table.select(*shown)
    rows = [[column.heading for column in figures.columns], *as_text.rows(figures)]
    room = line_width() - sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) - 2
    functions = functions_in(table)
    distinct = [*dict.fromkeys(functions)]
    headings, *descriptions = _descriptions(distinct, room)
    described = dict(zip(distinct, descriptions, strict=True))
    for row, more in zip(rows, [headings, *map(described.__getitem__, functions)], strict=True):
        row.extend(more)
    return plain_text.Grid(rows, ">" * len(shown) + "<" * len(headings))


def counted(paths: Paths, count: int) -> str:
    return plain_text.plural(count, paths.profile.weight.counted)


def exact_amount(paths: Paths, weight: int) -> str:
    """As the table has it."""
    kind, unit = amount_kind(paths.profile.weight)
    return kind.show(weight) + unit


def _is_of_region(paths: Paths) -> bool:
    while paths.narrowing:
        paths, only = paths.narrowing
        if isinstance(only, str):
            return True
    return False


def size(paths: Paths) -> str:
    count = counted(paths, paths.count)
    return count if paths.profile.weight.rate else f"{exact_amount(paths, paths.weight)} in {count}"


def title(paths: Paths, heading: str) -> str:
    weight, text = paths.profile.weight, size(paths)
    if weight.rate:
        text += f" of {weight.name} {weight.rate}"
        if paths.count:
            text += f", for {amount(weight.unit, paths.weight)}"
    if paths.narrowing:
        text += f": {percent(Paths(paths.profile).share(paths.weight))} of all"
    return plain_text.wrap(f"{heading}: {text}")


def damage(paths: Paths, by_region: bool = False) -> list[str]:
    """Of sampled stacks."""
    said, folders = [], paths.profile.folders
    if paths.lost_count:
        said.append(
            "The recording is damaged, and has lost the function of "
            f"{counted(paths, paths.lost_count)}. The shares are still of all samples."
        )
    needs_regions = by_region or _is_of_region(paths)
    if needs_regions and folders and any(process["starts_late"] for process in folders.processes):
        said.append("The earliest entries of regions were rotated away, so they have no samples.")
    return [*map(plain_text.wrap, said)]


def caveats(source: Source) -> Iterator[str]:
    return map(plain_text.wrap, [*stack_caveats(source.facts), *source.problems])


def stack_blocks(
    paths: Paths,
    most: int | None = plain_text.MOST_SHOWN,
    order: str = "own",
    heading: str = "Stacks",
) -> list[plain_text.Block]:
    shown = paths.hottest(most or None, order)
    lines: list[plain_text.Block] = [title(paths, heading)]
    if shown:
        lines += "", grid(function_table(paths, shown), paths.profile.weight)
    if more := paths.function_count - len(shown):
        lines.append(f"... and {plain_text.plural(more, 'more function')}")
    return [*lines, *damage(paths)]
