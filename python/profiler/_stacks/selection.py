"""Checks what a user selects of sampled stacks, and says what there is to choose from."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterable

from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._probes.region_sums import Parts
from profiler._stacks.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

_MOST_NAMED = 12
_KERNELS_NAME_BYTES = 15


def listed(names: Iterable[str]) -> str:
    return plain_text.listed([*map(plain_text.short, dict.fromkeys(names))], _MOST_NAMED)


def _each(given: Any, what: str) -> list[int | str]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    values = list(given) if several else [given]
    for value in values:
        if isinstance(value, bool) or not (isinstance(value, str) or hasattr(value, "__index__")):
            raise TypeError(f"{what} must be a number or a name, not {type(value).__name__}.")
    return [value if isinstance(value, str) else operator.index(value) for value in values]


def _number(value: int | str) -> int | None:
    if isinstance(value, int):
        return value
    return int(value) if value.strip().isdecimal() and len(value) < 30 else None


def tasks_named(source: Source, given: object, what: Literal["thread", "process"]) -> set[int]:
    """By id, or else by name: as it is, as the kernel shortens it, or in any case."""
    known = [
        (t["tid"], t["name"] or "") if what == "thread" else (t["pid"], t["process_name"] or "")
        for t in source.tasks[1:]
    ]
    chosen: set[int] = set()
    for value in _each(given, what):
        number, text = _number(value), str(value)
        cut = os.fsdecode(os.fsencode(text)[:_KERNELS_NAME_BYTES])
        tasks = list(enumerate(known, 1))
        found = (
            {task for task, (own, _) in tasks if own == number}
            or {task for task, (_, name) in tasks if name in (text, cut) and isinstance(value, str)}
            or {task for task, (_, name) in tasks if name.lower() == cut.strip().lower()}
        )
        if not found:
            others = listed(f"{own} ({name})" for own, name in dict(known).items())
            remedy = f"Choose from {others}." if others else "There are no samples at all."
            raise ArgumentError(f"No {what} {value!r} has samples. {remedy}")
        chosen |= found
    return chosen


def tasks_of_ranks(source: Source, given: object) -> set[int]:
    ranks = {task["rank"] for task in source.tasks[1:]}
    ranks |= {site.rank for site in source.sites.sites} if source.sites else {0}
    values = _each(given, "rank")
    for value in values:
        if _number(value) not in ranks:
            raise ArgumentError(
                f"There is no rank {value!r}. Choose from {plain_text.named_ranks(ranks)}."
            )
    wanted = set(map(_number, values))
    return {index for index, task in enumerate(source.tasks) if index and task["rank"] in wanted}


def region_names(source: Source) -> list[str]:
    """Raises unless the samples can be told apart by region."""
    if source.sites is None:
        raise ArgumentError(
            "Only a recording has the program's regions, and run() makes none. Use "
            "stream(..., stacks=True, output=PATH).wait(), and then load(PATH).stacks."
        )
    processes = [process for process in source.sites.processes if process["regions"]]
    if not processes:
        raise ArgumentError(
            "The recording has no regions. Mark some in the program, with region() in Python or "
            "perfloom.h in C, and record again. Or select a span of time."
        )
    if any(process["run"]["probe"]["calls"]["is_folded"] for process in processes):
        raise ArgumentError(
            "The recording's calls and regions are folded, so it does not say when a region ran. "
            "Record again without --no-timeline."
        )
    return [*dict.fromkeys(Parts(processes, "region")["name"])]


def region_named(source: Source, given: object) -> str:
    if not isinstance(given, str):
        raise TypeError(f"region must be a name, not {type(given).__name__}.")
    names = region_names(source)
    alike = [name for name in names if name.strip().lower() == given.strip().lower()]
    if given not in names and len(alike) != 1:
        raise ArgumentError(f"There is no region {given!r}. Choose from {listed(names)}.")
    return given if given in names else alike[0]


def _seconds(given: Any, what: str) -> float:
    if isinstance(given, bool) or not hasattr(given, "__float__"):
        raise TypeError(f"{what} must be a number of seconds, not {type(given).__name__}.")
    if math.isnan(given):
        raise ArgumentError(f"{what} is not a number. Give the seconds since the start.")
    return float(given)


def span_ns(source: Source, begin: object, end: object) -> tuple[int, int]:
    """On the samples' own clock."""
    first = -math.inf if begin is None else _seconds(begin, "begin")
    last = math.inf if end is None else _seconds(end, "end")
    if last < first:
        raise ArgumentError(
            f"The span ends at {last:g} s, before it starts at {first:g} s. Both count from the "
            "start of the measurement."
        )

    def moment(seconds: float) -> int:
        since_ns = round(min(max(seconds * 1e9, -1e20), 1e20))
        return min(max(source.origin_ns + since_ns, 0), (1 << 64) - 1)

    return moment(first), moment(last)
