"""The ranks that share a file. Without MPI there is one."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import _perfloom_boot
from pyperfdump._messages import error, warn

with _perfloom_boot.OwnPackage():
    from profiler import ProfilerError

T = TypeVar("T")


class World:
    def __init__(self) -> None:
        # Importing it would initialise MPI.
        mpi: Any = sys.modules.get("mpi4py.MPI")
        self.uses_mpi = bool(mpi and mpi.Is_initialized() and not mpi.Is_finalized())
        self._mpi = mpi
        self._pid = os.getpid()
        self._comm: Any = mpi.COMM_WORLD.Dup() if self.uses_mpi else None
        self.rank: int = mpi.COMM_WORLD.Get_rank() if self.uses_mpi else 0
        self.size: int = mpi.COMM_WORLD.Get_size() if self.uses_mpi else 1

    @property
    def comm(self) -> Any:
        """None once the others can't be reached. This process then acts alone, under its rank."""
        if self._comm is not None and (self._pid != os.getpid() or self._mpi.Is_finalized()):
            self.leave()
        return self._comm

    @property
    def leads(self) -> bool:
        return self.rank == 0 or self.comm is None

    def leave(self) -> None:
        self._comm = None

    def close(self) -> None:
        if self.comm is not None:
            self.comm.Free()
        self.leave()

    def gather(self, value: T) -> list[T]:
        """The leader gets all the values, and the others none."""
        return [value] if self.comm is None else self.comm.gather(value) or []

    def share(self, value: T) -> list[T]:
        return [value] if self.comm is None else list(self.comm.allgather(value))

    def broadcast(self, value: T) -> T:
        if self.comm is not None:
            value = self.comm.bcast(value)
        return value

    def _label(self, ranks: list[int]) -> str:
        if len(ranks) == self.size:
            return ""
        listed = ", ".join(map(str, ranks[:8])) + (", ..." if len(ranks) > 8 else "")
        return f"Rank{'s' * (len(ranks) > 1)} {listed}: "

    def warn(self, messages: list[str]) -> None:
        """Prints each message once, however many ranks have it."""
        ranks: dict[str, list[int]] = {}
        for rank, theirs in self.gather((self.rank, messages)):
            for message in dict.fromkeys(theirs):
                ranks.setdefault(message, []).append(rank)
        for message, those in ranks.items():
            warn(self._label(those) + message)

    def together(self, step: Callable[[], T]) -> T:
        """Each rank takes the step. If one fails all raise `error`, so that none waits on."""
        failure = cause = None
        try:
            result = step()
        except ProfilerError as problem:
            failure = str(problem)
        except Exception as problem:  # noqa: BLE001
            failure, cause = f"{type(problem).__name__}: {problem}", problem
        failures = self.share((self.rank, failure))
        if first := next((text for _, text in failures if text is not None), None):
            ranks = [rank for rank, text in failures if text == first]
            raise error(self._label(ranks) + first) from cause
        return result
