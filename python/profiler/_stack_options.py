"""How call stacks are to be sampled."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator

from profiler import _arguments, _native
from profiler._errors import ArgumentError
from profiler._measurement import DAEMON

_UNWINDER = os.path.join(os.path.dirname(DAEMON), "perfloom-stacks")
_UNWINDINGS = {"dwarf": _native.UNWINDING_DWARF, "fp": _native.UNWINDING_FRAME_POINTERS}
_SMALLEST_COPY = 256
_TRAMPOLINE = "PYTHONPERFSUPPORT"


def _number(value: object, what: str, least: int, most: int = 2**62) -> int | None:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return None if value is None else _arguments.whole_number(whole, what, least, most)


class StackSampling:
    """What to give as `stacks`, where `True` and its defaults won't do.

    Args:
        event: What to sample on. By default cycles, or the CPU clock where there is no PMU.
        frequency: Samples for each second that a thread runs. By default 999.
        period: Instead of that, a sample for each that many events.
        call_graph: "dwarf", which is right for any binary, or "fp" to follow frame pointers.
        stack_size: Bytes of the stack that are copied for unwinding. By default up to 32 KiB.
        python: Whether to make Python 3.12 and later show its functions. By default that is done if
            the program is Python, or a script for it.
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
        self.event = None if event is None else _arguments.event_name(event, "stacks").strip()
        self.frequency = _number(frequency, "The frequency", 1, _native.MAX_STACK_FREQUENCY)
        self.period = _number(period, "The period", 1)
        self.call_graph = _arguments.text(call_graph, "call_graph").strip().lower()
        self.stack_size = _number(
            stack_size, "The stack size in bytes", _SMALLEST_COPY, _native.MAX_STACK_BYTES
        )
        self.python = python
        if frequency is not None and period is not None:
            raise ArgumentError("Stacks have either a frequency or a period. Give only one.")
        if self.call_graph not in _UNWINDINGS:
            raise ArgumentError(f"{call_graph!r} is no way to unwind. Give 'dwarf' or 'fp'.")

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"StackSampling({', '.join(given)})"


StackSampling.__module__ = "profiler"


def _programs(name: str, cwd: str | None, path: str | None) -> Iterator[str]:
    """The file that would run, and then those that its #! line names."""

    def find(word: str) -> str | None:
        return os.path.join(cwd or "", word) if "/" in word else shutil.which(word, path=path)

    if not (file := find(name)) or not os.path.isfile(file):
        return
    yield file
    try:
        with open(file, "rb") as script:
            line = os.fsdecode(script.readline(256)).partition("\0")[0]
    except OSError:
        return
    if line.startswith("#!"):
        yield from filter(None, map(find, line[2:].split()))


def _has_trampoline(file: str) -> bool:
    names = os.path.basename(file), os.path.basename(_arguments.absolute(file, follows_links=True))
    is_old = re.match(r"python(2|3\.(\d|1[01])(?!\d))", names[1])
    return not is_old and any(re.fullmatch(r"python[\d.]*[dt]*", name) for name in names)


def _ask_python(program: _native.Program, wanted: bool | None) -> bool:
    """Returns whether it did. If the user has asked Python already, the maps are the user's."""
    argv, variables = program["argv"], [os.fsdecode(variable) for variable in program["env"]]
    env = dict(variable.partition("=")[::2] for variable in variables)
    if wanted and not argv:
        raise ArgumentError(
            "A Python that is running can't be made to show its functions. Start it with -X perf."
        )
    if wanted is None and argv:
        wanted = any(map(_has_trampoline, _programs(argv[0], program["cwd"], env.get("PATH"))))
    if not wanted or _TRAMPOLINE in env or re.search(r" -X ?perf", " ".join(argv)):
        return False
    program["env"] = [*variables, f"{_TRAMPOLINE}=1"]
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
        "asks_python": _ask_python(request["program"], sampling.python),
        "unit": None,
        "modes": 0,
        "ring_bytes": 0,
    }
