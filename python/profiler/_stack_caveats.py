"""What sampled stacks leave out, and the remedies."""

from __future__ import annotations

from collections.abc import Iterator

from profiler import _native
from profiler._summary import Facts
from profiler._text import duration, plural

_USER, _KERNEL = 1, 2
_FEW_SAMPLES = 100
_LARGEST_RING = 4 << 20
_NOTABLY_CUT = 0.01
_NOTABLY_SHORT = 0.1


def _more(settings: _native.StackSettings) -> str:
    return "lower --stack-period" if settings["period"] else "raise -F"


def _fewer(settings: _native.StackSettings) -> str:
    return "Raise --stack-period" if settings["period"] else "Lower -F"


def amount(settings: _native.StackSettings, weight: int) -> str:
    if settings["unit"] == "ns":
        return duration(weight / 1e9)
    return f"{weight:,} {settings['unit']}" if settings["unit"] else plural(weight, "event")


def losses(settings: _native.StackSettings, tally: _native.StackTally) -> Iterator[str]:
    if lost := tally["lost"]:
        smaller = ", or give a smaller --stack-size" * (
            settings["unwinding"] == _native.UNWINDING_DWARF
        )
        larger = " A higher `ulimit -l` may give larger rings." * (
            settings["ring_bytes"] < _LARGEST_RING
        )
        yield (
            f"{plural(lost, 'stack sample')} ({lost / (lost + tally['samples']):.1%}) found no "
            f"room and got lost, which skews the shares. {_fewer(settings)}{smaller}.{larger}"
        )
    if throttled := tally["throttled"]:
        yield (
            f"The kernel throttled the sampling of stacks {plural(throttled, 'time')}, so busy "
            f"stretches have too few samples. {_fewer(settings)}."
        )
    if tally["lost_ns"]:
        share = tally["running_ns"] / (tally["running_ns"] + tally["lost_ns"])
        yield (
            f"{settings['event']} had to take turns on the PMU, so stacks were sampled only "
            f"{share:.1%} of the time. Count fewer hardware events beside it."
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
        if settings["bytes"] < _native.MAX_STACK_BYTES:
            said.append(f"Raise --stack-size, up to {_native.MAX_STACK_BYTES >> 10}K.")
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
    if is_user_only:
        yield (
            "Stacks were sampled in user mode only. The kernel's part needs perf_event_paranoid 1 "
            "or CAP_PERFMON, and an event without :u."
        )
    if _falls_short(settings, tally):
        other = {_USER: "the kernel's part, or ", _KERNEL: "in user mode, or "}
        is_clock = settings["unit"] == "ns"
        causes = other.get(settings["modes"] & (_USER | _KERNEL), "") * is_clock
        causes += "time that a virtual machine's host took, or " * is_clock
        yield (
            f"The stack samples stand for only {tally['weight'] / tally['count']:.0%} of "
            f"{settings['event']} ({amount(settings, tally['count'])}). The rest is {causes}in "
            f"threads that ended within a period; for those, {_more(settings)}."
        )


def stack_caveats(facts: Facts) -> Iterator[str]:
    settings, tally = facts.run["stacks"], facts.native["stacks"]
    if facts.end and not tally["failure"] and tally["samples"] < _FEW_SAMPLES:
        few = f"With only {plural(tally['samples'], 'stack sample')}, the shares are rough."
        none = f"No stack was sampled, as there was too little of {settings['event']}."
        yield f"{few if tally['samples'] else none} Measure for longer, or {_more(settings)}."
    if not facts.end and not tally["failure"]:
        yield "The latest stack samples are not here: they are written once they have their names."
    yield from losses(settings, tally)
    yield from _cuts(settings, tally)
    yield from _gaps(settings, tally)
    if facts.progress["starts_late"]:
        yield (
            f"Early stack samples may be gone too. Of all {tally['samples']:,}, the functions' "
            "shares cover only those that are left."
        )
    yield from tally["notes"]
