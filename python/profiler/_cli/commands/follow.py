"""Print a job's rows as they come. Ctrl-C leaves the job running.

example:
  perfloom follow web --csv
"""

import argparse

from profiler._cli import formats
from profiler._cli.rows import write_rows
from profiler._cli.terminal import Output, complain, short_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    formats.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from profiler import service

    job = service.job(arguments.job)
    with job.follow(reset_on_sample=True) as stream, Output("-") as output:
        write_rows(stream, arguments.format(output, arguments.metrics), stops_with_reader=True)
    if not job.running:
        complain(f"The job has ended. All its rows are in {short_path(job.path)}.")
    return 0
