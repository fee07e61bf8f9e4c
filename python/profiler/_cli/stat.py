"""Count a command's events, in total or over time.

examples:
  perfloom stat -- gzip -k big.tar
  perfloom stat -e '{cycles,instructions},page-faults' -I 10ms --csv -o rows.csv -- ./app
  perfloom stat --every instructions=1e9 --metrics -- ./app
"""

import argparse
from collections.abc import Iterator

from profiler._catalogue import spread_over_runs
from profiler._cli import formats, target
from profiler._cli.terminal import Output
from profiler._errors import ArgumentError
from profiler._stream import Row, Stream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser)
    parser.add_argument(
        "--run-per-group",
        action="store_true",
        help="run the command once for each group, so that nothing is estimated",
    )
    parser.add_argument(
        "-M", "--metrics", action="store_true", help="add IPC and the like to the rows, and to CSV"
    )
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


def _batches(stream: Stream) -> Iterator[list[Row]]:
    return filter(None, iter(stream._next_batch, None))


def _with_metrics(stream: Stream) -> Iterator[list[Row]]:
    import numpy

    from profiler._arrays import Intervals

    intervals = Intervals(stream._metrics(), differences=True)
    for rows in _batches(stream):
        times = numpy.array([row.time for row in rows])
        for values in intervals.metrics(times, list(numpy.array(rows, float).T)).values():
            for row, value in zip(rows, values.tolist(), strict=True):
                row.append(value if value == value else None)
        yield rows


def _write_rows(arguments: argparse.Namespace, writer: formats.Format) -> int:
    if arguments.run_per_group:
        raise ArgumentError("--run-per-group gives totals only. Leave out -I and --every.")
    with target.measure(arguments, target.event_groups(arguments)) as stream:
        writer.begin(stream)
        try:
            for rows in _with_metrics(stream) if arguments.metrics else _batches(stream):
                writer.rows(rows)
        finally:
            writer.end(stream)
    return target.exit_status(stream)


def _write_totals(arguments: argparse.Namespace, writer: formats.Format) -> int:
    groups = target.event_groups(arguments)
    runs: list[Stream] = []
    for part in spread_over_runs(groups, arguments.strict) if arguments.run_per_group else [groups]:
        with target.measure(arguments, part) as stream:
            runs.append(stream)
            list(stream)
        if (stream.returncode or 0) < 0 and not stream.timed_out:
            break  # Ctrl-C is meant for all the runs.
    writer.totals(runs, arguments.run_per_group)
    return next(filter(None, map(target.exit_status, runs)), 0)


def run(arguments: argparse.Namespace) -> int:
    has_rows = arguments.interval is not None or arguments.every is not None
    with Output(arguments.output) as output:
        writer = arguments.format(output, arguments.metrics)
        return (_write_rows if has_rows else _write_totals)(arguments, writer)
