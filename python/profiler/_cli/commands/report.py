"""Show what a recording holds.

examples:
  perfloom report run.loom
  perfloom report run.loom --html run.html
  perfloom report run.loom --rank 3
  perfloom report run.loom --from 2s --to 5s
  perfloom report run.loom --by thread
  perfloom report run.loom --callers malloc
  perfloom report mpiprof.stats.*.json
"""

import argparse
import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial

from profiler._base import folder_layout, plain_text, progress
from profiler._base.errors import ArgumentError
from profiler._cli import formats
from profiler._cli.options import selecting, values
from profiler._cli.terminal import Output, complain, short_path
from profiler._counters import replay
from profiler._counters.summary import facts_of
from profiler._probes.calls import calls_facts
from profiler._probes.calls_text import call_blocks
from profiler._probes.regions import regions_facts
from profiler._probes.regions_text import region_blocks
from profiler._probes.selection import FOLDED, NO_ROWS
from profiler._recordings.part import why_empty
from profiler._recordings.recording import Recording, opened, state_of
from profiler._recordings.recording_text import contents, heading

_GROUPINGS = {
    "thread": "threads",
    "process": "processes",
    "rank": "ranks",
    "region": "regions",
    "time": "times",
}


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
        metavar="N",
        help="how many functions and ranks to show, or 0 for all; "
        f"by default {plain_text.MOST_SHOWN}",
    )
    parser.add_argument(
        "--html", metavar="FILE", help="write a page to explore in a browser, which works offline"
    )
    selecting.add_arguments(parser)
    _add_stack_arguments(parser)


def _grouping(text: str) -> str | float:
    for name, plural in _GROUPINGS.items():
        if values.word(text) in (name, plural):
            return name
    with contextlib.suppress(argparse.ArgumentTypeError):
        if seconds := values.duration("s")(text):
            return seconds
    raise argparse.ArgumentTypeError(
        f"{text!r} is none of {', '.join(_GROUPINGS)}, and no duration such as 100ms"
    )


def _add_stack_arguments(parser: argparse.ArgumentParser) -> None:
    stacks = parser.add_argument_group("stacks and calls, from `perfloom record -g` or --calls")
    view = stacks.add_mutually_exclusive_group()
    view.add_argument(
        "--callers", metavar="NAME", help="show a function's call paths and its hottest lines"
    )
    view.add_argument(
        "--by",
        type=_grouping,
        metavar="|".join([*_GROUPINGS, "DURATION"]),
        help="split by one of these, or into spans such as 100ms",
    )
    stacks.add_argument(
        "--calls",
        action="store_true",
        help="with one of those two, show the traced calls even if there are sampled stacks",
    )
    stacks.add_argument(
        "--no-inline",
        action="store_true",
        help="count an inlined function as part of the one that holds it",
    )


def _heading(recording: Recording, content: str = "") -> list[str]:
    if not content:
        state = state_of(recording)
        rows = len(recording.samples) if state.has_rows and not state.is_launch else 0
        content = f"{recording.path}, {contents(recording, rows)}"
    facts = heading(recording, content)
    return [*map(plain_text.printable, plain_text.align(facts, "<<"))]


def _write_samples(recording: Recording, output: Output, most: int | None) -> None:
    from profiler._counters.sparklines import sparklines
    from profiler._recordings.launch_text import rank_blocks

    if not state_of(recording).has_rows:
        said = [NO_ROWS, *facts_of(recording).problems]
        output.write("\n".join(["", *map(plain_text.wrap, said), ""]))
        return
    if state_of(recording).is_launch:
        output.write(f"\n{plain_text.as_text(rank_blocks(recording, most))}\n")
        return
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    if timeline := sparklines(recording.samples, width, sys.stdout.encoding if sys.stdout else ""):
        output.write("\n".join(["", *timeline, ""]))
    formats.Text(output, with_metrics=False).end(recording)


def _tables(recording: Recording, most: int | None, order: str) -> Iterator[str]:
    from profiler._recordings.launch_text import describe_spread

    state, regions = state_of(recording), regions_facts(recording.regions)
    if state.lacks_times:
        yield plain_text.wrap(FOLDED)
        return
    ranks = state.ranks
    if regions.has_news:
        yield plain_text.as_text(region_blocks(regions.sums, regions.processes))
    if recording.regions and len(ranks) > 1:
        yield describe_spread(recording.regions, ranks, "region", None)
    if state.has_calls:
        yield plain_text.as_text(call_blocks(calls_facts(recording.calls), most, order))
    if state.has_calls and recording.calls and len(ranks) > 1:
        yield describe_spread(recording.calls, ranks, "function", most)
    if recording.mpi:
        from profiler._probes.mpi import mpi_facts_of
        from profiler._probes.mpi_text import mpi_blocks

        yield plain_text.as_text(mpi_blocks(mpi_facts_of(recording.mpi), most))


def _has_view(arguments: argparse.Namespace) -> bool:
    """Such a report has nothing else."""
    return arguments.by is not None or arguments.callers is not None


