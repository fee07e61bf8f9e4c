"""Show what a recording holds.

example:
  perfloom report run.loom
"""

import argparse
import shutil
import sys
from datetime import datetime

from profiler import _recording, _text
from profiler._call_text import MOST_SHOWN, describe_calls
from profiler._cli import formats, values
from profiler._cli.terminal import Output
from profiler._recording import Recording
from profiler._region_text import describe_regions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", nargs="?", default="run.loom", metavar="NAME.loom")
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
        help=f"how many functions to show, or 0 for all; by default {MOST_SHOWN}",
    )


def _state(recording: Recording) -> str:
    if recording.complete:
        return "complete"
    if recording.problems:
        return "incomplete: see below"
    if recording._facts().end:
        return "incomplete: the program crashed or was killed, and all up to then is here"
    return "incomplete: it is still being written, or its recorder was killed"


def run(arguments: argparse.Namespace) -> int:
    from profiler._sparklines import sparklines

    recording = _recording.read(arguments.recording, differences=True)
    rows = _text.plural(len(recording.samples), "row")
    facts = [["Recording", f"{recording.path}, {rows}, {_state(recording)}"]]
    if recording.host:
        started = datetime.fromtimestamp(recording.start_time).astimezone()
        cpus = recording._facts().native["header"]["cpu_count"]
        facts.append(["Started", f"{started:%Y-%m-%d %H:%M:%S %Z} on {recording.host}"])
        facts.append(["Machine", f"{cpus} x {recording.cpu}, Linux {recording.kernel}"])
    lines = [*map(_text.printable, _text.align(facts, "<<"))]
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    if timeline := sparklines(recording.samples, width, sys.stdout.encoding if sys.stdout else ""):
        lines += ["", *timeline]
    with Output("-") as output:
        output.write("\n".join([*lines, ""]))
        formats.Text(output, with_metrics=False).end(recording)
        regions = recording.regions._facts()
        if regions.has_news:
            output.write(f"\n{describe_regions(regions.regions, regions.processes)}\n")
        if recording._has_calls:
            most = arguments.limit or None
            table = describe_calls(recording.calls, regions.processes, most, arguments.sort)
            output.write(f"\n{table}\n")
    return 0
