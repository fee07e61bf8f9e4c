"""The events of this machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from profiler import _native
from profiler._base import checks
from profiler._base.errors import UnsupportedEventError, as_text
from profiler._counters.summary import describe_refusals

_NEEDS_MASK = "it needs a unit mask. Use one of the names in its unit_masks."


class EventInfo:
    """One event or unit mask, and whether this user can count it here."""

    def __init__(self, entry: _native.Entry) -> None:
        #: As `profiler()` takes it.
        self.name = entry["name"]
        self.aliases = entry["aliases"]
        self.pmu = entry["pmu"] or ""
        self.description = entry["description"] or ""
        self.unit = entry["unit"] or ""
        #: Why it can't be counted, and the remedy; None if it can.
        self.reason = entry["reason"]
        self.supported = entry["reason"] is None
        self.hardware = bool(entry["hardware"])
        #: Whether this user may count only its user-mode part.
        self.user_only = bool(entry["user_only"])
        self.machine_wide = bool(entry["machine_wide"])
        self.unit_masks: list[EventInfo] = []

    def __repr__(self) -> str:
        return as_text(f"<EventInfo {self.name}: {self.reason or 'supported'}>")


class EventList:
    """Iterates over `EventInfo`s. Indexing it by a name, in any spelling, checks that name."""

    def __init__(self, entries: list[_native.Entry]) -> None:
        self._events: list[EventInfo] = []
        for entry in entries:
            (self._events[-1].unit_masks if entry["mask"] else self._events).append(
                EventInfo(entry)
            )
        for event in self._events:
            if event.unit_masks and not event.supported:
                # Without a mask it is no event at all, which says nothing about this machine.
                reasons = [mask.reason for mask in event.unit_masks]
                event.reason = reasons[0] if all(reasons) else _NEEDS_MASK

    def _with_masks(self) -> Iterator[EventInfo]:
        for event in self._events:
            yield event
            yield from event.unit_masks

    def get_supported_pmus(self) -> list[str]:
        """The PMUs that have an event which really opens."""
        return list(dict.fromkeys(event.pmu for event in self._with_masks() if event.supported))

    def get_supported_events(self) -> list[str]:
        """The names that really open for this user, with their aliases and unit masks."""
        supported = (event for event in self._with_masks() if event.supported)
        return [name for event in supported for name in (event.name, *event.aliases)]

    def __iter__(self) -> Iterator[EventInfo]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    def _find(self, name: str) -> EventInfo | None:
        wanted = name.strip().lower()
        for event in self._with_masks():
            if any(wanted == known.lower() for known in (event.name, *event.aliases)):
                return event
        return None

    def __contains__(self, name: object) -> bool:
        return name in self._events or (isinstance(name, str) and self._find(name) is not None)

    def __getitem__(self, name: str) -> EventInfo:
        name = checks.event_name(name, "list_events()[...]")
        return self._find(name) or check_event(name)

    def __repr__(self) -> str:
        usable = sum(any(e.supported for e in (event, *event.unit_masks)) for event in self)
        return f"<EventList: {len(self)} events, of which {usable} can be counted here>"

    def _repr_html_(self) -> str:
        from profiler._base.notebook_html import as_html
        from profiler._counters.catalogue_text import event_blocks

        return as_html(event_blocks(self))


def check_event(name: str) -> EventInfo:
    checks.refuse_times_of_perf(name)
    return EventInfo(_native.catalogue_check(name)["entries"][0])


def refusals_of(names: Iterable[str]) -> dict[str, str]:
    """The reason for each that can't be counted here."""
    return {name: reason for name in names if (reason := check_event(name).reason)}


def describe_probe_refusals(refusals: dict[str, str], groups: list[list[str]]) -> str:
    """Without the events of the rows, `groups`, which are explained with those."""
    others = {name: why for name, why in refusals.items() if not any(name in g for g in groups)}
    return describe_refusals(others, "Regions and calls have no count of that.") if others else ""


def spread_over_runs(groups: list[list[str]], strict: bool) -> list[list[list[str]]]:
    """The groups of each run, for one run per group. It fails before any run would."""
    refusals = refusals_of(name for group in groups for name in group)
    idle = [group for group in groups if all(name in refusals for name in group)]
    runs = [[group] for group in groups if group not in idle]
    if not runs or (strict and refusals):
        raise UnsupportedEventError(describe_refusals(refusals))
    runs[0] += idle
    return runs


def list_events(pattern: str = "") -> EventList:
    """The events whose name or description contains `pattern`, a glob in any letter case.

    Tracepoints are listed only for a pattern with a colon, such as "sched:". The PAPI presets
    that need libpapi are listed only for a pattern with "papi".
    """
    return EventList(_native.catalogue_search(checks.text(pattern, "pattern").strip())["entries"])
