"""Write a recording in another format.

examples:
  perfloom export run.loom --format csv -o run.csv
  perfloom export run.loom --regions -o regions.csv
  perfloom export run.loom --format otf2 -o trace/
"""

import argparse
import os
from collections.abc import Callable
from functools import partial

from profiler import _recording, _region_table
from profiler._calls import Calls
from profiler._cli import formats, values
from profiler._cli.rows import write_rows
from profiler._cli.terminal import Output, complain
from profiler._errors import ArgumentError
from profiler._recording import Replay
from profiler._regions import Regions, RegionsFacts
from profiler._sites import Site
from profiler._stream import Stream
from profiler._summary import Facts


def _open(arguments: argparse.Namespace) -> Replay:
    replay = Replay(arguments.recording, differences=True)
    replay.join()
    return replay


def _write_rows(replay: Replay, writer: formats.Format) -> bool:
    with Stream(replay) as stream:
        write_rows(stream, writer, stops_with_reader=True)
    return stream.complete or writer.output.has_failed


def _csv(arguments: argparse.Namespace) -> bool:
    if arguments.regions or arguments.calls or arguments.per_thread:
        recording = _recording.read(arguments.recording, differences=True)
        table, kind = (
            (recording.calls, "function") if arguments.calls else (recording.regions, "region")
        )
        with Output(arguments.output) as output:
            output.write(_region_table.csv_text(table, arguments.per_thread, kind))
        return recording.complete
    replay = _open(arguments)
    with Output(arguments.output) as output:
        return _write_rows(replay, formats.Csv(output, arguments.metrics))


def _json(arguments: argparse.Namespace) -> bool:
    replay = _open(arguments)
    regions = Regions(RegionsFacts(Site(replay.path, Facts.of(replay.timeline).native).processes))
    with Output(arguments.output) as output:
        writer = formats.Json(output, arguments.metrics)
        calls = Calls(regions._facts().processes)
        writer.tables = {
            "regions": _region_table.rows(regions, arguments.per_thread),
            "functions": _region_table.rows(calls, arguments.per_thread, "function"),
        }
        writer.problems = regions.problems
        return _write_rows(replay, writer) and not regions.problems


def _hdf5(arguments: argparse.Namespace) -> bool:
    from profiler import _hdf5

    if arguments.output == "-":
        raise ArgumentError("HDF5 can't go to standard output. Name a file with -o.")
    recording = _recording.read(arguments.recording, differences=True)
    with _hdf5.create(arguments.output) as file:
        _hdf5.write_samples(file, recording.samples, arguments.metrics)
        _hdf5.write_regions(file, recording.regions, arguments.per_thread)
        if recording._has_calls:
            _hdf5.write_regions(file, recording.calls, arguments.per_thread, "function")
        file.attrs["complete"] = recording.complete
    return recording.complete


def _for_other_tool(name: str, arguments: argparse.Namespace) -> bool:
    from profiler import _exports
    from profiler._exports.otf2 import anchor_for

    if arguments.output == "-":
        raise ArgumentError(f"{name} can't go to standard output. Name a file with -o.")
    path = anchor_for(os.path.expanduser(arguments.output)) if name == "otf2" else arguments.output
    return not getattr(_exports, f"write_{name}")(arguments.recording, path)


# Each returns whether the recording is complete.
_FORMATS: dict[str, Callable[[argparse.Namespace], bool]] = {
    "csv": _csv,
    "json": _json,
    "hdf5": _hdf5,
    **{name: partial(_for_other_tool, name) for name in ("otf2", "cubex", "pstats", "perfetto")},
}
_ENDINGS = {"h5": "hdf5", "prof": "pstats", "pftrace": "perfetto", "perfetto-trace": "perfetto"}


def _format(text: str) -> str:
    return _ENDINGS.get(values.word(text), values.word(text))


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
    for flag, what in (("--regions", "regions"), ("--calls", "functions")):
        table.add_argument(
            flag, action="store_true", help=f"in CSV, the {what} instead of the rows"
        )
    parser.add_argument(
        "--per-thread", action="store_true", help="each thread's regions and functions apart"
    )


def run(arguments: argparse.Namespace) -> int:
    name = arguments.format or _format(os.path.splitext(arguments.output)[1][1:])
    if name not in _FORMATS:
        raise ArgumentError(
            f"Say which format to write, as in --format csv: {', '.join(_FORMATS)}."
        )
    if not _FORMATS[name](arguments):
        complain(f"{arguments.recording} is incomplete. `perfloom report` tells why.")
    return 0
