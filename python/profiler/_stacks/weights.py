"""What weighted paths weigh. The tables, the text and the exports go by this alone."""

from __future__ import annotations

from typing import NamedTuple

from profiler import _native
from profiler._base.errors import ArgumentError
from profiler._counters.summary import Facts


class Weight(NamedTuple):
    """A path has two numbers: its weight, and a count."""

    name: str
    #: Without one, the weight is a number of events.
    unit: str
    #: What the count is of.
    counted: str
    #: If the paths are sampled, how often. Then a report gives shares, and otherwise amounts.
    rate: str = ""


#: Elapsed time less the tracer's, as the table of calls has it.
CALLS = Weight("wall", "ns", "call")


def sampled_weight(settings: _native.StackSettings) -> Weight:
    period = settings["period"]
    rate = f"every {period:,}" if period else f"at {settings['frequency']:,} Hz"
    return Weight(settings["event"] or "", settings["unit"] or "", "sample", rate)


def wants_calls(path: str, folders: list[Facts], calls: bool | None, what: str) -> bool:
    """Whether `what` is of the traced calls, and not of the sampled stacks. Unless `calls` says so,
    that is only where there are no stacks. Raises if the recording lacks what it takes."""
    probes = [facts.run["probe"] for facts in folders]
    has_calls = any(probe["calls"]["is_wanted"] or probe["has_mpi"] for probe in probes)
    has_stacks = any(facts.has_stacks for facts in folders)
    if calls is None and not has_calls and not has_stacks:
        raise ArgumentError(
            f"{what} needs sampled stacks or traced calls, and {path} has neither. Record it again "
            "with -g or --calls, as in `perfloom record -g`. In Python, use stacks=True or trace()."
        )
    if calls and not has_calls:
        raise ArgumentError(f"{path} has no traced calls. Record it again with --calls.")
    if calls is False and not has_stacks:
        raise ArgumentError(f"{path} has no sampled stacks. Record it again with -g.")
    return not has_stacks if calls is None else calls
