"""A total for each event, with how far it can be trusted."""

from __future__ import annotations

from profiler import _native
from profiler._counters.metrics import Metric, cpu_suffix, find_metrics

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Literal, TypeAlias

    Status: TypeAlias = Literal["exact", "estimated", "not-counted", "unsupported"]
    #: A column after its key, with its total.
    Event: TypeAlias = tuple[str, _native.Column, _native.Total]

MACHINE_WIDE = "machine-wide, so other programs are in the count."

STATUS_NAMES: dict[int, Status] = {
    _native.STATUS_EXACT: "exact",
    _native.STATUS_ESTIMATED: "estimated",
    _native.STATUS_NOT_COUNTED: "not-counted",
    _native.STATUS_UNSUPPORTED: "unsupported",
}


def unique_keys(names: Iterable[str]) -> list[str]:
    """A name that comes again, as `cycles` may in each group, gets #2, #3 and so on."""
    keys: list[str] = []
    seen: dict[str, int] = {}
    for name in names:
        seen[name] = seen.get(name, 0) + 1
        keys.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return keys


def by_text(texts: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each distinct text, after the names that share it."""
    for text in dict.fromkeys(texts.values()):
        yield ", ".join(name for name in texts if texts[name] == text), text


def is_counted(total: _native.Total) -> bool:
    return total["status"] in (_native.STATUS_EXACT, _native.STATUS_ESTIMATED)


def value_from(scale: float, status: int, count: int) -> float | None:
    if status in (_native.STATUS_NOT_COUNTED, _native.STATUS_UNSUPPORTED):
        return None
    return count * scale if scale else count


def value_of(column: _native.Column, total: _native.Total) -> float | None:
    return value_from(column["scale"], total["status"], total["count"])


def coverage_from(status: int, running_ns: int, lost_ns: int) -> float:
    return running_ns / (running_ns + lost_ns) if lost_ns else float(status == _native.STATUS_EXACT)


def _notes_on(column: _native.Column, total: _native.Total) -> Iterator[str]:
    if column["flags"] & _native.COLUMN_USER_ONLY:
        yield (
            "user mode only. Counting the kernel too needs `sudo sysctl "
            "kernel.perf_event_paranoid=1` on the host, or CAP_PERFMON, which root has outside a "
            "container."
        )
    if column["flags"] & _native.COLUMN_MACHINE_WIDE:
        yield MACHINE_WIDE
    if column["flags"] & _native.COLUMN_RAW_CODE and value_of(column, total) == 0:
        yield "a raw code that the CPU does not implement reads 0 too. Check the CPU's manual."
    if column["note"]:
        yield f"{column['note']}."


class Counts:
    """What a run and a region have in common. Dicts have a key for each column."""

    def _events(self) -> Iterator[Event]:
        raise NotImplementedError

    def _why_not_counted(self, total: _native.Total) -> str:
        raise NotImplementedError

    @property
    def seconds(self) -> float | None:
        raise NotImplementedError

    def _notes(self) -> list[list[str]]:
        return [list(_notes_on(column, total)) for _, column, total in self._events()]

    @property
    def columns(self) -> list[str]:
        """The events' names as they were given; with `per_cpu`, NAME@cpuN."""
        return [column["name"] + cpu_suffix(column) for _, column, _ in self._events()]

    @property
    def totals(self) -> dict[str, float | None]:
        """Each event's count, or None if it was not counted."""
        return {key: value_of(column, total) for key, column, total in self._events()}

    @property
    def status(self) -> dict[str, Status]:
        """How far each total can be trusted."""
        return {key: STATUS_NAMES[total["status"]] for key, _, total in self._events()}

    @property
    def coverage(self) -> dict[str, float]:
        """The share of the target's running time in which each event was counted, from 0 to 1."""
        return {
            key: coverage_from(total["status"], total["running_ns"], total["lost_ns"])
            for key, _, total in self._events()
        }

    @property
    def reasons(self) -> dict[str, str]:
        """For each total that is None, the cause and the remedy."""
        return {
            key: column["reason"] or self._why_not_counted(total)
            for key, column, total in self._events()
            if value_of(column, total) is None
        }

    @property
    def notes(self) -> dict[str, str]:
        """For each event that counts something else than one might expect, what that is."""
        return {
            key: " Also: ".join(notes)
            for (key, column, _), notes in zip(self._events(), self._notes(), strict=True)
            if notes and not column["reason"]
        }

    @property
    def metrics(self) -> dict[str, float | None]:
        """The ratios that these events give, such as "ipc". None where an input is missing."""
        totals = list(self.totals.values())
        return {key: metric.of(totals, self.seconds) for key, metric in self._metrics().items()}

    def _metrics(self) -> dict[str, Metric]:
        found = list(find_metrics([column for _, column, _ in self._events()]))
        return dict(zip(unique_keys(metric.name for metric in found), found, strict=True))

    @property
    def units(self) -> dict[str, str]:
        """Such as "ns" or "Joules"; "" for a plain count."""
        return {key: column["unit"] or "" for key, column, _ in self._events()}

    @property
    def user_only(self) -> list[str]:
        """The events that leave out kernel mode because this user may not count it."""
        return self._flagged(_native.COLUMN_USER_ONLY)

    @property
    def machine_wide(self) -> list[str]:
        """The events that count all programs, not only the target."""
        return self._flagged(_native.COLUMN_MACHINE_WIDE)

    def _flagged(self, flag: int) -> list[str]:
        return [key for key, column, _ in self._events() if column["flags"] & flag]


def metrics_of(counts: Counts) -> dict[str, Metric]:
    """How each of its `metrics` is derived."""
    return counts._metrics()
