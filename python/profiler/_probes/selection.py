"""What a user selects: a span of time, threads, processes, ranks and a region.

It is checked and resolved here, once, for sampled stacks, marks and rows alike.
"""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from profiler import _native
from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._probes.folders import Folders, are_folded
from profiler._probes.region_sums import Parts, all_values

#: One id or name, or several.
Names = int | str | Iterable[int | str]

FOREVER_NS = (1 << 64) - 1
FOLDED = (
    "The recording's calls and regions are folded, so it does not say when each ran. Record again "
    "without --no-timeline."
)
NO_ROWS = (
    "The rows of counts and their totals are left out: they count all threads together, and know "
    "no regions."
)
_MOST_NAMED = 12
_KERNELS_NAME_BYTES = 15


class Task(NamedTuple):
    """A thread under one name. After an exec or a renaming, its samples are another task's."""

    folder_rank: int
    rank: int
    pid: int
    tid: int
    name: str
    process_name: str


class Choices(NamedTuple):
    """What there is to select from."""

    #: None for a run that left no recording.
    folders: Folders | None
    origin_ns: int
    #: Finding them takes time, and most selections need none.
    tasks: Callable[[], list[Task]]
    #: What its tasks have.
    content: str


def sampled_tasks(legend: _native.Legend, folders: Folders | None) -> list[Task]:
    """By their ids, of which 0 stands for one that damage has lost."""
    ranks = folders.ranks if folders else {}
    return [
        Task(
            task["rank"],
            ranks.get((task["rank"], task["pid"]), task["rank"]),
            task["pid"],
            task["tid"],
            task["name"] or "",
            task["process_name"] or "",
        )
        for task in legend["tasks"]
    ]


def marked_tasks(folders: Folders, sampled: list[Task]) -> list[Task]:
    """The threads that have marks. Only samples tell their names. Without those, a process and its
    first thread are named after its program."""
    names: dict[tuple[int, int, int], list[tuple[str, str]]] = {}
    for task in sampled:
        key = task.folder_rank, task.pid, task.tid
        names.setdefault(key, []).append((task.name, task.process_name))
    found = []
    for folder in folders:
        for process in folder.with_functions():
            run, pid = process["run"], process["header"]["pid"]
            command = run["argv"] or run["pid_argv"]
            program = os.path.basename(command[0]) if command else ""
            for tid in dict.fromkeys(all_values(process, "tid")):
                own = program if tid == pid else "", program
                for both in [own, *names.get((folder.rank, pid, tid), ())]:
                    found.append(Task(folder.rank, process["rank"], pid, tid, *both))
    return found


class Selection(NamedTuple):
    """All conditions hold at once. The default selects everything."""

    #: On the common clock, and without its end.
    begin_ns: int = 0
    end_ns: int = FOREVER_NS
    tasks: frozenset[Task] | None = None
    regions: tuple[str, ...] = ()
    #: The conditions, as a report gives them.
    words: tuple[str, ...] = ()

    @property
    def has_span(self) -> bool:
        return self.begin_ns > 0 or self.end_ns < FOREVER_NS

    @property
    def has_rows(self) -> bool:
        """The sampler's rows can be told apart by their time alone."""
        return self.tasks is None and not self.regions

    def narrowed(
        self,
        choices: Choices,
        *,
        thread: Names | None = None,
        process: Names | None = None,
        rank: int | Iterable[int] | None = None,
        region: str | None = None,
        begin: float | None = None,
        end: float | None = None,
    ) -> Selection:
        """Takes the arguments of `Stacks.select`."""
        begin_ns, end_ns = _span_ns(choices.origin_ns, begin, end)
        tasks, regions, words = self.tasks, self.regions, list(self.words)
        given = {"thread": thread, "process": process, "rank": rank}
        wanted = {what: _each(names, what) for what, names in given.items() if names is not None}
        known = choices.tasks() if wanted else []
        for what, values in wanted.items():
            chosen = frozenset(t for v in values for t in _tasks_named(choices, known, what, v))
            tasks = chosen if tasks is None else tasks & chosen
            words += (f"{what} {value}" for value in values)
        if region is not None:
            regions += (_region_named(choices.folders, region),)
            words.append(f"region {region}")
        if begin is not None:
            words.append(f"from {seconds_text(begin)} s")
        if end is not None:
            words.append(f"up to {seconds_text(end)} s")
        span_ns = max(begin_ns, self.begin_ns), min(end_ns, self.end_ns)
        return Selection(*span_ns, tasks, regions, tuple(words))


