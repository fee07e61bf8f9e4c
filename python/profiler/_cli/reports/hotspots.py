"""The part of a report that is about sampled stacks."""

import argparse
import math
from collections.abc import Iterator

from profiler import _native
from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._measure import trampoline
from profiler._probes.selection import listed, region_names
from profiler._stacks import hotspots_text
from profiler._stacks.hotspots import Hotspot, Stacks

_MOST_EXPLAINED = 3
_MOST_IN_A_PART = 5
_MOST_PARTS = 25
_MOST_SPANS = 10_000

Part = tuple[str, Stacks]


def _seconds(value: float) -> str:
    return f"{value:,.9f}".rstrip("0").rstrip(".")


def _selection(arguments: argparse.Namespace) -> str:
    words = [
        *(f"thread {name}" for name in arguments.thread or ()),
        *(f"process {name}" for name in arguments.process or ()),
        *([] if arguments.region is None else [f"region {arguments.region}"]),
        *([] if arguments.start is None else [f"from {_seconds(arguments.start)} s"]),
        *([] if arguments.end is None else [f"up to {_seconds(arguments.end)} s"]),
    ]
    return ", ".join(["Stacks", *words])


def _by_task(stacks: Stacks, what: str) -> Iterator[Part]:
    """Hosts may use the same ids, so the rank is part of a thread's or a process's identity."""
    has_ranks = len({task["rank"] for task in stacks._source.tasks[1:]}) > 1
    if what == "rank":
        yield from ((f"rank {rank}", part) for rank, part in stacks.per_rank.items())
        return
    is_thread = what == "thread"
    for (rank, number), part in stacks._split("rank", "tid" if is_thread else "pid").items():
        latest = part._tasks()[-1]
        name = latest["name"] if is_thread else latest["process_name"]
        yield f"{what} {number} ({name or '?'})" + f" of rank {rank}" * has_ranks, part


def _by_region(stacks: Stacks) -> Iterator[Part]:
    for name in region_names(stacks._source.sites):
        yield f"region {name}", stacks._only(name)


def _round_step(seconds: float) -> float:
    """One that makes about ten spans."""
    power = 10.0 ** math.floor(math.log10(max(seconds, 1e-5) / 10))
    return next((power * n for n in (1, 2, 5) if power * n * 12 >= seconds), power * 10)


