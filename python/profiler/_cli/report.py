"""Show what a recording holds.

examples:
  perfloom report run.loom
  perfloom report run.loom --rank 3
  perfloom report mpiprof.stats.*.json
"""

import argparse
import shutil
import sys
from collections.abc import Iterator
from datetime import datetime

from profiler import _launcher, _recording, _text
from profiler._call_text import MOST_SHOWN, describe_calls
from profiler._cli import formats, values
from profiler._cli.terminal import Output
from profiler._errors import ArgumentError
from profiler._recording import Recording
from profiler._region_text import describe_regions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        nargs="*",
        default=["run.loom"],
        metavar="NAME.loom",
        help="or the files that MPIProfiler wrote",
    )
    parser.add_argument(
        "--sort",
        type=values.word,
        choices=("own", "total", "calls"),
        default="own",
        help="the order of the functions; by default their own time",
    )
    parser.add_argument(
        "-n",
        "--limit",
        type=values.count,
        default=MOST_SHOWN,
        metavar="N",
        help=f"how many functions and ranks to show, or 0 for all; by default {MOST_SHOWN}",
    )
    parser.add_argument("--rank", type=values.count, metavar="N", help="show this rank alone")


def _state(recording: Recording) -> str:
    if recording.complete:
        return "complete"
    if recording.problems:
        return "incomplete: see below"
    if recording._facts().end:
        return "incomplete: the program crashed or was killed, and all up to then is here"
    return "incomplete: it is still being written, or its recorder was killed"


def _clocks(recording: Recording) -> str:
    clocks = recording._sites.clocks
    measured, closeness = len(clocks.doubts_ns), max(clocks.doubts_ns.values(), default=0) / 1e9
    ways = [
        f"{measured:,} aligned by messages to within {_text.duration(closeness)}" * bool(measured),
        f"{len(clocks) - measured:,} aligned by their wall clocks" * (measured < len(clocks)),
    ]
    return ", ".join(filter(None, ways))


def _heading(recording: Recording) -> list[str]:
    header, ranks = recording._facts().native["header"], recording.ranks
    if recording._is_launch:
        content = _text.plural(len(ranks) + len(recording.absent_ranks), "rank")
    else:
        label = _launcher.label_of(header["rank"], header["rank_count"])
        content = f"{label}, " * bool(label) + _text.plural(len(recording.samples), "row")
    facts = [["Recording", f"{recording.path}, {content}, {_state(recording)}"]]
    if recording.host:
        started = datetime.fromtimestamp(recording.start_time).astimezone()
        others = len({own.host for own in ranks.values()}) - 1
        hosts = recording.host + f" and {_text.plural(others, 'other host')}" * bool(others)
        facts.append(["Started", f"{started:%Y-%m-%d %H:%M:%S %Z} on {hosts}"])
        facts.append(
            ["Machine", f"{header['cpu_count']} x {recording.cpu}, Linux {recording.kernel}"]
        )
    if len(recording._sites.clocks) > 1:
        facts.append(["Clocks", _clocks(recording)])
    return [*map(_text.printable, _text.align(facts, "<<"))]


def _write_samples(recording: Recording, output: Output, most: int | None) -> None:
    from profiler._rank_text import describe_ranks
    from profiler._sparklines import sparklines

    if recording._is_launch:
        output.write(f"\n{describe_ranks(recording, most)}\n")
        return
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    if timeline := sparklines(recording.samples, width, sys.stdout.encoding if sys.stdout else ""):
        output.write("\n".join(["", *timeline, ""]))
    formats.Text(output, with_metrics=False).end(recording)


def _tables(recording: Recording, most: int | None, order: str) -> Iterator[str]:
    from profiler._mpi_text import describe_mpi
    from profiler._rank_text import describe_spread

    regions = recording.regions._facts()
    ranks = {*recording.ranks, *(process["rank"] for process in regions.processes)}
    if regions.has_news:
        yield describe_regions(regions.regions, regions.processes)
    if regions.regions and len(ranks) > 1:
        yield describe_spread(regions.regions, ranks, "region", None)
    if recording._has_calls:
        yield describe_calls(recording.calls, regions.processes, most, order)
    if recording._has_calls and recording.calls and len(ranks) > 1:
        yield describe_spread(recording.calls, ranks, "function", most)
    if recording.mpi:
        yield describe_mpi(recording.mpi, most)


def _report(path: str, arguments: argparse.Namespace, output: Output) -> None:
    recording = _recording.read(_recording.locate(path, arguments.rank), differences=True)
    most = arguments.limit or None
    output.write("\n".join([*_heading(recording), ""]))
    _write_samples(recording, output, most)
    for table in _tables(recording, most, arguments.sort):
        output.write(f"\n{table}\n")


def run(arguments: argparse.Namespace) -> int:
    from profiler import _mpiprof_stats

    path, *others = arguments.recording
    with Output("-") as output:
        if _mpiprof_stats.wants(arguments.recording):
            if arguments.rank is not None:
                raise ArgumentError("--rank is for a recording. Name that rank's file instead.")
            output.write(_mpiprof_stats.describe(arguments.recording) + "\n")
        elif others:
            raise ArgumentError(
                "A report is of one recording. To have all ranks in one, record with a name that "
                "has no {rank}."
            )
        else:
            _report(path, arguments, output)
    return 0
