"""Count a command's events, in total or over time.

examples:
  perfloom stat -- gzip -k big.tar
  perfloom stat -e '{cycles,instructions},page-faults' -I 10ms --csv -o rows.csv -- ./app
"""

import argparse

from profiler._cli import formats, target
from profiler._cli.terminal import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser)
    parser.set_defaults(format=formats.Text)
    choice = parser.add_mutually_exclusive_group()
    for flag, writer in (("--csv", formats.Csv), ("--json", formats.Json)):
        choice.add_argument(
            flag, dest="format", action="store_const", const=writer, help=writer.__doc__
        )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write here, not to standard error; - is standard output",
    )


def run(arguments: argparse.Namespace) -> int:
    groups = target.event_groups(arguments)
    with Output(arguments.output) as output, target.measure(arguments, groups) as stream:
        writer: formats.Format = arguments.format(output, has_rows=arguments.interval is not None)
        writer.begin(stream)
        try:
            while (rows := stream._next_batch()) is not None:
                if writer.has_rows and rows:
                    writer.rows(rows)
        finally:
            writer.end(stream)
    return target.exit_status(stream)
