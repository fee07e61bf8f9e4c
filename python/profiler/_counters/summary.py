"""What is known about a measurement apart from its rows."""

from __future__ import annotations

from profiler import _native
from profiler._base.errors import Lines
from profiler._counters.counts import (
    MACHINE_WIDE,
    Counts,
    by_text,
    is_counted,
    unique_keys,
    value_of,
)
from profiler._counters.metrics import cpu_suffix

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from profiler._counters.counts import Event

# SIGHUP, SIGINT, SIGPIPE and SIGTERM ask a program to end. Any other signal cuts it short.
_POLITE = (1, 2, 13, 15)

_POLLING = {
    _native.POLLING_FOR_THREADS: "after the target started a thread or a child,",
    _native.POLLING_FOR_THROTTLING: "after the kernel throttled the samples (raise the count),",
    _native.POLLING_FOR_REFUSAL: "as the kernel can't sample these events together,",
}


def describe_refusals(reasons: dict[str, str], *more: str) -> str:
    return Lines.of(*(f"Cannot count {names}: {why}" for names, why in by_text(reasons)), *more)


class Facts:
    """A copy of all that a timeline knows apart from its rows."""

    def __init__(self, native: _native.Facts) -> None:
        self.native = native
        self.run = native["run"]
        self.progress = native["progress"]
        #: If only the rows in a span of time were read.
        self.span = native["span"] if native["span"]["is_set"] else None
        self.end = native["end"] if native["stage"] == _native.STAGE_ENDED else None
        #: What is damaged, and what failed.
        self.damage = list(native["problems"])
        if failure := native["stacks"]["failure"]:
            self.damage.append(f"The sampling of stacks ended early. {failure}")
        #: That, and the processes that the recorder knew to be missing.
        self.problems = self.damage + [
            loss["message"] for loss in native["losses"] if not loss["is_notice"]
        ]
        self.keys = unique_keys(c["name"] + cpu_suffix(c) for c in self.run["columns"])

    @staticmethod
    def of(timeline: _native.Timeline) -> Facts:
        return Facts(_native.timeline_facts(timeline))

    @property
    def has_stacks(self) -> bool:
        return bool(self.run["stacks"]["unwinding"])

    def events(self) -> Iterator[Event]:
        return zip(self.keys, self.run["columns"], self.progress["totals"], strict=True)

    def unscaled(self) -> Facts:
        """The same, with the raw counts as the totals."""
        from copy import deepcopy

        facts = deepcopy(self)
        for total in facts.progress["totals"]:
            total["count"] = total["raw"]
        return facts

    def without_events(self) -> Facts:
        native = self.native.copy()
        native["run"] = {**self.run, "columns": []}
        native["progress"] = {**self.progress, "totals": []}
        return Facts(native)

    def scales(self) -> list[float]:
        return [column["scale"] for column in self.run["columns"]]


class Summary(Counts):
    """The attributes that a result and a live stream share."""

    def _facts(self) -> Facts:
        raise NotImplementedError

    def _events(self) -> Iterator[Event]:
        return self._facts().events()

    def _why_not_counted(self, total: _native.Total) -> str:
        if (span := self._facts().span) and not span["rows"]:
            return "no row is selected."
        if total["lost_ns"]:
            has_others = len({column["group"] for column in self._facts().run["columns"]}) > 1
            last = "make one run per group" if has_others else "end other profilers"
            return (
                "its group never got a turn on the PMU. Measure a longer run, count fewer hardware "
                f"events at once, or {last}."
            )
        if self._facts().end is None:
            return "no row has been read."
        return (
            "the kernel removed its counter, as it does when a setuid or unreadable program "
            "starts. Run perfloom as that program's owner."
        )

    def _notes(self) -> list[list[str]]:
        facts, notes = self._facts(), super()._notes()
        if facts.run["every"] and facts.end and facts.end["polling"] in _POLLING:
            notes[facts.run["trigger"]].insert(
                0,
                f"{_POLLING[facts.end['polling']]} rows came from reading the counters every "
                "0.25 ms, so they lie a little past each multiple.",
            )
        if any(loss["unseen_ns"] for loss in facts.native["losses"]):
            for texts, (_, column, total) in zip(notes, facts.events(), strict=True):
                if is_counted(total) and not column["flags"] & _native.COLUMN_MACHINE_WIDE:
                    texts.insert(0, "too low and not scaled, as some processes were not counted.")
        needless = MACHINE_WIDE if facts.run["system_wide"] else None
        return [[note for note in texts if note != needless] for texts in notes]

    @property
    def per_cpu(self) -> dict[int, dict[str, float | None]]:
        """The totals of each CPU, if they were asked for."""
        cpus: dict[int, dict[str, float | None]] = {}
        for key, column, total in self._facts().events():
            if suffix := cpu_suffix(column):
                name = "".join(key.rsplit(suffix, 1))
                cpus.setdefault(column["cpu"], {})[name] = value_of(column, total)
        return dict(sorted(cpus.items()))

    @property
    def per_thread(self) -> dict[int, dict[str, float | None]]:
        """The totals of each thread id, with all that it started, if they were asked for."""
        facts = self._facts()
        return {
            thread["tid"]: {
                key: value_of(column, total)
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
        facts = self._facts()
        return (facts.progress["time_ns"] - facts.native["span"]["begin_ns"]) / 1e9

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
        """False if the end or a process is missing, data is damaged, or the program crashed."""
        return self._is_intact and not self._facts().problems

    @property
    def _is_intact(self) -> bool:
        """As `complete`, but processes may be missing."""
        facts = self._facts()
        if facts.end is None or facts.damage:
            return False
        was_ended = facts.end["ending"] != _native.ENDED_BY_EXIT
        return was_ended or facts.end["returncode"] >= 0 or -facts.end["returncode"] in _POLITE

    @property
    def timed_out(self) -> bool:
        """Whether the timeout ended the target."""
        end = self._facts().end
        return end is not None and end["ending"] == _native.ENDED_BY_TIMEOUT


def facts_of(summary: Summary) -> Facts:
    return summary._facts()


def is_intact(summary: Summary) -> bool:
    """As `complete`, but processes may be missing."""
    return summary._is_intact
