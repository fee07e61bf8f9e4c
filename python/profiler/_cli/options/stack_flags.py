"""The options of `record` that say how to sample call stacks."""

from __future__ import annotations

import argparse
import re

from profiler._base.errors import ArgumentError
from profiler._cli.options import values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._measure.stack_sampling import StackSampling


def _frequency(text: str) -> int:
    number = values.scaled_count(re.sub(r"(?i)hz\s*$", "", text))
    if number is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a frequency. Write it like 999 or 4kHz")
    return number


def _period(text: str) -> int:
    if (number := values.scaled_count(text)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count. Write it like 1000 or 2M")
    return number


def _event(text: str) -> str:
    name, *others = (name for group in values.event_list(text) for name in group)
    if others:
        raise argparse.ArgumentTypeError("stacks are sampled on one event. Record once for each")
    return name


def _call_graph(text: str) -> tuple[str, int | None]:
    """As in perf, a size may follow."""
    method, _, size = map(values.word, text.partition(","))
    if method not in ("dwarf", "fp"):
        raise argparse.ArgumentTypeError(f"{text!r} is no way to unwind. Give dwarf or fp")
    return method, values.size(size) if size else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("call stacks")
    group.add_argument(
        "-g", "--stacks", action="store_true", help="sample them; each option below implies it"
    )
    rate = group.add_mutually_exclusive_group()
    rate.add_argument(
        "-F", "--frequency", "--freq", type=_frequency, metavar="HZ", help="by default 999"
    )
    rate.add_argument(
        "--stack-period", type=_period, metavar="N", help="instead, a sample every N events"
    )
    group.add_argument(
        "--stack-event",
        type=_event,
        metavar="EVENT",
        help="such as page-faults; by default cycles, or the CPU clock where there is no PMU",
    )
    group.add_argument(
        "--call-graph",
        type=_call_graph,
        metavar="{dwarf,fp}",
        help="fp follows frame pointers, which is cheaper but needs -fno-omit-frame-pointer",
    )
    group.add_argument(
        "--stack-size",
        type=values.size,
        metavar="SIZE",
        help="how much of the stack to unwind; by default up to 32K, and at most 60K",
    )
    group.add_argument(
        "--python",
        action=argparse.BooleanOptionalAction,
        help="show the functions of Python 3.12 and later by its perf trampoline; off by default, "
        "as that can crash the program or overwrite its files",
    )


def sampling(arguments: argparse.Namespace) -> StackSampling | bool:
    options = ("frequency", "stack_period", "stack_event", "call_graph", "stack_size", "python")
    if not arguments.stacks and all(getattr(arguments, option) is None for option in options):
        return False
    from profiler._measure.stack_sampling import StackSampling

    method, size = arguments.call_graph or ("dwarf", None)
    if None not in (size, arguments.stack_size):
        raise ArgumentError("--call-graph has a size, and so has --stack-size. Give only one.")
    return StackSampling(
        arguments.stack_event,
        frequency=arguments.frequency,
        period=arguments.stack_period,
        call_graph=method,
        stack_size=arguments.stack_size if size is None else size,
        python=arguments.python,
    )
