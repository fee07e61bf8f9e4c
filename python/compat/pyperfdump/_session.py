"""What lasts from `init` to `finalize`."""

from __future__ import annotations

import contextlib
import os

from pyperfdump import _settings
from pyperfdump._counters import Counters
from pyperfdump._files import RUNTIME, Dump
from pyperfdump._messages import warn
from pyperfdump._output import Output
from pyperfdump._world import World


class Session:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.region: str | None = None
        self.world = world = World()
        self._has_said_alone = False
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(world.close)
            complaints: list[str] = []

            def open_counters() -> Counters:
                counters = Counters(_settings.events(complaints.append), complaints.append)
                cleanup.callback(counters.close)
                return counters

            try:
                self.counters = world.together(open_counters)
            finally:
                world.warn(complaints)
            shared = world.share(self.counters.events)
            self._events = list(dict.fromkeys(name for names in shared for name in names))
            lacking = [name for name in self._events if name not in self.counters.events]
            world.warn(
                [f"{name} is counted only on other ranks, and missing here." for name in lacking]
            )
            self._output = Output(world, self._events)
            self._cleanup = cleanup.pop_all()

    def end_region(self) -> None:
        name, self.region = self.region, None
        assert name is not None
        world = self.world
        complaints: list[str] = []
        counts, seconds = self.counters.take(complaints.append)
        world.warn([f"In the region {name!r}: {complaint}" for complaint in complaints])
        if world.size > 1 and world.comm is None and not self._has_said_alone:
            self._has_said_alone = True
            warn(
                f"Rank {world.rank} writes {name!r} by itself, as it can't reach the others. End "
                "each region before MPI.Finalize() and the script's exit, and not in a fork."
            )
        values = {event: counts.get(event) for event in self._events} | {RUNTIME: seconds}
        self._output.write(Dump(world.rank, name, values))

    def close(self) -> None:
        with self._cleanup:
            # Ranks that have more regions than this one are still in end_region.
            self.world.warn([])
            while self._output.write(None):
                self.world.warn([])
        self._output.raise_failures()