def seconds_text(seconds: float) -> str:
    return f"{float(seconds):,.9f}".rstrip("0").rstrip(".")


def listed(names: Iterable[str]) -> str:
    return plain_text.listed([*map(plain_text.short, dict.fromkeys(names))], _MOST_NAMED)


def _each(given: Any, what: str) -> list[int | str]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    values = list(given) if several else [given]
    for value in values:
        if isinstance(value, bool) or not (isinstance(value, str) or hasattr(value, "__index__")):
            raise TypeError(f"{what} must be a number or a name, not {type(value).__name__}.")
    return [value if isinstance(value, str) else operator.index(value) for value in values]


def _number(value: int | str) -> int | None:
    if isinstance(value, int):
        return value
    return int(value) if value.strip().isdecimal() and len(value) < 30 else None


def _tasks_of_rank(folders: Folders | None, tasks: list[Task], rank: int | str) -> list[Task]:
    ranks = {task.rank for task in tasks}
    ranks |= {folder.rank for folder in folders} if folders else {0}
    if _number(rank) not in ranks:
        raise ArgumentError(
            f"There is no rank {rank!r}. Choose from {plain_text.named_ranks(ranks)}."
        )
    return [task for task in tasks if task.rank == _number(rank)]


def _tasks_named(choices: Choices, tasks: list[Task], what: str, value: int | str) -> list[Task]:
    """By id, or else by name: as it is, as the kernel shortens it, or in any case."""
    if what == "rank":
        return _tasks_of_rank(choices.folders, tasks, value)
    known = {t: (t.tid, t.name) if what == "thread" else (t.pid, t.process_name) for t in tasks}
    number, text = _number(value), str(value)
    cut = os.fsdecode(os.fsencode(text)[:_KERNELS_NAME_BYTES])
    named = [(task, name) for task, (_, name) in known.items() if name]
    found = (
        [task for task, (own, _) in known.items() if own == number]
        or [task for task, name in named if name in (text, cut) and isinstance(value, str)]
        or [task for task, name in named if name.lower() == cut.strip().lower()]
    )
    if not found:
        names = dict(known.values())
        others = listed(f"{own} ({name})" if name else str(own) for own, name in names.items())
        remedy = f"Choose from {others}." if others else f"There are no {choices.content} at all."
        if what == "thread" and number is None and not all(name for _, name in known.values()):
            remedy += " Only stack samples (-g) tell the system's names of other threads."
        raise ArgumentError(f"No {what} {value!r} has {choices.content}. {remedy}")
    return found


def region_names(folders: Folders | None) -> list[str]:
    """Raises unless it is known when each was open."""
    if folders is None:
        raise ArgumentError(
            "Only a recording has the program's regions, and run() makes none. Use "
            "stream(..., stacks=True, output=PATH).wait(), and then load(PATH).stacks."
        )
    names = dict.fromkeys(Parts(folders.processes, "region")["name"])
    if not names:
        raise ArgumentError(
            "The recording has no regions. Mark some in the program, with region() in Python or "
            "perfloom.h in C, and record again. Or select a span of time."
        )
    if are_folded(folders.processes):
        raise ArgumentError(FOLDED)
    return list(names)


def _region_named(folders: Folders | None, given: object) -> str:
    if not isinstance(given, str):
        raise TypeError(f"region must be a name, not {type(given).__name__}.")
    names = region_names(folders)
    alike = [name for name in names if name.strip().lower() == given.strip().lower()]
    if given not in names and len(alike) != 1:
        raise ArgumentError(f"There is no region {given!r}. Choose from {listed(names)}.")
    return given if given in names else alike[0]


def _seconds(given: Any, what: str) -> float:
    if isinstance(given, bool) or not hasattr(given, "__float__"):
        raise TypeError(f"{what} must be a number of seconds, not {type(given).__name__}.")
    if math.isnan(given):
        raise ArgumentError(f"{what} is not a number. Give the seconds since the start.")
    return float(given)


def _span_ns(origin_ns: int, begin: object, end: object) -> tuple[int, int]:
    first = -math.inf if begin is None else _seconds(begin, "begin")
    last = math.inf if end is None else _seconds(end, "end")
    if last < first:
        raise ArgumentError(
            f"The span ends at {last:g} s, before it starts at {first:g} s. Both count from the "
            "start of the measurement."
        )

    def moment(seconds: float) -> int:
        since_ns = round(min(max(seconds * 1e9, -1e20), 1e20))
        return min(max(origin_ns + since_ns, 0), FOREVER_NS)

    return moment(first), moment(last)
