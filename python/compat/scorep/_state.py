"""What is switched on, and which regions are open. Without a measurement, nothing follows from it.

This runs among the script's calls, so it calls no Python code outside this package: that would be
in the trace.
"""

from __future__ import annotations

import _thread
import os

from scorep._messages import say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._native import Marker
    from scorep._probes import Probes

#: True from the start of a measurement on, also after its end.
has_started = False
probes: Probes | None = None
is_instrumenting = False
is_recording = True
lock = _thread.RLock()


class _PerThread(_thread._local):
    def __init__(self) -> None:
        #: For each name its open entries, with None for those that are not recorded.
        self.entries: dict[str, list[Marker | None]] = {}


_this_thread = _PerThread()


def _renew_lock() -> None:
    """Another thread may have held it."""
    global lock  # noqa: PLW0603
    lock = _thread.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def switch(*, instruments: bool | None = None, records: bool | None = None) -> None:
    global is_instrumenting, is_recording  # noqa: PLW0603
    with lock:
        if probes and records not in (None, is_recording):
            probes.note_recording(not is_recording)
        is_instrumenting = is_instrumenting if instruments is None else instruments
        is_recording = is_recording if records is None else records
        if probes:
            probes.trace(python=is_recording and is_instrumenting, native=is_recording)


def wants(name: str, file: str) -> Probes | None:
    """The probes, if they would record that region now."""
    now = probes
    return (
        now if now and is_recording and (not now.filter or now.filter.passes(name, file)) else None
    )


def begin(name: str, file: str) -> None:
    entries = _this_thread.entries.setdefault(name, [])
    now = wants(name, file)
    entries.append(now.region(name).begin() if now else None)


def end(name: str) -> None:
    entries = _this_thread.entries.get(name)
    if not entries:
        _report_stray_end(name)
        return
    if marker := entries.pop():
        marker.__exit__()
    if not entries:
        del _this_thread.entries[name]


def _report_stray_end(name: str) -> None:
    if now := probes:
        say(
            f"The region {name!r} was ended on a thread where it had not begun. Give each end a "
            "begin. The results have an 'error_region' at that place."
        )
        if is_recording:
            with now.region("error_region"):
                now.parameter("leave-region", name, False)
