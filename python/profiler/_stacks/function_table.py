"""The table of the functions in weighted paths. Every output of it starts from here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from profiler import _native
from profiler._stacks.paths import Paths, TaskField
from profiler._stacks.weights import Weight
from profiler._tables import kinds
from profiler._tables.table import Column, Table

_CODES = {_native.CODE_KERNEL: "kernel", _native.CODE_JIT: "jit", _native.CODE_PYTHON: "python"}
#: For each unit of a weight, how people read it and what its headings end in.
_AMOUNTS = {"ns": (kinds.COUNT._replace(show=lambda ns: kinds.SECONDS.show(ns / 1e9)), " s")}

#: What pandas has of each function. CSV leaves out "inlined".
FIGURES = (
    *("module", "file", "line", "kind", "inlined"),
    *("own", "total", "own_samples", "total_samples"),
)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


_SHARE = kinds.SHARE._replace(show=lambda share: percent(share).rjust(len("100.0%")))


def amount_kind(weight: Weight) -> tuple[kinds.Kind, str]:
    return _AMOUNTS.get(weight.unit, (kinds.COUNT, ""))


def function_table(paths: Paths, rows: Sequence[int]) -> Table:
    """Of these rows of the sums. "function" is the key, which tells namesakes apart."""
    profile, sums = paths.profile, paths.sums
    functions = [sums["function"][row] for row in rows]
    codes = profile.legend["functions"]["code"]
    amount, unit = amount_kind(profile.weight)

    def of_names(value: Callable[[int], Any]) -> Callable[[], list[Any]]:
        return lambda: [*map(value, functions)]

    def of_sums(values: Sequence[int], convert: Callable[[int], Any] = int) -> Callable[[], Any]:
        return lambda: [convert(values[row]) for row in rows]

    counted = f"{profile.weight.counted}s"
    return Table(
        {
            Column("function", kinds.TEXT): of_names(profile.keys.__getitem__),
            Column("name", kinds.TEXT): of_names(profile.names.__getitem__),
            Column("module", kinds.TEXT): of_names(profile.module_of),
            Column("file", kinds.TEXT): of_names(profile.file_of),
            Column("line", kinds.LINE): of_names(profile.line_of),
            Column("kind", kinds.CATEGORY): of_names(lambda f: _CODES.get(codes[f], "native")),
            Column("inlined", kinds.FLAG): of_sums(sums["is_called"], lambda called: not called),
            Column("own", _SHARE): of_sums(sums["own_weight"], paths.share),
            Column("total", _SHARE): of_sums(sums["total_weight"], paths.share),
            Column("own_samples", kinds.COUNT, title=counted): of_sums(sums["own_count"]),
            Column("total_samples", kinds.COUNT): of_sums(sums["total_count"]),
            Column("own_weight", amount, title=f"own{unit}"): of_sums(sums["own_weight"]),
            Column("total_weight", amount, title=f"total{unit}"): of_sums(sums["total_weight"]),
        }
    )


def joined(paths: Paths, tables: list[Table]) -> Table:
    """The rows of all `tables`, which are of parts of `paths`."""

    def values(key: str) -> Callable[[], list[Any]]:
        return lambda: [*chain.from_iterable(table[key] for table in tables)]

    return Table({column: values(column.key) for column in function_table(paths, ()).columns})


def split_table(paths: Paths, per_thread: bool, per_rank: bool) -> tuple[Table, list[str]]:
    """All functions of each part. Also returns the keys of the columns that name the part."""
    fields: list[TaskField] = ["rank"] if per_rank else []
    if per_thread:
        fields += "pid", "tid"
    parts = paths.split(*fields) if fields else {(): paths}
    tables = [function_table(part, part.hottest(None)) for part in parts.values()]
    owners = [ids for ids, table in zip(parts, tables, strict=True) for _ in range(len(table))]
    more = {Column(key, kinds.ID): [ids[n] for ids in owners] for n, key in enumerate(fields)}
    return joined(paths, tables).with_columns(more), [*fields]
