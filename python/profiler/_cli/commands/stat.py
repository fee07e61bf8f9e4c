"""Count a command's events, in total or over time.

examples:
  perfloom stat -- gzip -k big.tar
  perfloom stat -e '{cycles,instructions},page-faults' -I 10ms --csv -o rows.csv -- ./app
  perfloom stat --every instructions=1e9 --metrics -- ./app
  perfloom stat -r 10 --warmup 1 -- ./app
  perfloom stat -p 1234 --duration 5s --per-thread
"""

import argparse
import os

from profiler._base import rank_environment
from profiler._base.errors import ArgumentError
from profiler._cli import formats
from profiler._cli.options import repeating, target
from profiler._cli.rows import write_rows
from profiler._cli.terminal import Output, is_own_file
from profiler._counters.catalogue import spread_over_runs
from profiler._measure.daemon_client import Background
from profiler._measure.stream import Stream

_BY_ENDING = {".csv": formats.Csv, ".json": formats.Json}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser)
    parser.add_argument(
        "--run-per-group",
        action="store_true",
        help="run the command once for each group, so that nothing is estimated",
    )
    repeating.add_arguments(parser)
    formats.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write here, not to standard error; - is standard output. The endings .csv and .json "
        "choose the format. Each rank gets a file",
    )


def _write_rows(arguments: argparse.Namespace, writer: formats.Format) -> int:
    if arguments.run_per_group:
        raise ArgumentError("--run-per-group gives totals only. Leave out -I and --every.")
    with target.measure(arguments, target.event_groups(arguments)) as stream:
        write_rows(stream, writer)
    return target.exit_status(stream)


def _write_totals(arguments: argparse.Namespace, writer: formats.Format) -> int:
    groups = target.event_groups(arguments)
    runs: list[Stream] = []
    parts = spread_over_runs(groups, arguments.strict) if arguments.run_per_group else [groups]
    heard: list[int] = []
    with Background() as background:
        for part in parts:
            series = background if arguments.run_per_group else None
            with target.measure(arguments, part, heard, background=series) as stream:
                runs.append(stream)
                stream.wait()
            background.is_cut = bool(target.ending_signal(heard))
            if background.is_cut or ((stream.returncode or 0) < 0 and not stream.timed_out):
                break  # Ctrl-C is meant for all the runs.
    writer.totals(runs, arguments.run_per_group)
    return next(filter(None, map(target.exit_status, runs)), 0)


def _write_repeats(arguments: argparse.Namespace, writer: formats.Format) -> int:
    from profiler._cli import repeat_formats

    if arguments.run_per_group:
        raise ArgumentError("Give either -r or --run-per-group. Or repeat each group by itself.")
    if arguments.every is not None:
        raise ArgumentError("Rows every N events can't be averaged over runs. Use -I with -r.")
    if arguments.per_thread and arguments.format is not formats.Json:
        json = "add --json" if arguments.format is formats.Text else "give --json in place of CSV"
        raise ArgumentError(f"Threads are not averaged over runs. For those of each run, {json}.")
    runner = repeating.Runner(arguments)
    if series := runner.make(repeating.keep_rows):
        repeat_formats.write(series, writer)
    return runner.status


def run(arguments: argparse.Namespace) -> int:
    has_rows = arguments.interval is not None or arguments.every is not None
    path = arguments.output
    if path and arguments.format is formats.Text:
        arguments.format = _BY_ENDING.get(os.path.splitext(path)[1].lower(), formats.Text)
    if path is not None and is_own_file(path):
        path = rank_environment.own_name(path)
    with Output(path) as output:
        writer = arguments.format(output, arguments.metrics)
        writer.rank = rank_environment.rank() if rank_environment.label() else None
        if repeating.is_wanted(arguments, "stat"):
            return _write_repeats(arguments, writer)
        return (_write_rows if has_rows else _write_totals)(arguments, writer)
