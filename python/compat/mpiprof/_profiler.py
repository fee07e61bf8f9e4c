"""MPIProfiler. It loads neither perfloom nor mpi4py until it is used."""

from __future__ import annotations

import sys

import _perfloom_boot

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Mapping
    from typing import Any

    from mpi4py import MPI

    from mpiprof._wrappers import Wrappers

    class _Communicator(MPI.Intracomm):
        """What each instance's own class adds."""

        def wait(self, request: MPI.Request, status: MPI.Status | None = None) -> Any: ...
        def Wait(self, request: MPI.Request, status: MPI.Status | None = None) -> bool: ...
        def waitall(
            self, requests: Iterable[MPI.Request], statuses: list[MPI.Status] | None = None
        ) -> list[Any]: ...
        def Waitall(
            self, requests: Iterable[MPI.Request], statuses: list[MPI.Status] | None = None
        ) -> bool: ...
else:
    _Communicator = object


def _check(comm: object) -> None:
    # Importing it would initialise MPI. Whoever has a communicator has imported it.
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and isinstance(comm, mpi.Comm):
        if mpi.Is_finalized():
            raise RuntimeError("MPI has been finalized. Make the MPIProfiler before that.")
        return
    from importlib.util import find_spec

    if not mpi and not find_spec("mpi4py"):
        with _perfloom_boot.OwnPackage():
            from profiler._base.errors import missing_extra
        raise missing_extra("MPIProfiler", "mpi", "mpi4py")
    raise TypeError(
        f"MPIProfiler needs a communicator of mpi4py, such as MPI.COMM_WORLD, not "
        f"{type(comm).__name__}."
    )


def _load_statistics() -> None:
    """That takes longer than many a script's communication."""
    __import__("mpiprof._statistics")


class MPIProfiler(_Communicator):
    """A communicator that counts and times its communication, by operation and by calling line.

    It is an instance of the class of `comm`. The communicators and requests that come from it add
    to the same statistics.
    """

    __module__ = "mpiprof"

    _wrappers: Wrappers
    _base: type
    _wrapped: MPI.Comm | None = None

    def __new__(cls, comm: MPI.Comm | None = None, *unused: Any, **also_unused: Any) -> Any:
        if hasattr(cls, "_wrappers"):  # mpi4py makes a duplicate
            return cls._wrappers.copy(comm, cls)
        _check(comm)
        if isinstance(comm, MPIProfiler):
            return comm._wrappers.wrap(comm.comm, cls)
        from mpiprof._wrappers import Wrappers

        return Wrappers(comm, MPIProfiler).wrap(comm, cls)

    def __init__(self, comm: MPI.Comm) -> None:
        pass

    @property
    def comm(self) -> MPI.Comm:
        """The same communicator, unprofiled."""
        if self._wrapped is None:
            plain: MPI.Comm = self._wrappers.copy(self, self._base)
            # Idup's handle may be null until its request completes.
            if not plain:
                return plain
            self._wrapped = plain
        return self._wrapped

    @comm.setter
    def comm(self, comm: MPI.Comm) -> None:
        """A subclass's constructor may store its argument."""
        if comm != self:
            raise ValueError("An MPIProfiler keeps its communicator. Make a new one for another.")

    @property
    def statistics(self) -> Mapping[tuple[str, tuple[tuple[str, int]]], dict[str, float]]:
        """For each (operation, ((file, line),)): its count, durations and since_last_call."""
        self._wrappers.unmeasured(_load_statistics)
        from mpiprof import _statistics

        return _statistics.by_line(self._wrappers)

    @property
    def last_mpi_time(self) -> float:
        """When the latest call ended, as `time.time()` would give it."""
        self._wrappers.unmeasured(_load_statistics)
        from mpiprof import _statistics

        return _statistics.last_end(self._wrappers)

    def write_statistics(
        self,
        path: str | os.PathLike[str] | None = None,
        suffix: str | None = None,
        *,
        prefix: str | None = None,
    ) -> str:
        """Writes this rank's statistics so far as JSON, and returns the file's path.

        Args:
            path: A file, in whose name {rank} stands for the rank in MPI.COMM_WORLD, or a folder.
                By default it is mpiprof.stats.{rank}.json.
            prefix, suffix: Instead of `path`, what comes before and after the rank.
        """
        self._wrappers.unmeasured(_load_statistics)
        from mpiprof import _statistics

        name = _statistics.pattern(path, prefix, suffix)
        return self._wrappers.unmeasured(lambda: _statistics.write(self._wrappers, name))

    def __copy__(self) -> Any:
        return self._wrappers.wrap(self.comm)

    def __deepcopy__(self, memo: object) -> Any:
        return self._wrappers.wrap(self.comm)

    def __reduce__(self) -> tuple[Any, ...]:
        """Where mpi4py can pickle the communicator, the copy starts with no statistics."""
        return MPIProfiler, (self.comm,)
