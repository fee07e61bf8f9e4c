"""`compare --fail-above`: which rows decide, and what they decide."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from profiler._base import plain_text
from profiler._cli.terminal import OUR_FAILURE
from profiler._repeats.comparison import Change, Comparison
from profiler._repeats.comparison_text import change_of, interval_of, more_runs
from profiler._repeats.mismatches import shortfall
from profiler._repeats.repeats import has_succeeded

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


def _is_above(change: Change, difference: float, limit: float) -> bool:
    return difference > abs(change.a.mean or 0) * limit * (1 + 1e-9)


def _is_surely_above(change: Change, limit: float) -> bool:
    interval = change.interval
    return interval is not None and _is_above(change, interval[0], limit)


def _gates_by_default(comparison: Comparison, change: Change, limit: float) -> bool:
    if change.kind not in ("time", "event", "region") or change.figure == "calls":
        return False
    # A few events or microseconds double by chance, and would keep any gate from passing.
    is_tiny = max(change.a.mean or 0, change.b.mean or 0) <= comparison._least(change)
    is_left_out = is_tiny and change.difference is not None and not _is_surely_above(change, limit)
    return not is_left_out and not comparison._is_of_scheduler(change)


def _listed(changes: list[Change], with_intervals: bool = False) -> str:
    def describe(change: Change) -> str:
        interval = interval_of(change) if with_intervals else ""
        figures = change_of(change), f"({interval})" if interval else ""
        return " ".join(filter(None, [_label(change), *figures]))

    return plain_text.listed([*map(describe, changes)])


def _failed_runs(comparison: Comparison, gates_time: bool) -> Iterator[str]:
    """A program that gives up early looks fast."""
    sides = comparison.a, comparison.b
    runs = [(side, i) for side in sides for i in range(len(side.runs))]
    runs = [(side, i) for side, i in runs if i in side._used or i not in side._interrupted]
    endings = dict.fromkeys(side._ending(i) for side, i in runs)
    if len(endings) > 1:
        yield f"The runs ended in different ways ({'; '.join(endings)}). Record both again."
    elif not all(side.runs[i].complete for side, i in runs) or any(s._unreadable for s in sides):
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
    def __init__(self, comparison: Comparison, limit: float, patterns: list[str]) -> None:
        self.limit = limit
        self._patterns = patterns
        self._more_runs = more_runs(comparison)
        chosen = [
            change
            for change in comparison.changes
            if any(_matches(change, pattern) for pattern in patterns)
            or (not patterns and _gates_by_default(comparison, change, limit))
        ]
        self._by_rank = [row for row in chosen if comparison._depends_on_ranks(row)]
        self.rows = [row for row in chosen if not comparison._depends_on_ranks(row)]
        self._compared = [row for row in self.rows if row.difference is not None]
        self.failed: list[Change] = []
        #: Their means are above the limit, and noise may explain that.
        self.undecided: list[Change] = []
        for row in self._compared:
            if _is_above(row, difference := row.difference or 0, limit):
                is_sure = row.verdict == "higher" or _is_surely_above(row, limit)
                is_all_there_is = row.verdict == "unknown" and difference > comparison._least(row)
                (self.failed if is_sure or is_all_there_is else self.undecided).append(row)
        gates_time = any(_label(row) == "elapsed" for row in self.rows)
        #: Why it can't pass, even if no row fails.
        self.obstacles = [*_failed_runs(comparison, gates_time), *self._gaps(comparison)]
        if self.undecided:
            self.obstacles.append(
                f"Above {limit * 100:g}%, but noise may explain it: "
                f"{_listed(self.undecided, with_intervals=True)}. {self._more_runs}"
            )

    def _gaps(self, comparison: Comparison) -> Iterator[str]:
        for pattern in self._patterns:
            if any(_matches(row, pattern) for row in self._by_rank):
                yield (
                    f"--gate {pattern!r} takes figures that depend on the number of ranks, which "
                    "differs. Record both with the same number, or gate elapsed alone."
                )
            elif not any(_matches(row, pattern) for row in self._compared):
                yield (
                    f"--gate {pattern!r} matches nothing that both sides have. Take a name from "
                    "the comparison, which has all with -n 0."
                )
        if not self._compared and not self._patterns:
            yield "The two sides have nothing in common. Record both again."
        kinds = {row.kind for row in self._compared}
        for label, side in ("A", comparison.a), ("B", comparison.b):
            if said := next(filter(None, (shortfall(r, kinds) for r in side._used.values())), ""):
                yield f"{label}: {said} Record it again, or choose other rows with --gate."

    @property
    def status(self) -> int:
        return INCREASED if self.failed else OUR_FAILURE if self.obstacles else 0

    def describe(self) -> Iterator[str]:
        limit = f"{self.limit * 100:g}%"
        which = ", ".join(self._patterns) or _BY_DEFAULT
        yield f"The gate has {plain_text.plural(len(self._compared), 'row')}: {which}."
        if lonely := [row for row in self.rows if row.difference is None]:
            yield f"Not gated, as they are on one side only: {_listed(lonely)}."
        if self._by_rank:
            count = plain_text.plural(len(self._by_rank), "row")
            yield f"Not gated, as the numbers of ranks differ: {count}."
        if any(not row._has_repeats and row.figure != "calls" for row in self._compared):
            yield (
                "Without repeats, noise can cause an increase or hide one, above all in times. "
                + self._more_runs
            )
        if self.failed:
            failed = _listed(self.failed, with_intervals=True)
            yield f"Failed. Higher by more than {limit}: {failed}."
        elif self.undecided:
            yield f"Can't tell. Above {limit}, but within the noise: {_listed(self.undecided)}."
        elif self.obstacles:
            yield f"Can't tell whether any is higher by more than {limit}."
        else:
            yield f"Passed. None is higher by more than {limit}."
