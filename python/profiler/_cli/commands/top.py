"""Watch the rates of a command, a process or a job, live.

examples:
  perfloom top -- xz -k big.tar
  perfloom top -e '{cycles,instructions},page-faults' -p 1234
  perfloom top web
  perfloom top --duration 10s web
  perfloom top -a -I 5s | tee rates.txt

keys: q quits, p or space pauses the view, j, k, the arrows and the page keys scroll
"""

import argparse
import contextlib
import errno
import os
import shutil
import signal
import stat
from typing import TYPE_CHECKING

from profiler._base import plain_text
from profiler._base.errors import ArgumentError, LaunchError, ProfilerError
from profiler._cli import formats
from profiler._cli.options import target
from profiler._cli.terminal import Output, handling
from profiler._counters import summary_text
from profiler._counters.summary import facts_of

if TYPE_CHECKING:
    from profiler._cli.live.view import View
    from profiler.service import Job

_PERIOD_OF_LINES = 1.0
_ENDING = signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM
_FIXED_FOR_A_JOB = {
    "events": "-e",
    "interval": "-I",
    "every": "--every",
    "pid": "-p",
    "cgroup": "-G",
    "all_cpus": "-a",
    "per_thread": "--per-thread",
    "per_cpu": "--per-cpu",
    "strict": "--strict",
    "command": "a command",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser, "JOB | -- COMMAND ARG...")
    parser.add_argument("--job", help="watch this job of the service; its bare name does too")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write plain lines here; /dev/tty shows the view while the command's output is piped",
    )


def _is_attached(arguments: argparse.Namespace) -> bool:
    return arguments.pid is not None or arguments.cgroup is not None or bool(arguments.all_cpus)


def _settled(flags: list[str]) -> ArgumentError:
    return ArgumentError(
        f"What a job measures was settled when it started. Leave out {', '.join(flags)}, or put "
        "-- before a command."
    )


def _bare_job(arguments: argparse.Namespace) -> str | None:
    """The first word, if it means a job. A job hides a program only if nothing follows its name."""
    from profiler import service

    first, *rest = arguments.command or ["--"]
    if first == "--" or "/" in first or _is_attached(arguments):
        return None
    is_program = shutil.which(first) is not None
    if is_program and rest:
        return None
    try:
        names = [job.name for job in service.jobs()]
    except ProfilerError:
        if is_program:
            return None
        raise
    if first in names:
        if rest:
            flags = {word.partition("=")[0] for word in rest}
            if fixed := [flag for flag in _FIXED_FOR_A_JOB.values() if flag in flags]:
                raise _settled(fixed)
            raise ArgumentError(f"{first!r} is a job. Put the options before its name.")
        arguments.command = []
        return str(first)
    if is_program or rest:
        return None
    latest = ", ".join(map(repr, [*dict.fromkeys(names)][-10:]))
    error = LaunchError(
        f"{first!r} is neither a job nor a program in PATH. "
        + (f"The latest jobs are {latest}." if names else "There are no jobs.")
        + " For a program in this folder, write ./NAME."
    )
    error.errno = errno.ENOENT
    raise error


def _find_job(arguments: argparse.Namespace) -> "Job | None":
    from profiler import service

    name = _bare_job(arguments) if arguments.job is None else arguments.job
    if name is None:
        return None
    job = service.job(name)
    if given := [flag for key, flag in _FIXED_FOR_A_JOB.items() if getattr(arguments, key)]:
        raise _settled(given)
    return job


def _destination(arguments: argparse.Namespace) -> str | None:
    """Standard output, unless that is a file for the command's own."""
    if arguments.output is not None or not arguments.command:
        return str(arguments.output or "-")
    with contextlib.suppress(OSError):
        mode = os.fstat(1).st_mode
        if os.isatty(1) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            return "-"
    return None


def _view(output: Output) -> "View | None":
    from profiler._cli.live.screen import can_draw_on

    if not can_draw_on(output.fileno()):
        return None
    from profiler._cli.live.view import View

    # Not sys.stdout.encoding, which is UTF-8 in the C locale too.
    given = target.original_environment()
    locale = given.get("LC_ALL") or given.get("LC_CTYPE") or given.get("LANG") or ""
    return View(is_unicode="utf8" in locale.lower().replace("-", ""))


def _watch_job(job: "Job", output: Output, seconds: float | None) -> None:
    from profiler._cli.live.history import Moment
    from profiler._cli.live.watch import Watch

    title, latest = f"job {job.name}: {summary_text.subject(job)}", facts_of(job)
    if job.running:
        view = _view(output)
        with job.follow() as stream:
            watch = Watch(stream, job, output, seconds)
            with handling(watch.quit, *_ENDING):
                if view:
                    watch.draw(view, title, "quit, leaving the job running", None)
                else:
                    watch.print_lines()
        if stream.seconds >= job.seconds:
            latest = facts_of(stream)
    moment = Moment(latest)
    state = "still running" if job.running and not latest.end else summary_text.ending(moment)
    elapsed = f"{plain_text.duration(moment.seconds)} elapsed{summary_text.ticks(moment)}"
    lines = ["", f"{title}: {state}", "", *formats.totals_lines(moment), "", elapsed]
    errors = [plain_text.wrap(job.error)] if job.error else []
    output.write("\n".join([*lines, *summary_text.caveats(moment), *errors, ""]))


def _watch_target(arguments: argparse.Namespace, output: Output) -> int:
    from profiler._cli.live.history import SHORTEST_STEP, beginning
    from profiler._cli.live.spool import Spool
    from profiler._cli.live.watch import Watch

    view, groups = _view(output), target.event_groups(arguments)
    if arguments.interval is None and arguments.every is None:
        arguments.interval = SHORTEST_STEP if view else _PERIOD_OF_LINES
    with contextlib.ExitStack() as stack:
        spool, prepare = None, None
        if view and arguments.command:
            spool = stack.enter_context(contextlib.closing(Spool(output)))
            prepare = spool.connect
        stream = stack.enter_context(target.measure(arguments, groups, prepare=prepare))
        watch = Watch(stream, beginning(stream), output)
        if spool:
            stack.enter_context(spool.reading())
        # Before the spool closes, so that it gets the command's last words after an error too.
        stack.callback(stream.close)
        if view:
            on_quit = "quit, leaving it running" if arguments.pid else "quit"
            on_quit = "quit, ending the command" if spool else on_quit
            watch.draw(view, summary_text.subject(stream), on_quit, spool)
        else:
            watch.print_lines()
    formats.Text(output, with_metrics=False).end(stream)
    return target.exit_status(stream)


def run(arguments: argparse.Namespace) -> int:
    job = _find_job(arguments)
    if not (job or _is_attached(arguments) or arguments.command):
        raise ArgumentError(
            "There is nothing to watch. Put a command last (-- sleep 9), name one of `perfloom "
            "jobs`, or give -p, -G or -a."
        )
    with Output(_destination(arguments)) as output:
        if not job:
            return _watch_target(arguments, output)
        _watch_job(job, output, arguments.timeout)
    return 0
