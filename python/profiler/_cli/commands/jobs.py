"""List the jobs of the service.

example:
  perfloom jobs --json
"""

import argparse
import json

from profiler._base import plain_text
from profiler._cli import formats
from profiler._cli.terminal import short_path
from profiler._counters import summary_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="everything about each job, as JSON")


def run(arguments: argparse.Namespace) -> int:
    from profiler import service

    jobs = service.jobs()
    if arguments.json:
        own = ("name", "running", "path", "error")
        documents = [
            {key: getattr(job, key) for key in own} | formats.document(job) for job in jobs
        ]
        print(json.dumps(documents, indent=2))
    elif not jobs:
        print("There are no jobs. Start one: perfloom record --detach --name JOB -- COMMAND")
    else:
        table = [["JOB", "STATE", "TIME", "MISSED", "RECORDING", "TARGET"]]
        for job in jobs:
            state = "running" if job.running else summary_text.ending(job)
            figures = plain_text.duration(job.seconds), plain_text.number(job.missed)
            table.append(
                [job.name, state, *figures, short_path(job.path), summary_text.subject(job)]
            )
        print(*map(plain_text.printable, plain_text.align(table, "<<>><<")), sep="\n")
        for job in jobs:
            if job.error:
                print(plain_text.wrap(f"{job.name}: {job.error}"))
    return 0
