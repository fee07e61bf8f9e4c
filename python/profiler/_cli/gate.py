"""`compare --fail-above`: which rows decide, and what they decide."""

import math
from collections.abc import Iterator
from fnmatch import fnmatchcase

from profiler import _text
from profiler._cli.terminal import OUR_FAILURE
from profiler._comparison import Change, Comparison
from profiler._comparison_text import change_of
from profiler._repeats import has_succeeded

#: The exit status for an increase.
INCREASED = 1

_BY_DEFAULT = "the time and the events, but for the scheduler's, of the run and of each region"
_MAIN_FIGURES = "seconds", "count", "total"


def _label(change: Change) -> str:
    is_whole = change.kind in ("time", "event")
    return change.name if is_whole else f"{change.kind}:{change.name}:{change.figure}"


def _matches(change: Change, pattern: str) -> bool:
    """Names such as `operator[]` are tried as they are, and not only as a glob."""
    wanted = [pattern] * (change.figure in _MAIN_FIGURES)
    if pattern.endswith(f":{change.figure}"):
        wanted.append(pattern.removesuffix(f":{change.figure}"))
    names = change.name, f"{change.kind}:{change.name}"
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in wanted)


def _gates_by_default(comparison: Comparison, change: Change) -> bool:
    is_cost = change.figure != "calls" and not comparison._is_of_scheduler(change)
    return is_cost and change.kind in ("time", "event", "region")


def _listed(changes: list[Change]) -> str:
    return _text.listed([f"{_label(change)} {change_of(change)}".rstrip() for change in changes])


def _failed_runs(comparison: Comparison, gates_time: bool) -> Iterator[str]:
    """A program that gives up early looks fast."""
    sides = comparison.a, comparison.b
    runs = [(side, i) for side in sides for i in range(len(side.runs))]
    runs = [(side, i) for side, i in runs if i in side._used or i not in side._interrupted]
    endings = dict.fromkeys(side._ending(i) for side, i in runs)
    if len(endings) > 1:
        yield f"The runs ended in different ways ({'; '.join(endings)}). Record both again."
    elif not all(side.runs[i].complete for side, i in runs) or any(s._unreadable for s in sides):
        yield "Some runs crashed or are damaged. Record them again."
    elif not (failed := [side.runs[i] for side, i in runs if not has_succeeded(side.runs[i])]):
        return
    elif not failed[0].timed_out:
        yield (
            f"No run succeeded ({next(iter(endings))}). If that is how the program should end, "
            "record it as sh -c 'COMMAND; true'."
        )
    elif gates_time:
        yield (
            "Every run timed out, so the elapsed time is only the timeout. Raise that, or choose "
            "other rows with --gate."
        )


class Gate:
    def __init__(self, comparison: Comparison, limit: float, patterns: list[str]) -> None:
        self.limit = limit
        self._patterns = patterns
        self.rows = [
            change
            for change in comparison.changes
            if any(_matches(change, pattern) for pattern in patterns)
            or (not patterns and _gates_by_default(comparison, change))
        ]
        self._compared = [row for row in self.rows if row.difference is not None]
        self._above = [row for row in self._compared if self._rise(row) > limit * (1 + 1e-9)]
        self.failed = [
            row
            for row in self._above
            if row.verdict == "higher"
            or (row.verdict == "unknown" and (row.difference or 0) > comparison._least(row))
        ]
        gates_time = any(_label(row) == "elapsed" for row in self.rows)
        #: Why it can't pass, even if no row fails.
        self.obstacles = [*_failed_runs(comparison, gates_time), *self._gaps()]

    @staticmethod
    def _rise(change: Change) -> float:
        return math.inf if change.relative is None and change.difference else change.relative or 0

    def _gaps(self) -> Iterator[str]:
        for pattern in self._patterns:
            if not any(_matches(row, pattern) for row in self._compared):
                yield (
                    f"--gate {pattern!r} matches nothing that both sides have. `perfloom compare "
                    "-n 0` shows the names."
                )
        if not self._compared and not self._patterns:
            yield "The two sides have nothing in common. Record both again."

    @property
    def status(self) -> int:
        return INCREASED if self.failed else OUR_FAILURE if self.obstacles else 0

    def describe(self) -> Iterator[str]:
        limit = f"{self.limit * 100:g}%"
        which = ", ".join(self._patterns) or _BY_DEFAULT
        yield f"The gate has {_text.plural(len(self._compared), 'row')}: {which}."
        if lonely := [row for row in self.rows if row.difference is None]:
            yield f"Not gated, as they are on one side only: {_listed(lonely)}."
        if noisy := [row for row in self._above if row not in self.failed]:
            yield f"Above {limit}, but within the noise: {_listed(noisy)}. More runs may tell."
        if any(not row._has_repeats and row.figure != "calls" for row in self._compared):
            yield (
                "Without repeats, noise can cause an increase or hide one, above all in times. "
                "Record both sides with -r 10."
            )
        if self.failed:
            yield f"Failed. Higher by more than {limit}: {_listed(self.failed)}."
        elif not self.obstacles:
            yield f"Passed. None is surely higher, and by more than {limit}."
