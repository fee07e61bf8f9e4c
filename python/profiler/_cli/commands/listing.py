"""List the events that can be counted here.

examples:
  perfloom list
  perfloom list --all cache
  perfloom list 'syscalls:*read*'
"""

import argparse
import json
from collections import Counter
from itertools import groupby

from profiler._base.errors import UnknownEventError
from profiler._base.plain_text import plural, printable, wrap
from profiler._cli.terminal import complain
from profiler._counters.catalogue import EventInfo, check_event, list_events

_WIDEST_NAME = 44
_JSON_KEYS = (
    *("name", "aliases", "pmu", "description", "unit", "reason"),
    *("supported", "hardware", "user_only", "machine_wide"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pattern",
        nargs="?",
        default="",
        metavar="PATTERN",
        help="part of a name or description; with a colon, tracepoints are searched too",
    )
    parser.add_argument("-a", "--all", action="store_true", help="also those that can't be counted")
    parser.add_argument("--json", action="store_true", help="everything about each event, as JSON")


def _is_usable(event: EventInfo) -> bool:
    return event.supported or any(mask.supported for mask in event.unit_masks)


def _line(event: EventInfo, label: str, width: int, is_usable: bool) -> str:
    marks = [
        *(f"or {alias}" for alias in event.aliases if not alias.startswith("PERF_COUNT_")),
        f"in {event.unit}" if event.unit not in ("", "ns") else "",
        "user mode only" if event.user_only else "",
        "machine-wide" if event.machine_wide else "",
        "needs a unit mask" if is_usable and not event.supported else "",
        "unsupported" if not is_usable else "",
    ]
    remarks = ", ".join(filter(None, marks))
    text = f"{event.description} [{remarks}]" if remarks else event.description
    return printable(f"  {label:<{width}}  {' '.join(text.split())}")


def _print_events(events: list[EventInfo], with_unusable: bool) -> None:
    for pmu, members in groupby(events, key=lambda event: event.pmu):
        group = list(members)
        width = min(max(len(event.name) for event in group), _WIDEST_NAME)
        print(f"{pmu}:" if pmu else "")
        for event in group:
            print(_line(event, event.name, width, _is_usable(event)))
            for mask in event.unit_masks:
                if mask.supported or with_unusable:
                    print(_line(mask, f"  {mask.name[len(event.name) :]}", width, mask.supported))
        print()


def _document(event: EventInfo) -> dict[str, object]:
    return {key: getattr(event, key) for key in _JSON_KEYS} | {
        "unit_masks": [*map(_document, event.unit_masks)]
    }


def _search(pattern: str) -> list[EventInfo]:
    """A pattern that matches nothing may still be a valid name, such as r1c0 or cycles:u."""
    return list(list_events(pattern)) or [check_event(pattern)]


def run(arguments: argparse.Namespace) -> int:
    try:
        events = _search(arguments.pattern)
    except UnknownEventError as error:
        complain(f"No event matches. {error}")
        return 1
    if arguments.json:
        print(json.dumps([*map(_document, events)], indent=2))
        return 0

    usable = [event for event in events if _is_usable(event)]
    shows_all = arguments.all or not usable
    _print_events(events if shows_all else usable, shows_all)
    unusable = (event for event in events if not _is_usable(event))
    for reason, count in Counter(event.reason for event in unusable).items():
        print(wrap(f"{plural(count, 'event')} can't be counted: {reason}"))
    if not shows_all and len(usable) < len(events):
        print("`perfloom list --all` shows them.")
    if not arguments.pattern:
        print(
            "For tracepoints, give a colon (`perfloom list sched:`); for all PAPI presets, `papi`."
        )
        print("The prefix SYSTEMWIDE: counts an event on all CPUs, whatever runs on them.")
    return 0
