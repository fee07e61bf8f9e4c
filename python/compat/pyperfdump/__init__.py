"""PyPerfDump's interface, on perfloom's counters. PDUMP_* variables choose the events and the file.

The calls ignore surplus positional arguments, as in `end_region("solve")`, because scripts that
were written for the original may pass them.
"""

from __future__ import annotations

import atexit
import os

from pyperfdump._messages import error
from pyperfdump._messages import warn as _warn
from pyperfdump._session import Session as _Session

__all__ = [
    "end_profile",
    "end_region",
    "error",
    "finalize",
    "init",
    "start_profile",
    "start_region",
]

_session: _Session | None = None
_regions_started = 0


def _state(region: str | None, is_profiling: bool) -> str:
    if region is None:
        return "State: initialized, in no region."
    return f"State: in the region {region!r}, {'profiling' if is_profiling else 'not profiling'}."


def _ignore(call: str, first: str) -> None:
    if _session:
        state = _state(_session.region, _session.counters.is_profiling)
        _warn(f"{call}() is ignored. Call {first}() first. {state}")
    else:
        _warn(f"{call}() is ignored. Call init() first. State: not initialized.")


def init(*_: object) -> None:
    """Reads the environment, opens the counters and checks the file. Collective under MPI."""
    global _session  # noqa: PLW0603
    if _session:
        _ignore("init", "finalize")
    else:
        _session = _Session()


def start_region(name: str | None = None) -> None:
    """Opens a region. Without a name it is region_N, as the Nth of this process."""
    global _regions_started  # noqa: PLW0603
    if not isinstance(name, str | None):
        raise TypeError(f"A region's name must be a string or None, not {type(name).__name__}.")
    if not _session or _session.region is not None:
        _ignore("start_region", "end_region")
    else:
        _regions_started += 1
        _session.region = f"region_{_regions_started}" if name is None else str.__str__(name)


def start_profile(*_: object) -> None:
    """Starts counting the calling thread, for the open region."""
    if not _session or _session.region is None:
        _ignore("start_profile", "start_region")
    elif _session.counters.is_profiling:
        _ignore("start_profile", "end_profile")
    else:
        _session.counters.begin()


def end_profile(*_: object) -> None:
    """Stops counting. The region adds up its profiles."""
    if _session and _session.counters.is_profiling:
        _session.counters.end()
    else:
        _ignore("end_profile", "start_profile")


def _close_what_is_open(session: _Session, cause: str, remedy: str) -> None:
    was_profiling = session.counters.is_profiling
    if was_profiling:
        session.counters.end()  # before the warning, which is not the script's work
    state = _state(session.region, was_profiling)
    _warn(f"{cause} closes what is open. Call {remedy}() first. {state}")


def end_region(*_: object) -> None:
    """Writes the open region to the file. Collective under MPI."""
    if not _session or _session.region is None:
        _ignore("end_region", "start_region")
        return
    if _session.counters.is_profiling:
        _close_what_is_open(_session, "end_region()", "end_profile")
    _session.end_region()


def finalize(*_: object) -> None:
    """Closes the counters, and raises `error` if a region was not written. Collective under MPI."""
    global _session
    if not _session:
        _ignore("finalize", "init")
        return
    if _session.region is not None:
        _close_what_is_open(_session, "finalize()", "end_region")
        _session.end_region()
    session, _session = _session, None
    session.close()


@atexit.register
def _save_open_region() -> None:
    if _session and _session.region is not None and _session.pid == os.getpid():
        _close_what_is_open(_session, "The script's exit", "end_region")
        # This rank may be the only one that exits, and waiting would keep it from MPI_Abort.
        _session.world.leave()
        _session.end_region()
