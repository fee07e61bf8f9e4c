"""`compare --fail-above`: which rows decide, and what they decide."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import numpy
from numpy.typing import NDArray

from profiler._base import plain_text
from profiler._cli.terminal import OUR_FAILURE
from profiler._repeats.changes import Change, Changes
from profiler._repeats.comparison_text import change_of, interval_of, more_runs
from profiler._repeats.keys import KINDS, Key, Keys
from profiler._repeats.mismatches import shortfall
from profiler._repeats.series import has_succeeded
from profiler._tables.table import Mapped

#: The exit status for an increase.
INCREASED = 1

_BY_DEFAULT = "the time and the events, but for the scheduler's, of the run and of each region"
_MAIN_FIGURES = "seconds", "count", "total"


def _label(change: Change) -> str:
    is_whole = change.kind in ("time", "event")
    return change.name if is_whole else f"{change.kind}:{change.name}:{change.figure}"


def _matches(key: Key, pattern: str) -> bool:
    """Names such as `operator[]` are tried as they are, and not only as a glob."""
    wanted = [pattern] if key.figure in _MAIN_FIGURES else []
    if pattern.endswith(f":{key.figure}"):
        wanted.append(pattern.removesuffix(f":{key.figure}"))
    names = key.name, f"{key.kind}:{key.name}"
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in wanted)


def _matching(keys: Keys, pattern: str) -> NDArray[Any]:
    named = (figure for figure in keys.figures if pattern.endswith(f":{figure}"))
    is_match = keys.has_figure(*_MAIN_FIGURES, *named)
    for row in numpy.flatnonzero(is_match):
        is_match[row] = _matches(keys[int(row)], pattern)
    return is_match


def _above(changes: Changes, is_chosen: NDArray[Any], limit: float) -> tuple[Any, Any]:
    """For each row whether it is chosen and above the limit, and whether its whole interval is."""
    most = abs(changes.mean_a) * limit * (1 + 1e-9)
    is_above = is_chosen & (changes.mean_b - changes.mean_a > most)
    is_surely_above = numpy.zeros_like(is_above)
    for row in changes.where(is_above & changes.has_repeats):
        interval = changes[row].interval
        is_surely_above[row] = interval is not None and interval[0] > most[row]
    return is_above, is_surely_above


def _listed(changes: Changes, rows: Any, with_intervals: bool = False) -> str:
    def describe(row: int) -> str:
        change = changes[row]
        interval = interval_of(change) if with_intervals else ""
        figures = change_of(change), f"({interval})" if interval else ""
        return " ".join(filter(None, [_label(change), *figures]))

    return plain_text.listed(Mapped(describe, rows))


def _failed_runs(changes: Changes, gates_time: bool) -> Iterator[str]:
    """A program that gives up early looks fast."""
    sides = changes.sides.values()
    runs = [(side, i) for side in sides for i in range(len(side.runs))]
    runs = [(side, i) for side, i in runs if i in side.used or i not in side.interrupted]
    endings = dict.fromkeys(side.ending(i) for side, i in runs)
    if len(endings) > 1:
        yield f"The runs ended in different ways ({'; '.join(endings)}). Record both again."
    elif not all(side.runs[i].complete for side, i in runs) or any(s.unreadable for s in sides):
        yield "Some runs crashed, are damaged or have lost data. `perfloom report` tells why."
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
    def __init__(self, changes: Changes, limit: float, patterns: list[str]) -> None:
        self.limit = limit
        self._changes, self._more_runs = changes, more_runs(changes)
        keys, least = changes.keys, changes.least()
        self._matches = {pattern: _matching(keys, pattern) for pattern in patterns}
        if patterns:
            is_chosen = numpy.any([*self._matches.values()], axis=0)
        else:
            is_chosen = keys.has_kind("time", "event", "region") & ~keys.has_figure("calls")
            is_chosen &= ~changes.is_of_scheduler()
        is_above, is_surely_above = _above(changes, is_chosen, limit)
        if not patterns:
            # A few events or microseconds double by chance, and would keep any gate from passing.
            is_tiny = numpy.maximum(changes.mean_a, changes.mean_b) <= least
            is_chosen &= is_surely_above | ~is_tiny

        #: These three have an item for each row of the comparison's keys.
        self.is_gated = is_chosen & ~changes.depends_on_ranks()
        is_above &= self.is_gated
        is_all_there_is = changes.has_verdict("unknown") & (changes.mean_b - changes.mean_a > least)
        self.has_failed = is_above & (
            changes.has_verdict("higher") | is_surely_above | is_all_there_is
        )
        #: The mean is above the limit, and noise may explain that.
        self.is_undecided = is_above & ~self.has_failed

        is_one_sided = changes.has_verdict("only-a", "only-b")
        self._one_sided = changes.where(self.is_gated & is_one_sided)
        self._compared = changes.where(self.is_gated & ~is_one_sided)
        self._by_rank = changes.where(is_chosen & ~self.is_gated)
        self._failed = changes.where(self.has_failed)
        self._undecided = changes.where(self.is_undecided)
        gates_time = len(changes.where(self.is_gated & keys.has_kind("time"))) > 0
        #: Why it can't pass, even if no row fails.
        self.obstacles = [*_failed_runs(changes, gates_time), *self._gaps()]
        if len(self._undecided):
            self.obstacles.append(
                f"Above {limit * 100:g}%, but noise may explain it: "
                f"{_listed(changes, self._undecided, with_intervals=True)}. {self._more_runs}"
            )

    def _gaps(self) -> Iterator[str]:
        for pattern, is_match in self._matches.items():
            if is_match[self._by_rank].any():
                yield (
                    f"--gate {pattern!r} takes figures that depend on the number of ranks, which "
                    "differs. Record both with the same number, or gate elapsed alone."
                )
            elif not is_match[self._compared].any():
                yield (
                    f"--gate {pattern!r} matches nothing that both sides have. Take a name from "
                    "the comparison, which has all with -n 0."
                )
        if not len(self._compared) and not self._matches:
            yield "The two sides have nothing in common. Record both again."
        kinds = {KINDS[kind] for kind in numpy.unique(self._changes.keys.kind[self._compared])}
        for label, side in self._changes.sides.items():
            if said := next(filter(None, (shortfall(r, kinds) for r in side.used.values())), ""):
                yield f"{label}: {said} Record it again, or choose other rows with --gate."

    @property
    def status(self) -> int:
        return INCREASED if len(self._failed) else OUR_FAILURE if self.obstacles else 0

    def describe(self) -> Iterator[str]:
        changes, limit = self._changes, f"{self.limit * 100:g}%"
        which = ", ".join(self._matches) or _BY_DEFAULT
        yield f"The gate has {plain_text.plural(len(self._compared), 'row')}: {which}."
        if len(self._one_sided):
            yield f"Not gated, as they are on one side only: {_listed(changes, self._one_sided)}."
        if len(self._by_rank):
            count = plain_text.plural(len(self._by_rank), "row")
            yield f"Not gated, as the numbers of ranks differ: {count}."
        if not (changes.has_repeats | changes.keys.has_figure("calls"))[self._compared].all():
            yield (
                "Without repeats, noise can cause an increase or hide one, above all in times. "
                + self._more_runs
            )
        if len(self._failed):
            failed = _listed(changes, self._failed, with_intervals=True)
            yield f"Failed. Higher by more than {limit}: {failed}."
        elif len(self._undecided):
            undecided = _listed(changes, self._undecided)
            yield f"Can't tell. Above {limit}, but within the noise: {undecided}."
        elif self.obstacles:
            yield f"Can't tell whether any is higher by more than {limit}."
        else:
            yield f"Passed. None is higher by more than {limit}."
