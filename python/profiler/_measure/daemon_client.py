"""One conversation with perfloomd."""

from __future__ import annotations

import os
from _thread import RLock

from profiler import _native
from profiler._base import paths
from profiler._base.errors import ArgumentError, ProfilerError, warn
from profiler._counters.columns import Columns
from profiler._counters.samples import Samples
from profiler._counters.summary import Facts, describe_refusals

DAEMON = paths.inside("perfloomd")


class Background:
    """What the runs of a series have left running. It is ended if the `with` block is cut short."""

    def __init__(self) -> None:
        self.is_cut = False
        self._clients: list[_native.Client] = []

    def hold(self, client: _native.Client) -> None:
        self._clients = [*filter(_native.client_is_holding, self._clients), client]
        _native.client_hold(client)

    def __enter__(self) -> Background:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        clients, self._clients = self._clients, []
        is_spared = kind is None and not self.is_cut
        if not is_spared:
            # First, so that their times of grace run side by side.
            for client in clients:
                _native.client_stop(client)
        for client in clients:
            _native.client_close(client, is_spared)


class Measurement:
    """After `start()` or `join()`, call `receive()` until it is over, and `close()` in any case."""

    def __init__(
        self,
        client: _native.Client,
        differences: bool,
        recording: _native.Recording | None = None,
        keeps_stacks: bool = False,
        background: Background | None = None,
    ) -> None:
        self.timeline = _native.timeline_new(differences)
        self.is_open = True
        self._is_ours = False  # to stop and to signal
        self._owner, self._lock = os.getpid(), RLock()
        self._client, self._background = client, background
        self._recording = recording
        if recording:
            _native.timeline_record(self.timeline, recording)
        self._differences = differences
        self._profile = _native.profile_new() if keeps_stacks else None
        if self._profile:
            _native.timeline_keep_stacks(self.timeline, self._profile)

    def result(self, columns: Columns) -> Samples:
        """Once it is closed."""
        facts, stacks = Facts.of(self.timeline), None
        if self._profile and facts.has_stacks:
            from profiler._stacks.source import Source

            stacks = Source.of_run(facts, self._profile)
        return Samples(facts, columns, self._differences, stacks)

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

    def start(self, detached: bool = False) -> None:
        """Returns once the target runs. The warning comes first, in case it is an error."""
        self._receive_until(_native.STAGE_DESCRIBED)
        events = Facts.of(self.timeline).events()
        reasons = {key: column["reason"] for key, column, _ in events if column["reason"]}
        if reasons:
            warn(describe_refusals(reasons, "The other events are measured."))
        self._is_ours = not detached
        _native.client_start(self._client)
        self.join()

    def join(self) -> None:
        """Returns once the target runs."""
        self._receive_until(_native.STAGE_RUNNING)

    def check_recording(self) -> None:
        """Raises if writing has failed. The measurement goes on regardless."""
        if self._recording:
            _native.recording_check(self._recording)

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

    def _require_ours(self) -> None:
        if not self._is_ours:
            raise ArgumentError("This stream only follows a job. To end that, use Job.stop().")

    def signal(self, number: int) -> None:
        self._require_ours()
        _native.client_signal(self._client, number)

    def stop(self) -> None:
        self._require_ours()
        _native.client_stop(self._client)

    def close(self, columns: Columns | None) -> None:
        """Ends a target that still runs, and its descendants. The last rows go to `columns`."""
        # First, because a thread that keeps receiving may hold on to its turn until the end.
        if self.is_open and self._is_ours:
            _native.client_stop(self._client)
        with self._turn():
            if not self.is_open:
                return
            try:
                if self._is_ours:
                    self._receive_until(_native.STAGE_ENDED)
            except ProfilerError:
                pass  # The daemon has failed, and the caller has seen that or no longer cares.
            finally:
                self._disconnect(spare_orphans=False)
                if columns:
                    columns.take(self.timeline)

    def _disconnect(self, spare_orphans: bool) -> None:
        self.is_open = False
        if self._recording:
            _native.recording_close(self._recording)
        if spare_orphans and self._background:
            self._background.hold(self._client)
        else:
            _native.client_close(self._client, spare_orphans)
