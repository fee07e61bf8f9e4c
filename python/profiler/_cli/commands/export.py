"""Write a recording in another format.

examples:
  perfloom export run.loom --format csv -o run.csv
  perfloom export run.loom --regions -o regions.csv
  perfloom export run.loom --format otf2 -o trace/
  perfloom export run.loom --from 2s --to 5s -o run.pftrace
  perfloom export run.loom --format folded | flamegraph.pl > run.svg
"""

import argparse
import os
import warnings
from collections.abc import Callable
from functools import partial

from profiler._base import progress
from profiler._base.errors import ArgumentError, ProfilerWarning
from profiler._base.plain_text import printable
from profiler._cli import formats, tables
from profiler._cli.options import selecting, values
from profiler._cli.terminal import Output, complain
from profiler._outputs.tables import TableOptions
from profiler._probes.selection import FOLDED, NO_ROWS
from profiler._recordings.part import why_empty
from profiler._recordings.recording import Recording, state_of


def _wants_calls(arguments: argparse.Namespace) -> bool | None:
    """None leaves it to the recording."""
    return arguments.calls if arguments.calls or arguments.stacks else None


def _for_other_tool(name: str, arguments: argparse.Namespace) -> list[str]:
    from profiler._outputs import exports
    from profiler._outputs.exports.otf2 import anchor_for

    if arguments.output == "-":
        raise ArgumentError(f"{name} can't go to standard output. Name a file with -o.")
    path = anchor_for(os.path.expanduser(arguments.output)) if name == "otf2" else arguments.output
    if name == "pprof":
        return exports.write_pprof(arguments.recording, path, _wants_calls(arguments))
    problems: list[str] = getattr(exports, f"write_{name}")(arguments.recording, path)
    return problems


def _as_folded(arguments: argparse.Namespace) -> list[str]:
    from profiler._outputs.exports.folded import print_folded, write_folded

    options = arguments.per_rank, arguments.per_thread, _wants_calls(arguments)
    if arguments.output != "-":
        return write_folded(arguments.recording, arguments.output, *options)
    with Output("-") as output:
        return print_folded(arguments.recording, output.write_data, *options)


def _table(arguments: argparse.Namespace) -> str | None:
    for flag in _TABLES:
        if getattr(arguments, name := flag.removeprefix("--").replace("-", "_")):
            return name
    return "regions" if arguments.per_thread or arguments.per_rank else None


def _as_table(name: str, arguments: argparse.Namespace) -> list[str]:
    options = TableOptions(arguments.per_thread, arguments.per_rank, arguments.metrics)
    if name == "csv":
        is_complete = tables.write_csv(
            arguments.recording, arguments.output, options, _table(arguments)
        )
    else:
        write = tables.write_json if name == "json" else tables.write_hdf5
        is_complete = write(arguments.recording, arguments.output, options)
    return [] if is_complete else ["`perfloom report` tells why."]


# Each returns what is wrong with the recording.
_FORMATS: dict[str, Callable[[argparse.Namespace], list[str]]] = {
    **{name: partial(_as_table, name) for name in ("csv", "json", "hdf5")},
    **{name: partial(_for_other_tool, name) for name in ("otf2", "cubex", "pstats", "perfetto")},
    "folded": _as_folded,
    "pprof": partial(_for_other_tool, "pprof"),
}
_TABLES = {
    "--regions": "regions",
    "--calls": "functions",
    "--stacks": "sampled functions",
    "--mpi-calls": "MPI functions of each rank",
    "--mpi-pairs": "messages from rank to rank",
}
_ENDINGS = {"h5": "hdf5", "prof": "pstats", "pftrace": "perfetto", "perfetto-trace": "perfetto"}


def _format(text: str) -> str:
    return _ENDINGS.get(values.word(text), values.word(text))


def _format_of(path: str) -> str:
    return "pprof" if path.lower().endswith(".pb.gz") else _format(os.path.splitext(path)[1][1:])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", nargs="?", default="run.loom", metavar="NAME.loom")
    parser.add_argument(
        "-f", "--format", type=_format, choices=_FORMATS, help="by default from the ending of -o"
    )
    parser.add_argument(
        "-o", "--output", default="-", metavar="PATH", help="by default standard output"
    )
    formats.add_metrics_argument(parser)
    table = parser.add_mutually_exclusive_group()
    for flag, what in _TABLES.items():
        text = f"in CSV, the {what} instead of the rows"
        if flag == "--calls":
            text += "; in folded and pprof, the calls even if there are stacks"
        table.add_argument(flag, action="store_true", help=text)
    parser.add_argument(
        "--per-thread",
        action="store_true",
        help="each thread's regions, functions and stacks apart",
    )
    parser.add_argument("--per-rank", action="store_true", help="each rank's likewise")
    selecting.add_arguments(parser)


def _check_part(part: Recording, name: str, arguments: argparse.Namespace) -> None:
    """No export may pass off figures as selected that are not."""
    state, table = state_of(part), _table(arguments) if name == "csv" else None
    if not state.has_rows and name in ("csv", "json", "hdf5") and table is None:
        raise ArgumentError(
            f"{name} has the rows of counts, which count all threads together, and know no "
            "regions. Select only a span, or export --regions, --calls or --stacks as csv."
        )
    # Whatever else needs the marks reads them again, which is refused there.
    if state.lacks_times and (table == "regions" or name in ("json", "hdf5", "cubex", "pstats")):
        raise ArgumentError(FOLDED)
    if remark := why_empty(part):
        raise ArgumentError(remark)
    if not state.has_rows and name in ("otf2", "perfetto"):
        complain(NO_ROWS)


def run(arguments: argparse.Namespace) -> int:
    name = arguments.format or _format_of(arguments.output)
    if name not in _FORMATS:
        raise ArgumentError(
            f"Say which format to write, as in --format csv: {', '.join(_FORMATS)}."
        )
    given = arguments.recording
    with warnings.catch_warnings(record=True) as caught, progress.Work(f"Export as {name}"):
        warnings.simplefilter("always", ProfilerWarning)
        arguments.recording = selecting.locate(given, arguments)
        if isinstance(arguments.recording, Recording):
            _check_part(arguments.recording, name, arguments)
        problems = _FORMATS[name](arguments)
    for warning in caught:
        complain(printable(str(warning.message)))
    if problems:
        complain(printable(f"{given} is incomplete. {' '.join(problems)}"))
    return 0
