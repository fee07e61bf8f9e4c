"""What the decorators share."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Function = Callable[..., Any]

_GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x200
_COPIED = ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__")


def _flags(function: Function) -> int:
    return getattr(getattr(function, "__code__", None), "co_flags", 0)


def file_of(function: Function) -> str:
    return getattr(getattr(function, "__code__", None), "co_filename", "")


def is_coroutine(function: Function) -> bool:
    return bool(_flags(function) & _COROUTINE)


def can_suspend(function: Function) -> bool:
    return bool(_flags(function) & (_GENERATOR | _COROUTINE | _ASYNC_GENERATOR))


def wrap(function: Any, make_wrapper: Callable[[Function], Function]) -> Any:
    """`functools.wraps` would be in the trace."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(function.__func__, make_wrapper))
    if not callable(function):
        raise TypeError(f"Only a function can be decorated, not {type(function).__name__}.")
    wrapper = make_wrapper(function)
    if wrapper is not function:
        # From Python 3.14 on, reading the annotations would evaluate them.
        is_lazy = hasattr(wrapper, "__annotate__")
        for name in (*_COPIED[:-1], "__annotate__") if is_lazy else _COPIED:
            if hasattr(function, name):
                setattr(wrapper, name, getattr(function, name))
        vars(wrapper).update({**getattr(function, "__dict__", {}), **vars(wrapper)})
        vars(wrapper)["__wrapped__"] = function
    return wrapper
