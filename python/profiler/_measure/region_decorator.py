"""`@region`. The wrapper is of the same kind as the function, so that frameworks treat it alike."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from profiler import _native

Function = Callable[..., Any]

_steps = _native.region_generator


def _without_partials(function: Function) -> Function:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _body_of(function: Function) -> Function:
    """What decides the kind of a callable. For an object, `inspect` does not look at its class."""
    function = _without_partials(function)
    method = inspect.getattr_static(type(function), "__call__", None)
    return method if inspect.isfunction(method) else function


def _wrap_function(name: str, function: Function) -> Function:
    marker = _native.region_function()(name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with marker:
            return function(*args, **kwargs)

    return wrapper


def _wrap_generator(name: str, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _steps(name, function(*args, **kwargs), False))

    code = getattr(_body_of(function), "__code__", None)
    if code and code.co_flags & inspect.CO_ITERABLE_COROUTINE:
        return types.coroutine(wrapper)
    return wrapper


def _wrap_coroutine(name: str, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        inner = function(*args, **kwargs)
        # A function that is only marked as a coroutine may return any awaitable.
        return await _steps(name, inner if inspect.iscoroutine(inner) else inner.__await__(), False)

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hides `inner` from the event loop, which would close it while its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda generator: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _wrap_async_generator(name: str, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        step = _steps(name, _first_step(inner), False)
        while True:
            try:
                value = await step
            except StopAsyncIteration:
                return
            try:
                sent = yield value
            except GeneratorExit:
                await _steps(name, inner.aclose(), True)
                raise
            except BaseException as error:  # noqa: BLE001
                step = _steps(name, inner.athrow(error), True)
            else:
                step = _steps(name, inner.asend(sent), True)

    return wrapper


def _name_of(function: Function) -> str:
    function = _without_partials(function)
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def decorate(name: str | None, function: Any) -> Any:
    """The extension module calls this."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(name, function.__func__))
    if isinstance(function, type | property | functools.cached_property):
        kind = "a class" if isinstance(function, type) else "a property"
        raise TypeError(f"A region can't decorate {kind}. Put it right above a `def`.")
    if not callable(function):
        wanted = "a name or a function" if name is None else "a function to decorate"
        raise TypeError(f"A region takes {wanted}, not {type(function).__name__}.")

    wrap, views = _wrap_function, (function, _body_of(function))
    if any(map(inspect.isgeneratorfunction, views)):
        wrap = _wrap_generator
    elif any(map(inspect.iscoroutinefunction, views)):
        wrap = _wrap_coroutine
    elif any(map(inspect.isasyncgenfunction, views)):
        wrap = _wrap_async_generator
    return functools.wraps(function)(wrap(_name_of(function) if name is None else name, function))
