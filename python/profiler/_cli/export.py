"""Write a recording's rows in another format.

example:
  perfloom export run.loom --format csv -o run.csv
"""

import argparse
import os

from profiler._cli import formats
from profiler._cli.rows import write_rows
from profiler._cli.terminal import Output, complain
from profiler._errors import ArgumentError
from profiler._recording import Replay
from profiler._stream import Stream

_FORMATS: dict[str, type[formats.Format]] = {"csv": formats.Csv, "json": formats.Json}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", nargs="?", default="run.loom", metavar="NAME.loom")
    parser.add_argument(
        "-f",
        "--format",
        type=lambda text: text.strip().lower(),
        choices=_FORMATS,
        help="by default from the ending of -o",
    )
    parser.add_argument(
        "-o", "--output", default="-", metavar="PATH", help="by default standard output"
    )
    formats.add_metrics_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    name = arguments.format or os.path.splitext(arguments.output)[1][1:].lower()
    if name not in _FORMATS:
        raise ArgumentError(f"Say which format to write: --format {' or --format '.join(_FORMATS)}")
    replay = Replay(arguments.recording, differences=True)
    replay.join()
    with Stream(replay) as stream, Output(arguments.output) as output:
        write_rows(stream, _FORMATS[name](output, arguments.metrics), stops_with_reader=True)
        if not stream.complete and not output.has_failed:
            complain(f"{replay.path} is incomplete. `perfloom report` tells why.")
    return 0
