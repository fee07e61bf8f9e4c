"""The options that select a part of a recording, for `report` and `export`."""

import argparse

from profiler._base import folder_layout
from profiler._cli.options import values
from profiler._counters import replay
from profiler._recordings.recording import Recording, read, state_of

_CONDITIONS = "thread", "process", "region", "begin", "end"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("selecting a part")
    for option, name, which in (("--from", "begin", "start"), ("--to", "end", "end")):
        group.add_argument(
            option,
            dest=name,
            type=values.duration("s"),
            metavar="TIME",
            help=f"the {which} of a span, such as 1.5s after the measurement began",
        )
    for what in ("thread", "process"):
        group.add_argument(
            f"--{what}", action="append", metavar="ID|NAME", help=f"only this {what}; repeatable"
        )
    group.add_argument("--rank", type=values.count, metavar="N", help="this rank alone")
    group.add_argument("--region", metavar="NAME", help="only while this region was open")
    group.add_argument(
        "--run", dest="run_number", type=values.count, metavar="N", help="of repeats, this run"
    )


def has_conditions(arguments: argparse.Namespace) -> bool:
    """Apart from --rank and --run, which mostly choose a folder."""
    return any(getattr(arguments, name) is not None for name in _CONDITIONS)


def narrowed(
    recording: Recording, arguments: argparse.Namespace, rank: int | None = None
) -> Recording:
    if rank is None and not has_conditions(arguments):
        return recording
    from profiler._recordings.part import select

    return select(recording, rank=rank, **{name: getattr(arguments, name) for name in _CONDITIONS})


def locate(path: str, arguments: argparse.Namespace) -> str | Recording:
    """The folder that the options name. If they select a part of it, that part is read."""
    folder, rank = replay.locate(path, run=arguments.run_number), arguments.rank
    recording = None
    if rank is not None and folder_layout.rank_folders(folder) is None:
        recording = read(folder, differences=True, keeps_rows=False)
    # With the launcher itself as the target, one folder has all ranks.
    if rank is not None and not (recording and len(state_of(recording).ranks) > 1):
        folder, rank = replay.locate(folder, rank), None
    if rank is None and not has_conditions(arguments):
        return folder
    return narrowed(recording or read(folder, differences=True, keeps_rows=False), arguments, rank)
