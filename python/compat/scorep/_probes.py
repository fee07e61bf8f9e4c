"""The running measurement, as a process that takes part in it uses it."""

from __future__ import annotations

import _perfloom_boot
from scorep import _state

with _perfloom_boot.OwnPackage():
    from profiler import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from scorep._filter import Filter


class Probes:
    """It starts with all calls paused."""

    def __init__(self, rules: Filter | None, has_native_calls: bool) -> None:
        _native.tracer_pause(True)
        self.filter = rules
        self.region = _native.region_function()
        self.parameter = _native.tracer_parameter
        self.note_recording = _native.tracer_note_recording
        self._has_native_calls = has_native_calls
        self._traces = False, False

    def trace(self, *, python: bool, native: bool) -> None:
        if self._traces == (python, native):
            return
        self._traces = python, native
        # Also on the way to tracing, as the pause tells the tracer that it has missed returns.
        _native.tracer_pause(True)
        if python:
            _native.tracer_pause(False)
        elif native and self._has_native_calls:
            _native.tracer_resume_native()

    def mark_steps(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """A generator or a coroutine function that is in the region only while it runs."""
        with _state.lock:
            self.trace(python=False, native=False)
            try:
                with _perfloom_boot.OwnPackage():
                    return self.region(name)(function)
            finally:
                _state.switch()
