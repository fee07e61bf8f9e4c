"""Parses the command line, and turns failures into messages and exit statuses."""

import argparse
import contextlib
import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from profiler._base import progress
from profiler._base.errors import LaunchError, ProfilerError, as_text
from profiler._cli.terminal import OUR_FAILURE, complain

if TYPE_CHECKING:
    from profiler._cli.status_line import StatusLine

_COMMANDS = {
    "stat": "stat",
    "record": "record",
    "top": "top",
    "report": "report",
    "compare": "compare",
    "export": "export",
    "jobs": "jobs",
    "follow": "follow",
    "stop": "stop",
    "daemon": "daemon",
    "list": "listing",
    "doctor": "doctor",
    "config": "config",
    "completion": "completion",
}

_NOT_EXECUTABLE = 126
_NOT_FOUND = 127


class _Parser(argparse.ArgumentParser):
    """It takes no abbreviations, since any new option could make one ambiguous."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def refuse(self, words: list[str]) -> NoReturn:
        start = words[0].partition("=")[0]
        whole = [name for name in self._option_string_actions if name.startswith(start)]
        if start.startswith("--") and start != "--" and whole and start not in whole:
            self.error(f"{start} is no option. Write it in full: {' or '.join(whole)}")
        self.error(f"unrecognized arguments: {' '.join(words)}")

    def error(self, message: str) -> NoReturn:
        from profiler._cli.perf_habits import advice

        remedy = advice(self.prog, message) or f"See `{self.prog} --help`"
        complain(f"{as_text(message)}. {remedy}.")
        # argparse's own status, 2, could be mistaken for the target's.
        raise SystemExit(OUR_FAILURE)


class _Version(argparse.Action):
    def __call__(self, *unused: object, **also_unused: object) -> None:
        from profiler import __version__

        print("perfloom", __version__)
        raise SystemExit(0)


def _status_line() -> "StatusLine":
    from profiler._cli.status_line import StatusLine

    return StatusLine()


def _parser(first: str) -> _Parser:
    """If the first word names a command, the others are not even imported."""
    parser = _Parser(
        prog="perfloom",
        description="Count and sample the perf_event counters of any Linux program.",
        epilog="example: perfloom stat -I 100ms -- xz -k big.tar",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name in [first] if first in _COMMANDS else _COMMANDS:
        module = import_module(f"profiler._cli.commands.{_COMMANDS[name]}")
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser


def _end_by(number: int) -> int:
    import resource

    # The program has left its core, and ours must not replace it.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    return 128 + number


def main(argv: Sequence[str] | None = None) -> int:
    # What is read stays alive, and searching it for garbage took a quarter of a large report.
    gc.set_threshold(100_000)
    parser = _parser(next(iter(sys.argv[1:] if argv is None else argv), ""))
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        getattr(arguments, "parser", parser).refuse(unknown)
    if "run" not in arguments:
        parser.print_help()
        return 0
    try:
        with progress.shown(_status_line):
            status: int = arguments.run(arguments)
        if sys.stdout:
            sys.stdout.flush()
        return status if status >= 0 else _end_by(-status)
    except LaunchError as error:
        from profiler._cli.perf_habits import advice_for_missing_program

        complain(error.args[0])
        if error.errno != errno.ENOENT:
            return _NOT_EXECUTABLE
        if remedy := advice_for_missing_program(arguments):
            complain(f"{remedy}.")
        return _NOT_FOUND
    except ProfilerError as error:
        complain(error.args[0])
        return OUR_FAILURE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python would complain when it flushes the closed pipe at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE
