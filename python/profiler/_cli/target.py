"""The options that say what to measure, and running that as a shell would."""

import argparse
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from profiler._catalogue import check_event
from profiler._cli import values
from profiler._errors import ArgumentError, ProfilerWarning
from profiler._profiler import profiler
from profiler._stream import Stream
from profiler._summary import Summary

_SOFTWARE = [["task-clock", "context-switches", "cpu-migrations", "page-faults"]]
_HARDWARE = [["cycles", "instructions"], ["branches", "branch-misses"]]

_FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_SENT_BY_KERNEL = 0x80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-e",
        "--events",
        "--event",
        type=values.event_list,
        action="extend",
        help="as in perf, such as 'cycles:u,{branches,branch-misses}'; may be repeated",
    )
    parser.add_argument(
        "-I",
        "--interval",
        type=values.duration("ms"),
        metavar="PERIOD",
        help="sample this often, such as 10ms or 100us; a bare number is in milliseconds",
    )
    parser.add_argument(
        "--every",
        type=values.event_and_count,
        metavar="EVENT=COUNT",
        help="instead of -I, a row for each that many events, such as page-faults=1000",
    )
    parser.add_argument(
        "--timeout",
        type=values.duration("ms"),
        metavar="DURATION",
        help="end the command and its descendants after this long",
    )
    parser.add_argument(
        "--strict", action="store_true", help="refuse to run unless every event can be counted"
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="-- COMMAND ARG...", help="what to measure"
    )


def _original_environment() -> dict[str, str]:
    """Python sets LC_CTYPE for itself in the C locale, and the target must not inherit that."""
    try:
        with open("/proc/self/environ", "rb") as file:
            variables = os.fsdecode(file.read()).split("\0")
    except OSError:
        return dict(os.environ)
    pairs = (variable.partition("=") for variable in variables)
    return {name: value for name, equals, value in pairs if name and equals}


def event_groups(arguments: argparse.Namespace) -> list[list[str]]:
    if arguments.events:
        return list(arguments.events)
    usable = ([name for name in group if check_event(name).supported] for group in _HARDWARE)
    return _SOFTWARE + [group for group in usable if group]


def _forward_signals(stream: Stream, pid: int, done: threading.Event) -> None:
    while True:
        received = signal.sigwaitinfo(_FORWARDED)
        if done.is_set():
            return
        # What the terminal sends, or the target itself, has reached the whole process group.
        if received.si_code != _SENT_BY_KERNEL and received.si_pid != pid:
            stream.send_signal(received.si_signo)


@contextmanager
def measure(arguments: argparse.Namespace, groups: list[list[str]]) -> Iterator[Stream]:
    """Runs the target. Signals are its to handle, and this process lives on to report."""
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise ArgumentError("There is no command to measure. Put one last: -- sleep 1")
    perf = profiler(command, groups, env=_original_environment(), strict=arguments.strict)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProfilerWarning)  # The report gives the reasons.
        stream = perf.stream(
            arguments.interval,
            reset_on_sample=True,
            timeout=arguments.timeout,
            every=arguments.every,
        )

    # Blocked only now, because the target inherits the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
    done = threading.Event()
    forwarder = threading.Thread(
        target=_forward_signals, args=(stream, stream.pid, done), daemon=True
    )
    forwarder.start()
    try:
        with stream:
            yield stream
    finally:
        done.set()
        signal.pthread_kill(forwarder.ident or 0, signal.SIGTERM)
        forwarder.join()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def exit_status(summary: Summary) -> int:
    code = summary.returncode or 0
    return code if code >= 0 else 128 - code
