"""What the package mpiprof does in C: see swig/cpython/mpiprof. Nothing else loads it."""

from collections.abc import Callable
from typing import Any, final

@final
class Statistics:
    """Adds up calls by operation and by calling line."""

    def read(
        self,
    ) -> tuple[int, int, int, list[tuple[tuple[str, str, int, str], int, int, int, int]]]:
        """Returns (inside, outside, idle, sites), in nanoseconds.

        `inside` is the time during which any thread was in a call, and `idle` the time since then.
        A site is ((operation, file, line, function), count, total, longest, time before its calls).
        """

    def skip(self, start: int, /) -> None:
        """Takes the time from `start`, on CLOCK_MONOTONIC, until now out of the idle time."""

def timed(
    statistics: Statistics | None,
    operation: str,
    function: Callable[..., Any],
    adopters: dict[type, Callable[[Any], object]] | None,
    /,
) -> Callable[..., Any]:
    """Returns a method that calls `function`, and adds that to `statistics` as `operation`.

    If `adopters` has the type of a result that nobody else holds, that is passed through its value.
    With None for `statistics`, the argument after `self` is a sequence, and they are the
    `_statistics` of the first class among its items that has any. Else the call is only passed on.
    """

def replace(kind: type, name: str, value: object, /) -> None:
    """Sets an attribute of an extension type, which Python code can't."""

def await_script(
    path: bytes, draft: bytes, earlier: bytes, signature: bytes, has_peers: bool, /
) -> None:
    """Profiles the coming run of `__main__`, and nothing else. Call it once, while Python starts.

    The profile and then `signature` are written to `draft`, which is renamed to `path`, and then
    `earlier` is deleted. `has_peers` says that other ranks may get the same signals.
    """
