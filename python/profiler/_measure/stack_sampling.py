"""How call stacks are to be sampled."""

from __future__ import annotations

import os
import re

from profiler import _native
from profiler._base import checks, paths
from profiler._base.errors import ArgumentError
from profiler._counters.stack_caveats import SMALLEST_COPY
from profiler._measure.trampoline import TRAMPOLINE_HARM, has_x_perf

_UNWINDER = paths.inside("perfloom-stacks")
_UNWINDINGS = {"dwarf": _native.UNWINDING_DWARF, "fp": _native.UNWINDING_FRAME_POINTERS}
_TRAMPOLINE = "PYTHONPERFSUPPORT"


def _number(value: object, what: str, least: int, most: int = 2**62) -> int | None:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return None if value is None else checks.whole_number(whole, what, least, most)


class StackSampling:
    """What to give as `stacks`, where `True` and its defaults won't do.

    Args:
        event: What to sample on. By default cycles, or the CPU clock where there is no PMU.
        frequency: Samples for each second that a thread runs. By default 999.
        period: Instead of that, a sample for each that many events.
        call_graph: "dwarf", which is right for any binary, or "fp" to follow frame pointers.
        stack_size: Bytes of the stack that are copied for unwinding. By default up to 32 KiB.
        python: True turns on the perf trampoline of Python 3.12 and later, which shows its
            functions. It is off by default, as it can crash a program that recurses deeply or has
            small thread stacks, and overwrite the files of one that closes all its descriptors.
    """

    def __init__(
        self,
        event: str | None = None,
        *,
        frequency: int | None = None,
        period: int | None = None,
        call_graph: str = "dwarf",
        stack_size: int | None = None,
        python: bool | None = None,
    ) -> None:
        self.event = None if event is None else checks.event_name(event, "stacks").strip()
        self.frequency = _number(frequency, "The frequency", 1, _native.MAX_STACK_FREQUENCY)
        self.period = _number(period, "The period", 1)
        self.call_graph = checks.text(call_graph, "call_graph").strip().lower()
        self.stack_size = _number(
            stack_size, "The stack size in bytes", SMALLEST_COPY, _native.MAX_STACK_BYTES
        )
        self.python = python
        if python not in (None, False, True):
            raise TypeError(f"python must be True or False, not {python!r}.")
        if frequency is not None and period is not None:
            raise ArgumentError("Stacks have either a frequency or a period. Give only one.")
        if self.call_graph not in _UNWINDINGS:
            raise ArgumentError(f"{call_graph!r} is no way to unwind. Give 'dwarf' or 'fp'.")

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"StackSampling({', '.join(given)})"


StackSampling.__module__ = "profiler"


def _ask_python(program: _native.Program) -> bool:
    """Returns whether it did. If the user has asked Python already, the maps are the user's."""
    argv, variables = program["argv"], [os.fsdecode(variable) for variable in program["env"]]
    if not argv:
        raise ArgumentError(
            "A Python that is running can't be made to show its functions. Leave that option "
            f"out, and if need be start Python with -X perf. {TRAMPOLINE_HARM}"
        )
    others = [variable for variable in variables if not variable.startswith(f"{_TRAMPOLINE}=")]
    is_on = any(re.fullmatch(rf"{_TRAMPOLINE}=0*[1-9]\d*", variable) for variable in variables)
    if is_on or has_x_perf(argv):
        return False
    program["env"] = [*others, f"{_TRAMPOLINE}=1"]
    return True


def ask_for_stacks(request: _native.Request, stacks: object) -> None:
    sampling = StackSampling() if stacks is True else stacks
    if not isinstance(sampling, StackSampling):
        raise TypeError(
            "stacks must be True, False, or settings such as StackSampling('page-faults'), not "
            f"{type(stacks).__name__}."
        )
    request["unwinder"] = _UNWINDER
    request["stacks"] = {
        "unwinding": _UNWINDINGS[sampling.call_graph],
        "event": sampling.event,
        "frequency": sampling.frequency or 0,
        "period": sampling.period or 0,
        "bytes": sampling.stack_size or 0,
        "asks_python": bool(sampling.python) and _ask_python(request["program"]),
        "unit": None,
        "modes": 0,
        "ring_bytes": 0,
        "most_frequency": 0,
        "most_ring_bytes": 0,
    }
