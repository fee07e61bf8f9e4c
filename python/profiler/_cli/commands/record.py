"""Sample events into a recording, here or as a job of the service.

examples:
  perfloom record -o xz.loom -- xz -k big.tar
  perfloom record -g -- ./app
  perfloom record -r 10 --warmup 1 -o before.loom -- ./app
  perfloom record --calls --exclude numpy -- python app.py
  perfloom record --detach --name web -p 1234 -I 1s --rotate 10M --keep 5
"""

import argparse
import contextlib
import glob
import os
import shlex
import signal
import stat
import warnings
from collections.abc import Iterable
from typing import Any

from profiler._base import checks, plain_text, rank_environment
from profiler._base.errors import ArgumentError, ProfilerWarning, RecordingError
from profiler._cli.options import probes, repeating, stack_flags, target, values
from profiler._cli.terminal import OUR_FAILURE, complain, short_path
from profiler._counters import summary_text
from profiler._counters.catalogue import describe_probe_refusals, refusals_of
from profiler._counters.columns import Columns
from profiler._counters.samples import Samples
from profiler._counters.summary import facts_of
from profiler._measure.profiler import setup_of
from profiler._measure.stream import Stream, receiver_of
from profiler._probes.calls_text import no_calls

_DEFAULT_PERIOD = 0.01
_MOST_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="NAME.loom", help="by default run.loom, or the job's name"
    )
    parser.add_argument("--detach", action="store_true", help="run as a job, and return at once")
    parser.add_argument("--name", metavar="JOB", help="by default that of the recording")
    parser.add_argument(
        "--rotate", type=values.size, metavar="SIZE", help="start another part beyond this size"
    )
    parser.add_argument("--keep", type=int, metavar="N", help="keep only the newest N parts")
    repeating.add_arguments(parser)
    stack_flags.add_arguments(parser)
    probes.add_arguments(parser)


def _if_file(fd: int) -> int | None:
    """A terminal or a pipe may be gone long before the job, and its reader would wait for it."""
    try:
        file = os.fstat(fd)
        is_null = os.path.samestat(file, os.stat(os.devnull))
        return fd if is_null or stat.S_ISREG(file.st_mode) else None
    except OSError:
        return None


def _detach(arguments: argparse.Namespace, output: str) -> int:
    from profiler._measure.service_client import log_path

    destination = checks.destination(output)
    path = checks.recording_path(output)
    default = os.path.splitext(os.path.basename(path))[0]
    if destination["is_shared"]:
        default = rank_environment.own_name(f"{default}.loom").removesuffix(".loom")
    streams, earlier = (_if_file(1), _if_file(2)), _fate_of_earlier(output)
    perf = target.make_profiler(arguments, target.event_groups(arguments), *streams)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ProfilerWarning)
        job = perf.detach(
            arguments.name or default,
            arguments.interval,
            timeout=arguments.timeout,
            every=arguments.every,
            output=output,
            rotate=arguments.rotate,
            keep=arguments.keep,
            stacks=stack_flags.sampling(arguments),
        )
    for warning in caught:
        complain(str(warning.message))
    has_log = setup_of(perf).argv and None in streams
    log = f" Its output goes to {short_path(log_path(destination))}." if has_log else ""
    name = shlex.quote(job.name)
    complain(f"Job {name} is recording to {short_path(path)}.{earlier}{log}")
    complain(f"Next: perfloom follow {name}, or perfloom stop {name}")
    return 0


def _say_notices(stream: Stream, said: set[str]) -> None:
    for loss in facts_of(stream).native["losses"]:
        if loss["is_notice"] and loss["message"] not in said:
            said.add(loss["message"])
            complain(plain_text.printable(loss["message"]))


def _drain(stream: Stream) -> bool:
    """Returns whether all was written. It tells of a failure at once, and lets the target run."""
    said: set[str] = set()
    traces = facts_of(stream).run["probe"]["calls"]["is_wanted"]
    receiver = receiver_of(stream)
    try:
        while receiver.next_columns():
            receiver.measurement.check_recording()
            if traces:
                _say_notices(stream, said)
    except RecordingError as error:
        complain(f"{error}\nThe target is not affected.")
        receiver.has_raised = True
        stream.wait()
        return False
    _say_notices(stream, said)
    return True


def _has_failed_probe(folder: str) -> bool:
    """A process that can't write leaves the errno in its tail. See docs/format.md."""
    for name in glob.glob("probe-*.tail", root_dir=folder):
        with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as tail:
            if any(tail.read(12)[8:]):
                return True
    return False


