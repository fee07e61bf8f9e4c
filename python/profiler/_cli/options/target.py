"""The options that say what to measure, and running that as a shell would."""

import argparse
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from profiler._base import rank_environment
from profiler._base.errors import ArgumentError, ProfilerError, ProfilerWarning
from profiler._cli.options import probes, values
from profiler._counters.catalogue import check_event
from profiler._counters.summary import Summary
from profiler._measure.daemon_client import Background
from profiler._measure.profiler import profiler, setup_of
from profiler._measure.stream import Stream

_SOFTWARE = [["task-clock", "context-switches", "cpu-migrations", "page-faults"]]
_HARDWARE = [["cycles", "instructions"], ["branches", "branch-misses"]]

FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_SENT_BY_KERNEL = 0x80


def add_arguments(parser: argparse.ArgumentParser, last: str = "-- COMMAND ARG...") -> None:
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
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--timeout",
        type=values.duration("ms"),
        metavar="DURATION",
        help="end the command and its descendants after this long; a bare number is in ms",
    )
    length.add_argument(
        "--duration",
        dest="timeout",
        type=values.duration("s"),
        metavar="DURATION",
        help="the same, and how long to watch -p, -G or -a; a bare number is in seconds",
    )
    other = parser.add_mutually_exclusive_group()
    other.add_argument("-p", "--pid", type=values.process_id, help="count this running process")
    other.add_argument("-G", "--cgroup", help="count all that runs in this cgroup")
    other.add_argument("-a", "--all-cpus", action="store_true", help="count the whole machine")
    parser.add_argument(
        "--per-thread", action="store_true", help="with -p, each thread's totals too"
    )
    parser.add_argument("--per-cpu", action="store_true", help="with -G or -a, each CPU apart")
    parser.add_argument(
        "--strict", action="store_true", help="refuse to run unless every event can be counted"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar=last, help="what to measure")


def original_environment() -> dict[str, str]:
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


def make_profiler(
    arguments: argparse.Namespace,
    groups: list[list[str]],
    stdout: int | None = None,
    stderr: int | None = None,
) -> profiler:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if (
        not command
        and arguments.pid is None
        and arguments.cgroup is None
        and not arguments.all_cpus
    ):
        raise ArgumentError(
            "There is no command to measure. Put one last (-- sleep 1), or give -p, -G or -a."
        )
    region_events, region_scope = probes.region_options(arguments)
    perf = profiler(
        command or None,
        groups,
        pid=arguments.pid,
        cgroup=arguments.cgroup,
        system_wide=arguments.all_cpus,
        per_thread=arguments.per_thread,
        per_cpu=arguments.per_cpu,
        env=original_environment(),
        stdout=stdout,
        stderr=stderr,
        strict=arguments.strict,
        region_events=region_events,
        region_scope=region_scope,
    )
    probes.trace_calls(perf, arguments)
    return perf


def _forward_signals(
    stream: Stream, program: int | None, done: threading.Event, heard: list[int]
) -> None:
    while True:
        received = signal.sigwaitinfo(FORWARDED)
        if received.si_pid not in (os.getpid(), program):
            heard.append(received.si_signo)
        if done.is_set():
            return
        if program is None:
            # A blocked signal is queued even if it is ignored, as SIGHUP is under nohup.
            if (
                received.si_signo != signal.SIGHUP
                or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
            ):
                stream.stop()
        # What the terminal sends, or the target itself, has reached the whole process group.
        elif received.si_code != _SENT_BY_KERNEL and received.si_pid != program:
            stream.send_signal(received.si_signo)


@contextmanager
def measure(
    arguments: argparse.Namespace,
    groups: list[list[str]],
    heard: list[int] | None = None,
    prepare: Callable[[profiler], None] | None = None,
    background: Background | None = None,
    **recording: Any,
) -> Iterator[Stream]:
    """Runs the target. Signals are its to handle, and this process lives on to report.

    Those that came from others than the target are added to `heard`.
    """
    perf = make_profiler(arguments, groups)
    if prepare:
        prepare(perf)
    setup = setup_of(perf)
    setup.background = background
    setup.is_rank = bool(setup.argv and rank_environment.label())
    # No earlier, as the target inherits the mask, and no later, as it may signal us at once.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    setup.at_gate = lambda: signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED)
    timing = {"timeout": arguments.timeout, "every": arguments.every}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ProfilerWarning)  # The report gives the reasons.
            stream = perf.stream(arguments.interval, True, **timing, **recording)
    except BaseException:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        raise

    done = threading.Event()
    program = stream.pid if setup.argv else None
    errand = stream, program, done, [] if heard is None else heard
    forwarder = threading.Thread(target=_forward_signals, args=errand, daemon=True)
    try:
        forwarder.start()
    except RuntimeError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        stream.close()
        raise ProfilerError(
            "Cannot start the thread that passes signals on, so the measurement was ended. "
            "Raise `ulimit -v` or `ulimit -u`."
        ) from None
    try:
        with stream:
            yield stream
    finally:
        done.set()
        signal.pthread_kill(forwarder.ident or 0, signal.SIGTERM)
        forwarder.join()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def ending_signal(heard: list[int]) -> int:
    """The first that asks for perfloom's end, or 0."""
    if not heard:
        return 0
    from profiler._measure.repeat_runner import ENDING_SIGNALS

    asked = (number for number in heard if signal.getsignal(number) != signal.SIG_IGN)
    return next((number for number in asked if number in ENDING_SIGNALS), 0)


def exit_status(summary: Summary) -> int:
    """Negative if a rank has to end by that signal, as a launcher may wait on for any other end."""
    code = summary.returncode or 0
    return code if code >= 0 or (rank_environment.label() and not summary.timed_out) else 128 - code
