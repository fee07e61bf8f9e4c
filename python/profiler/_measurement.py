"""One conversation with a private perfloomd."""

from __future__ import annotations

import os
import sys
from _thread import RLock

from profiler import _native
from profiler._columns import Columns
from profiler._errors import ProfilerError, ProfilerWarning
from profiler._summary import describe_refusals, unique_keys

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_DAEMON = os.path.join(_PACKAGE, "perfloomd")


def _warn(message: str) -> None:
    """Warns from the user's line, however deep in this package the call is."""
    import warnings

    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ProfilerWarning, stacklevel=level)


class Measurement:
    """After `start()`, call `receive()` until it is over, and `close()` whatever happens."""

    def __init__(self, request: _native.Request, fds: list[int], differences: bool) -> None:
        self.timeline = _native.timeline_new(differences)
        self.width = len(request["events"])
        self.is_open = True
        self._was_started = False
        self._owner, self._lock = os.getpid(), RLock()
        self._client = _native.client_open(_DAEMON, request, fds[0], fds[1], fds[2])

    def _turn(self) -> RLock:
        """Receiving releases the GIL, and another thread may close meanwhile.

        In a fork, the thread that holds the lock may be gone.
        """
        return self._lock if os.getpid() == self._owner else RLock()

    def has_reached(self, stage: int) -> bool:
        return _native.timeline_stage(self.timeline) >= stage

    def _receive_until(self, stage: int) -> None:
        while not self.has_reached(stage):
            _native.client_receive(self._client, self.timeline)

    def start(self) -> None:
        """Returns once the target runs. The warning comes first, in case it is an error."""
        self._receive_until(_native.STAGE_DESCRIBED)
        columns = _native.timeline_run(self.timeline)["columns"]
        keys = unique_keys(column["name"] for column in columns)
        reasons = {k: c["reason"] for k, c in zip(keys, columns, strict=True) if c["reason"]}
        if reasons:
            _warn(f"{describe_refusals(reasons)}\nThe other events are measured.")
        self._was_started = True
        _native.client_start(self._client)
        self._receive_until(_native.STAGE_RUNNING)

    def receive(self, columns: Columns) -> None:
        """Waits a moment for rows. At the end of the stream, it closes the measurement."""
        with self._turn():
            try:
                if self.is_open and not self.has_reached(_native.STAGE_ENDED):
                    _native.client_receive(self._client, self.timeline)
            finally:
                columns.take(self.timeline)
            if self.is_open and self.has_reached(_native.STAGE_ENDED):
                self._disconnect(spare_orphans=True)

    def signal(self, number: int) -> None:
        _native.client_signal(self._client, number)

    def close(self, columns: Columns | None) -> None:
        """Ends a target that still runs, and its descendants. The last rows go to `columns`."""
        # First, because a thread that keeps receiving may hold on to its turn until the end.
        if self.is_open and self._was_started:
            _native.client_stop(self._client)
        with self._turn():
            if not self.is_open:
                return
            try:
                if self._was_started:
                    self._receive_until(_native.STAGE_ENDED)
            except ProfilerError:
                pass  # The daemon has failed, and the caller has seen that or no longer cares.
            finally:
                self._disconnect(spare_orphans=False)
                if columns:
                    columns.take(self.timeline)

    def _disconnect(self, spare_orphans: bool) -> None:
        self.is_open = False
        _native.client_close(self._client, spare_orphans)
