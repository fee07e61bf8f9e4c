"""What makes two measurements unfit to be compared, or less fit than they look."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator

from profiler import _native
from profiler._base import plain_text
from profiler._counters import summary_text
from profiler._counters.stack_caveats import losses
from profiler._counters.summary import facts_of
from profiler._probes.call_rules import given_rules
from profiler._recordings.recording import Recording, state_of
from profiler._repeats.rank_counts import ranks_in
from profiler._repeats.repeats_text import shortfalls
from profiler._repeats.series import Run, Series


def _target(run: Run) -> str:
    return shlex.join(run.command) or summary_text.subject(run)


def _machine(run: Run) -> str:
    return f"{run.host} ({facts_of(run).native['header']['cpu_count']} x {run.cpu}, {run.kernel})"


def _ranks(run: Run) -> str:
    return str(ranks_in(run) or "unknown")


def _rows(run: Run) -> str:
    if every := run.every:
        return f"every {every[1]:,} {every[0]}"
    return f"every {plain_text.duration(run.sample_period)}" if run.sample_period else "none"


def _stacks(run: Run) -> str:
    stacks = facts_of(run).run["stacks"]
    if not stacks["unwinding"]:
        return "none"
    rate = f"every {stacks['period']:,}" if stacks["period"] else f"at {stacks['frequency']:,} Hz"
    way = "DWARF" if stacks["unwinding"] == _native.UNWINDING_DWARF else "frame pointers"
    mode = " in user mode" if stacks["modes"] == 1 else ""
    return f"{stacks['event']} {rate} by {way}{mode}"


def _probes(run: Run) -> str:
    probe = facts_of(run).run["probe"]
    calls = probe["calls"]
    rules = given_rules(calls["rules"])
    parts = [
        "calls" if calls["is_wanted"] else "",
        "counters at each call" if calls["has_readings"] else "",
        "Python's calls of C" if calls["has_c_calls"] else "",
        *(f"{'with' if rule['includes'] else 'without'} {rule['pattern']}" for rule in rules),
        "MPI" if probe["has_mpi"] else "",
        "regions by thread" if probe["per_thread"] else "",
    ]
    return ", ".join(filter(None, parts)) or "none"


_TRAITS: dict[str, Callable[[Run], str]] = {
    "commands": _target,
    "machines": _machine,
    "numbers of ranks": _ranks,
    "rows, which cost time,": _rows,
    "stacks, which cost time,": _stacks,
    "probes, which cost time,": _probes,
    "events that leave out the kernel": lambda run: ", ".join(sorted(run.user_only)) or "none",
}


def shortfall(run: Run, kinds: set[str]) -> str:
    """Why its figures of those kinds are too low, if they are."""
    facts = facts_of(run)
    if "sampled" in kinds and facts.has_stacks:
        if any(losses(facts.run["stacks"], facts.native["stacks"])):
            return "Some stack samples were lost or never taken, so its weights are too low."
        if facts.progress["starts_late"]:
            return "Its early parts were rotated away, so its weights are too low."
    processes = state_of(run).folders.processes if isinstance(run, Recording) else []
    if kinds & {"region", "function"} and any(process["starts_late"] for process in processes):
        return "Its early parts were rotated away, so regions and functions fall short."
    return ""


def _of_one_side(side: Series) -> Iterator[str]:
    yield from shortfalls(side)
    yield from side.problems
    if not side.used:
        yield "No run of it has ended, so it has no figures."
    for run in side.used.values():
        facts = facts_of(run)
        if run.timed_out and facts.run["argv"]:
            yield "It timed out, so its figures are of that span, and not of the whole program."
        yield from filter(None, [shortfall(run, {"sampled"}), shortfall(run, {"region"})])


def mismatches(a: Series, b: Series) -> Iterator[str]:
    for what, describe in _TRAITS.items():
        if (of_a := describe(a.example)) != (of_b := describe(b.example)):
            yield f"The {what} differ. A: {of_a}. B: {of_b}."
    for label, side in ("A", a), ("B", b):
        yield from (f"{label}: {text}" for text in dict.fromkeys(_of_one_side(side)))
    if a.path and a.path == b.path:
        yield "A and B are the same recording."
