"""The options of `record` that say what to measure inside the program: regions, calls and MPI."""

import argparse

from profiler import _native
from profiler._base.errors import ArgumentError
from profiler._cli.options import values
from profiler._measure.profiler import profiler, setup_of
from profiler._probes import call_rules


def _events_or_none(text: str) -> list[list[str]]:
    return [] if values.word(text) == "none" else values.event_list(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(has_probes=True)
    group = parser.add_argument_group("regions and calls")
    events = group.add_mutually_exclusive_group()
    events.add_argument(
        "--region-events",
        type=_events_or_none,
        action="extend",
        metavar="EVENTS",
        help="what the program's own regions count, or 'none'; by default the events of -e",
    )
    group.add_argument(
        "--region-scope",
        type=values.word,
        choices=("process", "thread"),
        help="whether a region counts all threads (the default), or the one that is in it",
    )
    group.add_argument(
        "--mpi",
        action="store_true",
        help="record MPI's calls and messages; the first use builds a library with mpicc or $MPICC",
    )
    group.add_argument(
        "--calls",
        action="store_true",
        help="trace Python's calls, and those of code built with -finstrument-functions; "
        "each option below implies it, but for --no-timeline with --mpi",
    )
    events.add_argument(
        "--call-events",
        type=values.event_list,
        action="extend",
        metavar="EVENTS",
        help="read these counters of the thread at each entry and exit, and for regions",
    )
    group.add_argument("--c-calls", action="store_true", help="Python's calls of C functions too")
    for flag, what in (("--include", "only these"), ("--exclude", "not these")):
        group.add_argument(
            flag,
            action="append",
            metavar="PATTERNS",
            help=f"{what} modules and functions, such as 'numpy,app:solve*'",
        )
    group.add_argument(
        "--no-timeline", action="store_true", help="keep only the call trees, which stay small"
    )
    group.add_argument("--no-native", action="store_true", help="no native code, and no LD_PRELOAD")


def wants_calls(arguments: argparse.Namespace) -> bool:
    options = ("calls", "call_events", "c_calls", "include", "exclude", "no_native")
    folds_calls = arguments.no_timeline and not arguments.mpi
    return folds_calls or any(getattr(arguments, option) for option in options)


def region_options(arguments: argparse.Namespace) -> tuple[list[list[str]] | None, str]:
    if "has_probes" not in arguments:
        return None, "process"
    if arguments.call_events:
        return arguments.call_events, arguments.region_scope or "thread"
    return arguments.region_events, arguments.region_scope or "process"


def call_settings(arguments: argparse.Namespace) -> "_native.CallSettings":
    return call_rules.call_settings(
        arguments.include,
        arguments.exclude,
        c_calls=arguments.c_calls,
        native=not arguments.no_native,
        has_readings=bool(arguments.call_events),
        timeline=not arguments.no_timeline,
    )


def trace_calls(perf: profiler, arguments: argparse.Namespace) -> None:
    if "has_probes" not in arguments or not (wants_calls(arguments) or arguments.mpi):
        return
    setup = setup_of(perf)
    if arguments.mpi and not setup.argv:
        raise ArgumentError(
            "MPI calls can be recorded only in a program that perfloom starts. Put its command "
            "last, as in: mpiexec -n 4 perfloom record --mpi -- ./app"
        )
    if not setup.argv:
        raise ArgumentError(
            "Calls can be traced only in a program that perfloom starts. Put its command last, or "
            "use `with trace():` inside it."
        )
    if arguments.no_timeline and arguments.rotate:
        raise ArgumentError("Call trees stay small without --rotate. Give only one of the two.")
    setup.probe["calls"] = call_settings(arguments)
    setup.probe["calls"]["is_wanted"] = wants_calls(arguments)
    setup.probe["has_mpi"] = arguments.mpi
