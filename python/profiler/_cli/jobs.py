"""List the jobs of the service.

example:
  perfloom jobs --json
"""

import argparse
import json

from profiler import _summary_text, _text
from profiler._cli import formats
from profiler._cli.terminal import short_path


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
            state = "running" if job.running else _summary_text.ending(job)
            figures = _text.duration(job.seconds), _text.number(job.missed)
            table.append(
                [job.name, state, *figures, short_path(job.path), _summary_text.subject(job)]
            )
        print(*map(_text.printable, _text.align(table, "<<>><<")), sep="\n")
        for job in jobs:
            if job.error:
                print(_text.wrap(f"{job.name}: {job.error}"))
    return 0
