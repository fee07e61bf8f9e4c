"""The events of this machine, as a notebook shows them."""

from collections import Counter

from profiler._base.plain_text import Block, Grid, plural, printable
from profiler._counters.catalogue import EventInfo, EventList

_MOST_EVENTS = 50


def _event_row(event: EventInfo) -> list[str]:
    marks = [
        "user mode only" if event.user_only else "",
        "machine-wide" if event.machine_wide else "",
        plural(len(event.unit_masks), "unit mask") if event.unit_masks else "",
    ]
    cells = event.name, event.pmu, event.unit, ", ".join(filter(None, marks)), event.description
    return [*map(printable, cells)]


def event_blocks(events: EventList) -> list[Block]:
    """Those that can be counted, and why the others can't."""
    usable = [e for e in events if any(one.supported for one in (e, *e.unit_masks))]
    blocks: list[Block] = [f"{plural(len(events), 'event')}, {len(usable):,} countable here"]
    if usable:
        rows = map(_event_row, usable[:_MOST_EVENTS])
        blocks.append(Grid([["event", "PMU", "unit", "note", "description"], *rows], "<<<<<"))
    if more := len(usable[_MOST_EVENTS:]):
        blocks.append(f"... and {plural(more, 'more event')}. list_events(pattern) narrows them.")
    shown = set(usable)
    reasons = Counter(event.reason for event in events if event not in shown)
    return blocks + [
        printable(f"{plural(count, 'event')} can't be counted: {reason}")
        for reason, count in reasons.most_common()
    ]
