"""End a job, and finish its recording.

example:
  perfloom stop web
"""

import argparse

from profiler._base import plain_text
from profiler._base.errors import RecordingError
from profiler._cli.terminal import short_path
from profiler._counters import summary_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")


def run(arguments: argparse.Namespace) -> int:
    from profiler import service

    before = service.job(arguments.job)
    job = before.stop() if before.running else before
    verb = "Stopped" if before.running else "Already ended:"
    print(
        f"{verb} {job.name} after {plain_text.duration(job.seconds)}, {summary_text.ending(job)}."
    )
    if job.error:
        raise RecordingError(job.error)
    print(f"Next: perfloom report {short_path(job.path)}")
    return 0
