"""Switches the recording of Python's calls on and off, for all threads of the process."""

from __future__ import annotations

import _thread
import sys

from scorep import _state, _wrapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from scorep._wrapping import Function

    _Function = TypeVar("_Function", bound=Function)

__all__ = ["disable", "enable", "has_c_instrumenter", "register", "unregister"]


def has_c_instrumenter() -> bool:
    return True


def register() -> None:
    """Switches the instrumenter on."""
    _state.switch(instruments=True)


def unregister() -> None:
    """Switches the instrumenter off. User regions are still recorded."""
    _state.switch(instruments=False)


class _Block:
    """One entry of `enable` or `disable`."""

    def __init__(self, wanted: bool, region_name: str | None, file: str) -> None:
        with _state.lock:
            changes = _state.is_instrumenting != wanted
            self.restores = not wanted if changes else None
            self._region = f"user_instrumenter:{region_name}" if changes and region_name else ""
            _blocks.append(self)
            _state.switch(instruments=wanted)
        if self._region:
            _state.begin(self._region, file)

    def close(self) -> None:
        if self._region:
            _state.end(self._region)
        with _state.lock:
            index = len(_blocks) - 1 if _blocks[-1] is self else _blocks.index(self)
            del _blocks[index]
            if self.restores is None:
                return
            if index < len(_blocks):
                # Another thread or task began a block meanwhile, whose state holds until its end.
                _blocks[index].restores = self.restores
            else:
                _state.switch(instruments=self.restores)


_blocks: list[_Block] = []


class _Switch:
    _WANTED: bool

    def __init__(self, region_name: str | None = None) -> None:
        self.region_name = region_name
        self._open: dict[int, list[_Block]] = {}

    def __enter__(self) -> None:
        block = _Block(self._WANTED, self.region_name, sys._getframe(1).f_code.co_filename)
        self._open.setdefault(_thread.get_ident(), []).append(block)

    def __exit__(self, *exception: object) -> None:
        # A generator may have been resumed by another thread.
        own = self._open.get(_thread.get_ident())
        if blocks := own or next(filter(None, self._open.values()), None):
            blocks.pop().close()

    def __call__(self, function: _Function) -> _Function:
        wrapper: _Function = _wrapping.wrap(function, self._make_wrapper)
        return wrapper

    def _make_wrapper(self, function: Function) -> Function:
        file = _wrapping.file_of(function)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            block = _Block(self._WANTED, self.region_name, file)
            try:
                return function(*args, **kwargs)
            finally:
                block.close()

        async def awaiter(*args: Any, **kwargs: Any) -> Any:
            block = _Block(self._WANTED, self.region_name, file)
            try:
                return await function(*args, **kwargs)
            finally:
                block.close()

        return awaiter if _wrapping.is_coroutine(function) else wrapper


class enable(_Switch):
    """Records the calls in a `with` block or a decorated function, even with --noinstrumenter.

    If that changes the state, `region_name` marks it as the region user_instrumenter:NAME.
    """

    _WANTED = True


class disable(_Switch):
    """Leaves out the calls in a `with` block or a decorated function.

    If that changes the state, `region_name` marks it as the region user_instrumenter:NAME.
    """

    _WANTED = False