def _by_time(stacks: Stacks, step: float | None, arguments: argparse.Namespace) -> Iterator[Part]:
    if not stacks.samples:
        return
    origin_ns = stacks._source.origin_ns
    first_ns, last_ns = (stacks._extent["first_ns"], stacks._extent["last_ns"])
    step_ns = max(round(min(step or _round_step((last_ns - first_ns) / 1e9), 1e9) * 1e9), 1)
    base_ns = origin_ns + round((arguments.start or 0) * 1e9)
    starts = range(first_ns - (first_ns - base_ns) % step_ns, last_ns + 1, step_ns)
    if (count := (last_ns - starts.start) // step_ns + 1) > _MOST_SPANS:
        raise ArgumentError(
            f"That makes {count:,} spans of time, and the limit is {_MOST_SPANS:,}. Give --by a "
            "longer duration, or select less time with --from and --to."
        )
    for start_ns in starts:
        start, end = ((ns - origin_ns) / 1e9 for ns in (start_ns, start_ns + step_ns))
        end = end if arguments.end is None else min(end, arguments.end)
        span = max(start_ns, 0), min(start_ns + step_ns, (1 << 64) - 1)
        yield f"{_seconds(start)} to {_seconds(end)} s", stacks._only(span)


def _parts(stacks: Stacks, arguments: argparse.Namespace) -> Iterator[str]:
    by, limit = arguments.by, arguments.limit
    if by == "time" or isinstance(by, float):
        parts = list(_by_time(stacks, None if by == "time" else by, arguments))
        shown = parts
    else:
        parts = list(_by_region(stacks) if by == "region" else _by_task(stacks, by))
        heaviest = sorted(parts, key=lambda part: -part[1].weight)
        shown = heaviest if limit == 0 else heaviest[: max(limit or 0, _MOST_PARTS)]
    most = _MOST_IN_A_PART if limit is None else limit
    functions = [hotspots_text.hottest(part, most, arguments.sort) for _, part in shown]
    rows = iter(hotspots_text.table([function for some in functions for function in some]))
    heading = next(rows, "")
    for (label, part), some in zip(shown, functions, strict=True):
        share = hotspots_text.percent(stacks._share(part.weight))
        title = plain_text.wrap(f"{label}: {share}, {plain_text.plural(part.samples, 'sample')}")
        yield "\n".join([title, *[heading] * bool(some), *(next(rows) for _ in some)])
    if len(shown) < len(parts):
        yield f"... and {len(parts) - len(shown):,} more. To see all, give -n 0."


def _matches(stacks: Stacks, given: str) -> list[str]:
    """The whole name, or else that without its arguments and its scopes, or else any part."""
    if given in stacks:
        return [given]
    text = given.strip().lower()
    some = [key for key in stacks if text and text.rpartition("::")[2] in key.lower()]
    bare = {key: hotspots_text.bare(stacks[key].name).lower() for key in some}
    found = (
        stacks._namesakes(given)
        or [key for key in some if f" {bare[key]}".endswith((f" {text}", f"::{text}"))]
        or [key for key in some if text in key.lower() or text in bare[key]]
    )
    if not found:
        from difflib import get_close_matches

        near = get_close_matches(given, [*stacks][:5000])
        every = "Without --callers, -n 0 lists them all."
        hint = f"Did you mean {listed(near)}?" if near else every
        raise ArgumentError(f"No function with {given!r} in its name has samples. {hint}")
    return sorted(found, key=lambda key: -stacks[key].total)


def _functions(stacks: Stacks, keys: list[str], limit: int | None) -> Iterator[str]:
    shown = keys if limit == 0 else keys[:_MOST_EXPLAINED]
    for key in shown:
        most = hotspots_text.MOST_LINES if limit is None else limit or None
        yield hotspots_text.describe_hotspot(stacks[key], most)
    if others := keys[len(shown) :]:
        yield plain_text.wrap(f"These match too: {listed(others)}.")


def _python(stacks: Stacks, most: int | None) -> Iterator[str]:
    """Its functions have no share of their own, as the interpreter's run in their place."""
    legend = stacks._source.legend["functions"]
    found = [
        Hotspot(stacks, sums)
        for sums in stacks._functions.values()
        if legend[sums["function"]]["code"] == _native.CODE_PYTHON
    ]
    if found:
        shown = sorted(found, key=lambda function: -function.total)[:most]
        yield "\n".join(["Python's functions, by their totals", *hotspots_text.table(shown)])
    elif (interpreter := stacks.get("_PyEval_EvalFrameDefault")) and interpreter.total > 0.1:
        yield plain_text.wrap(trampoline.advice(stacks._source.facts.run, interpreter.module))


def sections(whole: Stacks, arguments: argparse.Namespace) -> Iterator[str]:
    stacks = whole.select(
        thread=arguments.thread,
        process=arguments.process,
        region=arguments.region,
        begin=arguments.start,
        end=arguments.end,
        inlined=not arguments.no_inline,
    )
    selection = _selection(arguments)
    if arguments.start and not stacks.samples and not whole.select(begin=arguments.start).samples:
        yield f"No stack was sampled after {_seconds(arguments.start)} s. Give an earlier --from."
    if arguments.callers is None and arguments.by is None:
        most = plain_text.MOST_SHOWN if arguments.limit is None else arguments.limit or None
        yield plain_text.as_text(
            hotspots_text.stack_blocks(stacks, most, arguments.sort, selection)
        )
        yield from _python(stacks, most)
        explained = min(most or _MOST_EXPLAINED, _MOST_EXPLAINED)
        yield from filter(None, [hotspots_text.describe_callers(stacks, explained)])
        return
    damage = hotspots_text.damage(stacks, arguments.by == "region")
    yield "\n".join([hotspots_text.title(stacks, selection), *damage])
    if arguments.by is not None:
        yield from _parts(stacks, arguments)
    else:
        yield from _functions(stacks, _matches(stacks, arguments.callers), arguments.limit)