def _say_if_probes_failed(folders: Iterable[str]) -> None:
    if folder := next(filter(_has_failed_probe, folders), None):
        from profiler._recordings.recording import read_folder

        problems = read_folder(folder, differences=False, keeps_rows=False).regions.problems
        for problem in problems[:_MOST_NAMED]:
            complain(plain_text.printable(problem))
        if len(problems) > _MOST_NAMED:
            complain(f"The report names {len(problems) - _MOST_NAMED:,} more such problems.")


def _say_caveats(
    arguments: argparse.Namespace, caveats: Iterable[str], folder: str, has_losses: bool
) -> None:
    for caveat in caveats:
        complain(" ".join(caveat.split()))
    groups, _ = probes.region_options(arguments)
    refusals = refusals_of(name for group in groups or () for name in group)
    if refusals and (said := describe_probe_refusals(refusals, target.event_groups(arguments))):
        complain(said)
    if probes.wants_calls(arguments) and not glob.glob("probe-*", root_dir=folder):
        complain(no_calls(probes.call_settings(arguments), has_losses))


def _fate_of_earlier(output: str) -> str:
    """Ask before recording. A rank can't tell an earlier recording from its own launch's."""
    path = checks.recording_path(output)
    if rank_environment.label() or not os.path.isdir(path):
        return ""
    return f" The earlier one is now {short_path(f'{path}.old')}."


def _say_what_was_written(
    arguments: argparse.Namespace, stream: Stream, output: str, earlier: str
) -> None:
    """Of a launch's ranks only the first speaks, and those that failed or lost something."""
    rank, path = rank_environment.rank(), checks.recording_path(output)
    folder = receiver_of(stream).folder
    _say_if_probes_failed([folder])
    has_losses = bool(facts_of(stream).problems)
    if rank and stream.returncode in (None, 0, -signal.SIGTERM) and not has_losses:
        return
    _say_caveats(arguments, summary_text.caveats(stream), folder, has_losses)
    facts = plain_text.duration(stream.seconds) + summary_text.ticks(stream)
    facts += f", {summary_text.ending(stream)}"
    if facts_of(stream).has_stacks:
        facts += (
            f", {plain_text.plural(facts_of(stream).native['stacks']['samples'], 'stack sample')}"
        )
    label = rank_environment.label()
    wrote = f"{label.capitalize()} wrote" if label else "Wrote"
    complain(f"{wrote} {short_path(path)}: {facts}.{earlier}")
    if not rank:
        complain(f"Next: perfloom report {short_path(path)}")


def _without_rows(stream: Stream) -> Samples:
    if not _drain(stream):
        raise RecordingError("No more runs are made, as they could not be written.")
    return Samples(facts_of(stream), Columns(), differences=True)


def _record_repeats(arguments: argparse.Namespace, output: str, **options: Any) -> int:
    from profiler._repeats import repeats_text
    from profiler._repeats.storage import RunFolders

    runner, earlier = repeating.Runner(arguments), _fate_of_earlier(output)
    with RunFolders(output, arguments.repeat) as folders:
        series = runner.make(_without_rows, folders, **options)
    if series is None:
        return runner.status
    runs = [folders.of_run(number) for number in series.numbers]
    _say_if_probes_failed(runs)
    _say_caveats(
        arguments,
        repeats_text.caveats(series),
        runs[0],
        any(run.problems for run in series.runs),
    )
    path, mean = short_path(folders.path), series.seconds.mean
    length = "" if mean is None else f", {plain_text.duration(mean)} on average"
    length += ", all timed out" * all(run.timed_out and bool(run.command) for run in series.runs)
    complain(f"Wrote {path}: {plain_text.plural(len(runs), 'run')}{length}.{earlier}")
    complain(f"Next: perfloom report {path}, or perfloom compare OTHER.loom {path}")
    return runner.status


def run(arguments: argparse.Namespace) -> int:
    if arguments.name is not None and not arguments.detach:
        remedy = "Add --detach, or name" if arguments.repeat is None else "Name"
        raise ArgumentError(f"--name is for a job. {remedy} the recording with -o.")
    if arguments.interval is None and arguments.every is None:
        arguments.interval = _DEFAULT_PERIOD
    default = "run" if arguments.name is None else checks.job_name(arguments.name)
    output = default if arguments.output is None else arguments.output
    repeats = repeating.is_wanted(arguments, "record")
    if arguments.detach and repeats:
        raise ArgumentError("A job is one run. Leave out --detach or -r.")
    if arguments.detach:
        return _detach(arguments, output)

    options = {"output": output, "rotate": arguments.rotate, "keep": arguments.keep}
    options["stacks"] = stack_flags.sampling(arguments)
    if repeats:
        return _record_repeats(arguments, **options)
    earlier = _fate_of_earlier(output)
    with target.measure(arguments, target.event_groups(arguments), **options) as stream:
        if not _drain(stream):
            return OUR_FAILURE
    _say_what_was_written(arguments, stream, output, earlier)
    return target.exit_status(stream)
