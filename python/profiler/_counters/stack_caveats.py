"""What sampled stacks leave out, and the remedies."""

from __future__ import annotations

import re
from collections.abc import Iterator

from profiler import _native
from profiler._base.plain_text import duration, plural
from profiler._counters.summary import Facts

_USER, _KERNEL = 1, 2
_FEW_SAMPLES = 100
_LARGEST_RING = 4 << 20
_FEWEST_SAMPLES_A_RING = 4
_SWITCHES = "context-switches", "cs", "sched:sched_switch"
_NOTABLY_CUT = 0.01
_NOTABLY_SHORT = 0.1
SMALLEST_COPY = 256


def _more(settings: _native.StackSettings, tally: _native.StackTally) -> str | None:
    """How to get more samples, if there is a way."""
    if tally["lost"] or tally["throttled"]:
        return None
    if settings["period"]:
        shortest = _native.SHORTEST_PERIOD_NS if settings["unit"] == "ns" else 1
        return "lower --stack-period" if settings["period"] > shortest else None
    most = settings["most_frequency"] or _native.MAX_STACK_FREQUENCY
    has_every_event = settings["unit"] != "ns" and tally["samples"] >= tally["count"]
    return "raise -F" if settings["frequency"] < most and not has_every_event else None


def _fewer(settings: _native.StackSettings) -> list[str]:
    if settings["period"]:
        return ["raise --stack-period"]
    return ["lower -F"] if settings["frequency"] > 1 else []


def _advice(steps: list[str]) -> str:
    """A sentence after a space, or nothing."""
    text = ", or ".join(steps)
    return f" {text[0].upper()}{text[1:]}." if steps else ""


def _lacks_locked_memory(settings: _native.StackSettings) -> bool:
    return settings["ring_bytes"] < (settings["most_ring_bytes"] or _LARGEST_RING)


def too_few(settings: _native.StackSettings, tally: _native.StackTally) -> str:
    """The remedy for it."""
    more = _more(settings, tally)
    return f"Measure for longer, or {more}." if more else "Measure for longer."


def amount(unit: str | None, weight: int) -> str:
    if unit == "ns":
        return duration(weight / 1e9)
    return f"{weight:,} {unit}" if unit else plural(weight, "event")


def losses(settings: _native.StackSettings, tally: _native.StackTally) -> Iterator[str]:
    if lost := tally["lost"]:
        steps = _fewer(settings)
        if settings["unwinding"] == _native.UNWINDING_DWARF and settings["bytes"] > SMALLEST_COPY:
            steps.append("give a smaller --stack-size")
        if _lacks_locked_memory(settings):
            steps.append("raise `ulimit -l` for larger rings")
        yield (
            f"{plural(lost, 'stack sample')} ({lost / (lost + tally['samples']):.1%}) found no "
            f"room and got lost, which skews the shares.{_advice(steps)}"
        )
    if throttled := tally["throttled"]:
        yield (
            f"The kernel throttled the sampling of stacks {plural(throttled, 'time')}, so busy "
            f"stretches have too few samples.{_advice(_fewer(settings))}"
        )
    if tally["lost_ns"]:
        share = tally["running_ns"] / (tally["running_ns"] + tally["lost_ns"])
        yield (
            f"{settings['event']} had to take turns on the PMU, so stacks were sampled only "
            f"{share:.1%} of the time. It needs a counter that no other hardware event takes, of "
            "this measurement or of another."
        )


def _cuts(settings: _native.StackSettings, tally: _native.StackTally) -> Iterator[str]:
    samples, cut, too_deep = tally["samples"], tally["cut"], tally["too_deep"]
    if not samples or cut <= samples * _NOTABLY_CUT:
        return
    said = [
        f"{cut / samples:.1%} of the stacks are cut, so their outer callers' totals are too low."
    ]
    if settings["unwinding"] == _native.UNWINDING_FRAME_POINTERS:
        said.append("Use --call-graph dwarf, or build with -fno-omit-frame-pointer.")
    elif too_deep:
        some = "They" if too_deep >= cut else f"{too_deep:,} of these {cut:,}"
        said.append(f"{some} are deeper than the {settings['bytes']:,} bytes that were copied.")
        most = min(_native.MAX_STACK_BYTES, settings["ring_bytes"] // _FEWEST_SAMPLES_A_RING)
        if settings["bytes"] < most:
            said.append(f"Raise --stack-size, up to {most >> 10}K.")
        else:
            said.append("For deeper ones, build with frame pointers and use --call-graph fp.")
        said += ["The rest pass through code without unwind information."] * (too_deep < cut)
    else:
        said.append("The usual cause is code without unwind information.")
    yield " ".join(said)


def _falls_short(settings: _native.StackSettings, tally: _native.StackTally) -> bool:
    """Lost samples are told apart, and the last period or two are never sampled."""
    if tally["samples"]:
        period = tally["weight"] / tally["samples"]
    else:
        period = settings["period"] or (settings["unit"] == "ns") * 1e9 / (
            settings["frequency"] or 1
        )
    missing = tally["count"] - tally["weight"] - tally["lost"] * period
    return missing > max(tally["count"] * _NOTABLY_SHORT, 5 * period) and not tally["throttled"]


def _gaps(settings: _native.StackSettings, tally: _native.StackTally) -> Iterator[str]:
    is_user_only = settings["modes"] & (_USER | _KERNEL) == _USER
    if is_user_only and re.search(r"[:/][a-zA-Z]*u[a-zA-Z]*$", settings["event"] or ""):
        yield f"Stacks were sampled in user mode only, as {settings['event']} asks."
    elif is_user_only:
        yield (
            "Stacks were sampled in user mode only. The kernel's part needs perf_event_paranoid 1 "
            "or CAP_PERFMON."
        )
    if _falls_short(settings, tally):
        other = {_USER: "the kernel's part, or ", _KERNEL: "in user mode, or "}
        is_clock = settings["unit"] == "ns"
        more = _more(settings, tally)
        causes = other.get(settings["modes"] & (_USER | _KERNEL), "") * is_clock
        causes += "time that a virtual machine's host took, or " * is_clock
        yield (
            f"The stack samples stand for only {tally['weight'] / tally['count']:.0%} of "
            f"{settings['event']} ({amount(settings['unit'], tally['count'])}). The rest is "
            f"{causes}in threads that ended within a period"
            f"{f'; for those, {more}' if more else ''}."
        )


def stack_caveats(facts: Facts) -> Iterator[str]:
    settings, tally = facts.run["stacks"], facts.native["stacks"]
    if facts.end and not tally["failure"] and tally["samples"] < _FEW_SAMPLES:
        few = f"With only {plural(tally['samples'], 'stack sample')}, the shares are rough."
        none = f"No stack was sampled, as there was too little of {settings['event']}."
        yield f"{few if tally['samples'] else none} {too_few(settings, tally)}"
    if not facts.end and not tally["failure"]:
        yield "The latest stack samples are not here: they are written once they have their names."
    if re.sub(r":[a-zA-Z]{1,4}$", "", settings["event"] or "").lower() in _SWITCHES:
        yield (
            "These shares are of the number of context switches. They do not tell for how long a "
            "thread waited."
        )
    yield from losses(settings, tally)
    yield from _cuts(settings, tally)
    yield from _gaps(settings, tally)
    if facts.progress["starts_late"]:
        yield (
            f"Early stack samples may be gone too. Of all {tally['samples']:,}, the functions' "
            "shares cover only those that are left."
        )
    yield from tally["notes"]
