"""What is known about a measurement apart from its rows."""

from __future__ import annotations

from profiler import _native
from profiler._metrics import Metric, cpu_suffix, find_metrics

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Literal, TypeAlias

    Status: TypeAlias = Literal["exact", "estimated", "not-counted", "unsupported"]

_STATUS: dict[int, Status] = {
    _native.STATUS_EXACT: "exact",
    _native.STATUS_ESTIMATED: "estimated",
    _native.STATUS_NOT_COUNTED: "not-counted",
    _native.STATUS_UNSUPPORTED: "unsupported",
}


# SIGHUP, SIGINT, SIGPIPE and SIGTERM ask a program to end. Any other signal cuts it short.
_POLITE = (1, 2, 13, 15)

_POLLING = {
    _native.POLLING_FOR_THREADS: "after the target started a thread or a child,",
    _native.POLLING_FOR_THROTTLING: "after the kernel throttled the samples (raise the count),",
    _native.POLLING_FOR_REFUSAL: "as the kernel can't sample these events together,",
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


def describe_refusals(reasons: dict[str, str]) -> str:
    return "\n".join(f"Cannot count {names}: {reason}" for names, reason in by_text(reasons))


class Facts:
    """A copy of all that a timeline knows apart from its rows."""

    def __init__(self, native: _native.Facts) -> None:
        self.native = native
        self.run = native["run"]
        self.progress = native["progress"]
        self.end = native["end"] if native["stage"] == _native.STAGE_ENDED else None
        self.names = [column["name"] + cpu_suffix(column) for column in self.run["columns"]]
        self.keys = unique_keys(self.names)

    @staticmethod
    def of(timeline: _native.Timeline) -> Facts:
        return Facts(_native.timeline_facts(timeline))

    def events(self) -> Iterator[tuple[str, _native.Column, _native.Total]]:
        return zip(self.keys, self.run["columns"], self.progress["totals"], strict=True)

    def unscaled(self) -> Facts:
        """The same, with the raw counts as the totals."""
        from copy import deepcopy

        facts = deepcopy(self)
        for total in facts.progress["totals"]:
            total["count"] = total["raw"]
        return facts

    def scales(self) -> list[float]:
        return [column["scale"] for column in self.run["columns"]]


def _value(column: _native.Column, total: _native.Total) -> float | None:
    if total["status"] in (_native.STATUS_NOT_COUNTED, _native.STATUS_UNSUPPORTED):
        return None
    return total["count"] * column["scale"] if column["scale"] else total["count"]


def _why_not_counted(total: _native.Total, has_ended: bool) -> str:
    if total["lost_ns"]:
        return (
            "its group never got a turn on the PMU. Measure a longer run, count fewer hardware "
            "events at once, or make one run per group."
        )
    if not has_ended:
        return "no row has been read."
    return (
        "the kernel removed its counter, as it does when a setuid or unreadable program starts. "
        "Run perfloom as that program's owner."
    )


def _notes(facts: Facts, column: _native.Column, total: _native.Total) -> Iterator[str]:
    is_trigger = facts.run["every"] and column is facts.run["columns"][facts.run["trigger"]]
    if is_trigger and facts.end and facts.end["polling"] in _POLLING:
        yield (
            f"{_POLLING[facts.end['polling']]} rows came from reading the counters every 0.25 ms, "
            "so they lie a little past each multiple."
        )
    if column["flags"] & _native.COLUMN_USER_ONLY:
        yield (
            "user mode only. To count the kernel too, run `sudo sysctl "
            "kernel.perf_event_paranoid=1`, or run as root."
        )
    if column["flags"] & _native.COLUMN_MACHINE_WIDE and not facts.run["system_wide"]:
        yield "machine-wide, so other programs are in the count."
    if column["flags"] & _native.COLUMN_RAW_CODE and _value(column, total) == 0:
        yield "a raw code that the CPU does not implement reads 0 too. Check the CPU's manual."
    if column["note"]:
        yield f"{column['note']}."


class Summary:
    """The attributes that a result and a live stream share. Dicts have a key for each column."""

    def _facts(self) -> Facts:
        raise NotImplementedError

    @property
    def columns(self) -> list[str]:
        """The events' names as they were given; with `per_cpu`, NAME@cpuN."""
        return list(self._facts().names)

    @property
    def totals(self) -> dict[str, float | None]:
        """Each event's count, or None if it was not counted."""
        return {key: _value(column, total) for key, column, total in self._facts().events()}

    @property
    def status(self) -> dict[str, Status]:
        """How far each total can be trusted."""
        return {key: _STATUS[total["status"]] for key, _, total in self._facts().events()}

    @property
    def coverage(self) -> dict[str, float]:
        """The share of the target's running time in which each event was counted, from 0 to 1."""
        return {
            key: total["running_ns"] / (total["running_ns"] + total["lost_ns"])
            if total["lost_ns"]
            else float(total["status"] == _native.STATUS_EXACT)
            for key, _, total in self._facts().events()
        }

    @property
    def reasons(self) -> dict[str, str]:
        """For each total that is None, the cause and the remedy."""
        facts = self._facts()
        return {
            key: column["reason"] or _why_not_counted(total, facts.end is not None)
            for key, column, total in facts.events()
            if _value(column, total) is None
        }

    @property
    def notes(self) -> dict[str, str]:
        """For each event that counts something else than one might expect, what that is."""
        facts = self._facts()
        notes = {
            key: " Also: ".join(_notes(facts, column, total))
            for key, column, total in facts.events()
            if not column["reason"]
        }
        return {key: note for key, note in notes.items() if note}

    @property
    def metrics(self) -> dict[str, float | None]:
        """The ratios that these events give, such as "ipc". None where an input is missing."""
        totals = list(self.totals.values())
        return {key: metric.of(totals, self.seconds) for key, metric in self._metrics().items()}

    def _metrics(self) -> dict[str, Metric]:
        found = list(find_metrics(self._facts().run["columns"]))
        return dict(zip(unique_keys(metric.name for metric in found), found, strict=True))

    @property
    def units(self) -> dict[str, str]:
        """Such as "ns" or "Joules"; "" for a plain count."""
        return {key: column["unit"] or "" for key, column, _ in self._facts().events()}

    @property
    def user_only(self) -> list[str]:
        """The events that leave out kernel mode because this user may not count it."""
        return self._flagged(_native.COLUMN_USER_ONLY)

    @property
    def machine_wide(self) -> list[str]:
        """The events that count all programs, not only the target."""
        return self._flagged(_native.COLUMN_MACHINE_WIDE)

    def _flagged(self, flag: int) -> list[str]:
        return [key for key, column, _ in self._facts().events() if column["flags"] & flag]

    @property
    def per_cpu(self) -> dict[int, dict[str, float | None]]:
        """The totals of each CPU, if they were asked for."""
        cpus: dict[int, dict[str, float | None]] = {}
        for key, column, total in self._facts().events():
            if suffix := cpu_suffix(column):
                name = "".join(key.rsplit(suffix, 1))
                cpus.setdefault(column["cpu"], {})[name] = _value(column, total)
        return dict(sorted(cpus.items()))

    @property
    def per_thread(self) -> dict[int, dict[str, float | None]]:
        """The totals of each thread id, with all that it started, if they were asked for."""
        facts = self._facts()
        return {
            thread["tid"]: {
                key: _value(column, total)
                for (key, column, _), total in zip(facts.events(), thread["totals"], strict=True)
                if not column["flags"] & _native.COLUMN_MACHINE_WIDE
            }
            for thread in facts.progress["threads"]
        }

    @property
    def thread_names(self) -> dict[int, str]:
        return {t["tid"]: t["name"] or "" for t in self._facts().progress["threads"]}

    @property
    def command(self) -> list[str]:
        """Of the process that was attached to, or else of the program that was started."""
        run = self._facts().run
        return list(run["pid_argv"] or run["argv"])

    @property
    def host(self) -> str:
        return self._facts().native["header"]["host"] or ""

    @property
    def cpu(self) -> str:
        return self._facts().native["header"]["cpu"] or ""

    @property
    def kernel(self) -> str:
        return self._facts().native["header"]["kernel"] or ""

    @property
    def start_time(self) -> float:
        """What `times` count from, in seconds since 1970 as `time.time()` gives them."""
        header, started = self._facts().native["header"], self._facts().native["started"]
        waited = started["monotonic_ns"] - header["monotonic_ns"] if started["monotonic_ns"] else 0
        return (header["realtime_ns"] + waited) / 1e9

    @property
    def pid(self) -> int | None:
        """None for a cgroup or the machine, unless a program was started too."""
        return self._facts().native["started"]["pid"] or None

    @property
    def sample_period(self) -> float | None:
        """In seconds, or None if there are no ticks."""
        return self._facts().run["period_ns"] / 1e9 or None

    @property
    def seconds(self) -> float:
        """The time from exec to the latest row."""
        return self._facts().progress["time_ns"] / 1e9

    @property
    def missed(self) -> int:
        """The ticks that produced no row."""
        return self._facts().progress["missed"]

    @property
    def every(self) -> tuple[str, int] | None:
        """The event and the count that make a tick, if there is no period."""
        run = self._facts().run
        return (run["columns"][run["trigger"]]["name"], run["every"]) if run["every"] else None

    @property
    def lost(self) -> int:
        """The samples that the kernel dropped because its ring was full. Known at the end."""
        end = self._facts().end
        return end["lost"] if end else 0

    @property
    def throttled(self) -> bool:
        """Whether the kernel held samples back for coming too fast. Known at the end."""
        end = self._facts().end
        return end is not None and end["throttled"] > 0

    @property
    def returncode(self) -> int | None:
        """As in subprocess: negative for a signal. None if no program's end was seen."""
        facts = self._facts()
        return facts.end["returncode"] if facts.end and facts.run["argv"] else None

    @property
    def complete(self) -> bool:
        """False if the final row is missing, the data is damaged, or the program crashed."""
        facts = self._facts()
        if facts.end is None or facts.native["problems"]:
            return False
        was_ended = facts.end["ending"] != _native.ENDED_BY_EXIT
        return was_ended or facts.end["returncode"] >= 0 or -facts.end["returncode"] in _POLITE

    @property
    def timed_out(self) -> bool:
        """Whether the timeout ended the target."""
        end = self._facts().end
        return end is not None and end["ending"] == _native.ENDED_BY_TIMEOUT