def _path_sections(recording: Recording, arguments: argparse.Namespace) -> list[str]:
    if not _has_view(arguments) and not state_of(recording).facts.has_stacks:
        if arguments.no_inline:
            raise ArgumentError(
                f"{recording.path} has no sampled stacks, which --no-inline is for. Record it "
                "with `perfloom record -g`."
            )
        return []
    from profiler._cli.reports.hotspots import sections

    # The totals say what the samples leave out.
    is_alone = _has_view(arguments) or not state_of(recording).has_rows
    return [*sections(recording, arguments, is_alone)]


def _is_about_all_runs(path: str, arguments: argparse.Namespace) -> bool:
    picks_one = arguments.run_number is not None or arguments.rank is not None
    needs_one = picks_one or _has_view(arguments) or arguments.no_inline
    return not needs_one and folder_layout.has_repeats(replay.find(path))


def _part_of_run(run: Recording, arguments: argparse.Namespace) -> Recording:
    part = selecting.narrowed(run, arguments)
    if state_of(part).lacks_times:
        raise ArgumentError(FOLDED)
    return part


def _report_repeats(
    path: str, most: int | None, arguments: argparse.Namespace, output: Output
) -> None:
    from profiler._cli.reports.repeat_report import sections
    from profiler._repeats import storage
    from profiler._repeats.figures import Figures
    from profiler._repeats.keys import Keys

    figures = Figures(Keys())
    series = storage.read(
        replay.find(path),
        differences=True,
        figures=figures,
        narrow=partial(_part_of_run, arguments=arguments),
    )
    state = "complete" if series.complete else "incomplete: see below"
    content = f"{series.path}, {plain_text.plural(len(series.runs), 'run')}, {state}"
    first = series.runs[0]
    assert isinstance(first, Recording)
    one = f"For one run: perfloom report {short_path(path)} --run {series.numbers[0]}"
    if all(isinstance(run, Recording) and why_empty(run) for run in series.runs):
        body = [plain_text.wrap(why_empty(first) or "")]
    else:
        body = [*sections(figures, most, arguments.sort, state_of(first).has_rows)]
    parts = ["\n".join(_heading(first, content)), *body, one]
    output.write("\n\n".join(parts) + "\n")


def _report(path: str, arguments: argparse.Namespace, output: Output) -> None:
    most = plain_text.MOST_SHOWN if arguments.limit is None else arguments.limit or None
    if _is_about_all_runs(path, arguments):
        _report_repeats(path, most, arguments, output)
        return
    recording = opened(selecting.locate(path, arguments), differences=True)
    state = state_of(recording)
    if state.lacks_times and not state.facts.has_stacks:
        raise ArgumentError(FOLDED)
    if remark := why_empty(recording):
        output.write("\n".join([*_heading(recording), "", plain_text.wrap(remark), ""]))
        return
    tables = _path_sections(recording, arguments)
    output.write("\n".join([*_heading(recording), ""]))
    if not _has_view(arguments):
        _write_samples(recording, output, most)
        tables[:0] = _tables(recording, most, arguments.sort)
    for table in tables:
        output.write(f"\n{table}\n")


def _write_page(arguments: argparse.Namespace) -> None:
    from profiler._outputs.html import write_html

    path, *others = arguments.recording
    if others or os.path.isfile(path):
        raise ArgumentError("--html is for one recording. Name one NAME.loom folder.")
    is_sorted = arguments.sort != "own" or arguments.limit is not None
    if is_sorted or arguments.no_inline or _has_view(arguments):
        raise ArgumentError(
            "With --html, only the options that select apply. Leave out the others, and search "
            "and sort in the page."
        )
    if arguments.html in ("", "-"):
        raise ArgumentError("The page can't go to standard output. Name a file: --html run.html")
    part = selecting.locate(path, arguments)
    if isinstance(part, Recording) and (remark := why_empty(part)):
        raise ArgumentError(remark)
    size, is_complete = write_html(part, arguments.html)
    said = f"Wrote {short_path(arguments.html)}: {size / 1e6:.1f} MB. Open it in a browser."
    complain(
        said if is_complete else f"{said} The recording is incomplete, and the page tells why."
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.calls and not _has_view(arguments):
        raise ArgumentError("--calls is for --by and --callers. Add one, or leave it out.")
    if arguments.html is not None:
        _write_page(arguments)
        return 0
    path, *others = arguments.recording
    with Output("-") as output, progress.Work("Report"):
        if not others and path.rstrip("/").endswith(".loom") and os.path.isdir(path):
            _report(path, arguments, output)
            return 0
        from profiler._cli.reports import mpiprof_report

        if mpiprof_report.wants(arguments.recording):
            if arguments.rank is not None:
                raise ArgumentError("--rank is for a recording. Name that rank's file instead.")
            if _has_view(arguments) or selecting.has_conditions(arguments):
                raise ArgumentError(
                    "These files have no stacks or times. Give a recording made with -g or --calls."
                )
            output.write(mpiprof_report.describe(arguments.recording) + "\n")
        elif others:
            replay.refuse_other_file(path)
            raise ArgumentError(
                "A report is of one recording. Name one, or give two to `perfloom compare`. Ranks "
                "share one recording if its name has no {rank}."
            )
        else:
            _report(path, arguments, output)
    return 0
