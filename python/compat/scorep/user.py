"""Regions and parameters that the script marks itself. Without a measurement they do nothing."""

from __future__ import annotations

import sys

from scorep import _messages, _state, _wrapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any, TypeVar

    from scorep._wrapping import Function

    _Function = TypeVar("_Function", bound=Function)

__all__ = [
    "disable_recording",
    "enable_recording",
    "force_finalize",
    "instrument_function",
    "instrument_module",
    "parameter_int",
    "parameter_string",
    "parameter_uint",
    "region",
    "region_begin",
    "region_end",
    "reregister_exit_handler",
    "rewind_begin",
    "rewind_end",
]


def region_begin(name: str, file_name: str | None = None, line_number: int | None = None) -> None:
    """Enters the region user:NAME. `file_name`, by default the caller's, is what filters see."""
    _state.begin(f"user:{name}", str(file_name or sys._getframe(1).f_code.co_filename))


def region_end(name: str) -> None:
    _state.end(f"user:{name}")


rewind_begin = region_begin


def rewind_end(name: str, value: bool) -> None:
    """Ends the region. What was recorded in it stays, whatever `value` is."""
    region_end(name)


def _name_of(function: Function) -> str:
    """As the tracer has it."""
    module = getattr(function, "__module__", None) or type(function).__module__
    qualified = getattr(function, "__qualname__", type(function).__qualname__)
    classes, _, name = qualified.rpartition("<locals>.")[2].rpartition(".")
    module = "__main__" if module == "__mp_main__" else module
    return f"{module}.{classes}:{name}" if classes else f"{module}:{name}"


class region:
    """Marks a `with` block or a decorated function as the region user:NAME.

    A decorator without a name gives the function's own, which is recorded once whether the
    instrumenter is on or off.
    """

    def __init__(self, region_name: str | None = "") -> None:
        if callable(region_name):
            raise TypeError("This decorator needs its parentheses: @scorep.user.region()")
        self.region_name = region_name
        self._name = "" if region_name in ("", None) else f"user:{region_name}"

    def __enter__(self) -> region:
        if not self._name:
            raise RuntimeError("A region in a `with` needs a name, as in region('solve').")
        _state.begin(self._name, sys._getframe(1).f_code.co_filename)
        return self

    def __exit__(self, *exception: object) -> None:
        _state.end(self._name)

    def __call__(self, function: _Function) -> _Function:
        wrapper: _Function = _wrapping.wrap(function, self._make_wrapper)
        return wrapper

    def _make_wrapper(self, function: Function) -> Function:
        name, file = self._name or _name_of(function), _wrapping.file_of(function)
        if getattr(function, "_scorep_region", None) == name:
            return function
        tracer_has_it = not self._name and hasattr(function, "__code__")
        can_suspend = _wrapping.can_suspend(function)
        stepwise: Function | None = None

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            nonlocal stepwise
            probes = _state.wants(name, file)
            if not probes or (tracer_has_it and _state.is_instrumenting):
                return function(*args, **kwargs)
            if can_suspend:
                stepwise = stepwise or probes.mark_steps(name, function)
                return stepwise(*args, **kwargs)
            with probes.region(name):
                return function(*args, **kwargs)

        async def awaiter(*args: Any, **kwargs: Any) -> Any:
            return await wrapper(*args, **kwargs)

        chosen = awaiter if _wrapping.is_coroutine(function) else wrapper
        vars(chosen)["_scorep_region"] = name
        return chosen


def instrument_function(fun: _Function, instrumenter_fun: Callable[[], Any] = region) -> _Function:
    """Returns `fun` decorated with `region`, `instrumenter.enable` or `instrumenter.disable`."""
    decorated: _Function = instrumenter_fun()(fun)
    return decorated


def instrument_module(module: ModuleType, instrumenter_fun: Callable[[], Any] = region) -> None:
    """Replaces each Python function among the module's globals, as `instrument_function` does."""
    for name, value in list(vars(module).items()):
        if isinstance(value, type(region_end)) and not _name_of(value).startswith("scorep."):
            setattr(module, name, instrument_function(value, instrumenter_fun))


def enable_recording() -> None:
    _state.switch(records=True)


def disable_recording() -> None:
    """Stops calls, regions and parameters in all threads, until `enable_recording`."""
    _state.switch(records=False)


def _parameter(name: str, value: Any, kind: str) -> None:
    probes = _state.probes
    if not probes or not _state.is_recording:
        return
    try:
        probes.parameter(
            str(name), str(value) if kind == "string" else value.__index__(), kind == "int"
        )
    except (AttributeError, TypeError, ValueError, OverflowError):
        # An exception would end a script that runs well without the measurement.
        _messages.say(
            f"A value of the parameter {name!r} is left out. parameter_int takes a whole number "
            "of 64 bits, parameter_uint one from 0 up, and parameter_string anything."
        )


def parameter_int(name: str, val: int) -> None:
    _parameter(name, val, "int")


def parameter_uint(name: str, val: int) -> None:
    _parameter(name, val, "uint")


def parameter_string(name: str, string: str) -> None:
    _parameter(name, string, "string")


def force_finalize() -> None:
    """Ends the measurement and writes its results now. The script goes on unmeasured."""
    if _state.has_started:
        from scorep._measurement import finish

        finish()


def reregister_exit_handler() -> None:
    """Does nothing. It is for Score-P's own handler, which a library can displace."""
