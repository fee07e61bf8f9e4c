"""The subclasses of mpi4py's types for one MPIProfiler and all that comes from it.

The classes hold the statistics, not their instances. So what mpi4py makes with `type(self)`, as in
Dup, is profiled, and a request needs nothing but its class.
"""

from __future__ import annotations

import os
import sys
import time

import _perfloom_boot
from mpiprof import _operations

with _perfloom_boot.OwnPackage():
    from profiler import _mpiprof
    from profiler._base import rank_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    T = TypeVar("T")

USUAL_NAME = "mpiprof.stats.{rank}.json"
_COMMUNICATORS = ("Comm", "Intracomm", "Intercomm", "Cartcomm", "Graphcomm", "Distgraphcomm")

_patched: set[type] = set()


def _time_lists(owner: type) -> None:
    """Scripts call MPI.Request.Waitall itself, and that wait would count as time outside MPI."""
    if owner in _patched:
        return
    _patched.add(owner)
    for name in _operations.OF_LISTS & vars(owner).keys():
        method = vars(owner)[name]
        timed = _mpiprof.timed(None, name, getattr(method, "__func__", method), None)
        _mpiprof.replace(owner, name, classmethod(timed))


def _wait(self: Any, request: Any, status: Any = None) -> Any:
    """Waits for a request, and returns the object that it received."""
    return request.wait(status)


def _wait_for_buffer(self: Any, request: Any, status: Any = None) -> Any:
    """Waits for a request."""
    return request.Wait(status)


def _waitall(self: Any, requests: Any, statuses: Any = None) -> Any:
    """Waits for all the requests, and returns the objects that they received."""
    requests = list(requests)
    # Those of mpi4py.util.pkl5 are of another class.
    kind = type(requests[0]) if requests else self._wrappers.mpi.Request
    return kind.waitall(requests, statuses)


def _wait_for_buffers(self: Any, requests: Any, statuses: Any = None) -> Any:
    """Waits for all the requests."""
    return self._wrappers.mpi.Request.Waitall(list(requests), statuses)


_WAITS = {
    "wait": _wait,
    "Wait": _wait_for_buffer,
    "waitall": _waitall,
    "Waitall": _wait_for_buffers,
}


def _releasing(name: str) -> Callable[[Any], None]:
    """Both the wrapper and the wrapped object have the handle, and neither may keep a freed one."""

    def release(self: Any) -> None:
        import ctypes

        mpi, wrapped = self._wrappers.mpi, self.comm
        getattr(wrapped, name)()
        ctypes.memmove(mpi._addressof(self), mpi._addressof(wrapped), mpi._sizeof(mpi.Comm))

    return release


def _forward(self: Any, name: str) -> Any:
    return getattr(self.comm, name)


class Wrappers:
    def __init__(self, comm: Any, front: type) -> None:
        """`front` is the class that comes first in each communicator's."""
        self.mpi: Any = sys.modules["mpi4py.MPI"]
        self.statistics = _mpiprof.Statistics()
        # Now, as the statistics may be written after MPI_Finalize. With sessions there is no world.
        world = self.mpi.COMM_WORLD if self.mpi.Is_initialized() else comm
        self.rank: int = world.Get_rank()
        self.size: int = world.Get_size()
        self.launch = rank_environment.identity()
        self.host = os.uname().nodename

        self._front = front
        self._classes: dict[tuple[type, type], Any] = {}
        self._adopters: dict[type, Callable[[Any], object]] = {tuple: self._adopt_each}
        for name in _COMMUNICATORS:
            self._adopters[getattr(self.mpi, name)] = self.wrap
        for base in (self.mpi.Request, self.mpi.Prequest):
            self._adopters[base] = self._handle_class(base, {n: n for n in _operations.OF_REQUESTS})
            _time_lists(base)
        message = self.mpi.Message
        self._adopters[message] = self._handle_class(message, _operations.OF_MESSAGES)
        # Now, as this launch may end before it writes any.
        if any(os.path.exists(USUAL_NAME.format(rank=rank)) for rank in (0, self.rank)):
            from mpiprof import _statistics

            _statistics.make_way(self, USUAL_NAME)
        self.statistics.skip(0)

    def unmeasured(self, step: Callable[[], T]) -> T:
        """Our own work is no part of the script's time outside MPI."""
        start = time.monotonic_ns()
        try:
            return step()
        finally:
            self.statistics.skip(start)

    def _adopt_each(self, results: tuple[Any, ...]) -> tuple[Any, ...]:
        """Idup gives a communicator and a request."""
        adopters = (self._adopters.get(type(result)) for result in results)
        return tuple(adopt(r) if adopt else r for adopt, r in zip(adopters, results, strict=True))

    def _timed(self, base: type, operations: dict[str, str]) -> dict[str, object]:
        return {
            name: _mpiprof.timed(
                self.statistics,
                operation,
                getattr(base, name),
                self._adopters if name in _operations.WITH_HANDLES else None,
            )
            for name, operation in operations.items()
            if hasattr(base, name)
        }

    def _handle_class(self, base: type, operations: dict[str, str]) -> type:
        def as_plain(handle: object) -> object:
            return base, (base(handle),)

        members = {"__module__": "mpiprof", "__slots__": (), "_statistics": self.statistics}
        members["__reduce__"] = as_plain
        return type(base.__name__, (base,), members | self._timed(base, operations))

    def _communicator_class(self, front: type, base: type) -> type:
        members = self._timed(base, {name: name for name in _operations.OF_COMMUNICATORS})
        for name, function in _WAITS.items():
            if not hasattr(base, name):
                members[name] = _mpiprof.timed(self.statistics, name, function, None)
        for name in ("Free", "free", "Disconnect"):
            if hasattr(base, name):
                members[name] = _releasing(name)
        # Only a subclass's objects can have attributes of their own, and this slows every look-up.
        if base.__module__ != self.mpi.__name__:
            members["__getattr__"] = _forward
        timed = type(base.__name__, (base,), members | {"__module__": "mpiprof", "__slots__": ()})
        own = {"__module__": front.__module__, "_wrappers": self, "_base": base}
        return type(front.__name__, (front, timed), own)

    def wrap(self, comm: Any, front: type | None = None) -> Any:
        key = (front or self._front, type(comm))
        if key not in self._classes:
            self._classes[key] = self.unmeasured(lambda: self._communicator_class(*key))
        wrapper = self.copy(comm, self._classes[key])
        wrapper._wrapped = comm
        return wrapper

    def copy(self, comm: Any, kind: type) -> Any:
        """An object of that class with the same handle. No subclass's constructor is called."""
        own: Any = kind
        while own.__module__ != self.mpi.__name__:
            own = own.__base__
        return own.__new__(kind, comm)
