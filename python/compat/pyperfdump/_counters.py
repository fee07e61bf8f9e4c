"""Counts the profiles of one region after another."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable

import _perfloom_boot
from pyperfdump._messages import error
from pyperfdump._settings import delimiter_advice

with _perfloom_boot.OwnPackage():
    from profiler import ProfilerError, ProfilerWarning, Region, region, regions
    from profiler._counters.catalogue import check_event
    from profiler._measure.region_session import take_figures

_NAME = "pyperfdump profile"


class _PerThread(threading.local):
    #: The measurement in which this thread has a profile open.
    open_in: regions | None = None


def _check(name: str) -> str | None:
    # To raise an exception, the extension module imports the package.
    with _perfloom_boot.OwnPackage():
        return check_event(name).reason


def _is_known(name: str) -> bool:
    try:
        _check(name)
    except ProfilerError:
        return False
    return True


def _reason_against(name: str) -> str | None:
    try:
        return _check(name)
    except ProfilerError as problem:
        return delimiter_advice(name, _is_known) or str(problem)


class Counters:
    def __init__(self, names: list[str], complain: Callable[[str], None]) -> None:
        self.is_profiling = False
        self._has_profiled = False
        self._thread = _PerThread()
        self._marker = region(_NAME)
        self._parts: list[Region] = []
        self._said: set[tuple[str, str]] = set()

        reasons = {name: _reason_against(name) for name in names}
        self.events = [name for name in names if not reasons[name]]
        if self.events:
            # A trial opens this thread's counters, and takes the first call's page faults.
            self._start()
            self.begin()
            self.end()
            trial = take_figures(self._measurement)[_NAME]
            self._has_profiled = False
            for name, status in trial.status.items():
                if status == "unsupported":
                    reasons[name] = trial.reasons[name]
                    self.events.remove(name)
            if not self.events:
                self.close()
        for name, reason in reasons.items():
            if reason:
                complain(f"Cannot count {name}: {reason}")
        if not self.events:
            raise error(
                "None of the events in PDUMP_EVENTS or PDUMP_CODES can be counted. Choose from "
                "those that `perfloom list` shows."
            )

    def _start(self) -> None:
        with _perfloom_boot.OwnPackage(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ProfilerWarning)
            self._measurement = regions([[name] for name in self.events], scope="thread").start()

    def begin(self) -> None:
        self.is_profiling = self._has_profiled = True
        self._thread.open_in = self._measurement
        self._marker.begin()

    def end(self) -> None:
        if self._thread.open_in is self._measurement:
            self._marker.end()
            self._thread.open_in = None
        else:
            # Only the end of the measurement ends another thread's entry.
            self._measurement.stop()
            if part := self._measurement.get(_NAME):
                self._parts.append(part)
            self._start()
        self.is_profiling = False

    def take(self, complain: Callable[[str], None]) -> tuple[dict[str, float | None], float | None]:
        """The counts and the seconds of the profiles since the last call."""
        parts, self._parts = self._parts, []
        has_profiled, self._has_profiled = self._has_profiled, False
        if part := take_figures(self._measurement).get(_NAME):
            parts.append(part)
        parts = [part for part in parts if part.seconds is not None]
        if has_profiled and not parts:
            complain("Nothing was counted, as the profile began before a fork. Begin it after it.")
            return dict.fromkeys(self.events), None
        for part in parts:
            self._explain(part, complain)
        totals = [part.totals for part in parts]
        counts = {name: _sum([total[name] for total in totals]) for name in self.events}
        return counts, _sum([part.seconds for part in parts])

    def _explain(self, part: Region, complain: Callable[[str], None]) -> None:
        """Says each thing once, as a script may have thousands of regions."""
        messages = {
            (name, reason): f"{name} was not counted, and is written as missing: {reason}"
            for name, reason in part.reasons.items()
        }
        if estimated := [name for name, status in part.status.items() if status == "estimated"]:
            messages["", "estimated"] = (
                f"The counts of {', '.join(estimated)} are estimates, and later ones may be: the "
                "events take turns on the PMU. For exact counts, name fewer hardware events."
            )
        for topic, message in messages.items():
            if topic not in self._said:
                self._said.add(topic)
                complain(message)

    def close(self) -> None:
        self._measurement.stop()


def _sum(values: list[float | None]) -> float | None:
    return None if None in values else sum(value for value in values if value is not None)
