"""Gets the regions of all ranks into one file. Rank 0's environment chooses it."""

from __future__ import annotations

import contextlib
import os
import tempfile

from pyperfdump import _csv, _files, _settings
from pyperfdump._files import Dump
from pyperfdump._messages import error, warn
from pyperfdump._world import World


def _has_parallel_hdf5() -> bool:
    try:
        from pyperfdump import _hdf5
    except ImportError:
        return False
    return _hdf5.has_mpi()


class Output:
    """Its constructor and `write` are collective."""

    def __init__(self, world: World, events: list[str]) -> None:
        self._world = world
        self._failures = 0
        self._last_failure = ""
        chosen = world.together(lambda: self._choose(events) if world.leads else ("", False))
        self._path, self._is_hdf5 = world.broadcast(chosen)
        self._is_parallel = (
            self._is_hdf5
            and world.uses_mpi
            and all(world.share(world.together(_has_parallel_hdf5)))
            and self._all_see_the_folder()
        )

    def _choose(self, events: list[str]) -> tuple[str, bool]:
        is_hdf5 = _settings.wants_hdf5()
        ranks = f".{self._world.size}" if self._world.uses_mpi else ""
        path = _settings.path(f"{ranks}.h5" if is_hdf5 else ".csv")
        _files.check_writable(path)
        if is_hdf5:
            from pyperfdump import _hdf5

            _hdf5.call(_hdf5.check, path, events, self._world.size)
        return path, is_hdf5

    def _all_see_the_folder(self) -> bool:
        """The same path may lead to a disk of its own on each node."""
        with contextlib.ExitStack() as stack:
            token = ""
            if self._world.leads:
                with contextlib.suppress(OSError):
                    folder = os.path.dirname(self._path)
                    file = tempfile.NamedTemporaryFile(dir=folder, prefix=".pdump-")  # noqa: SIM115
                    token = stack.enter_context(file).name
            return all(self._world.share(os.path.exists(self._world.broadcast(token))))

    def write(self, dump: Dump | None) -> bool:
        """A rank with no region left passes None. Returns whether any rank had one."""
        world = self._world
        is_parallel = self._is_parallel and world.comm is not None
        dumps = [each for each in (world.share if is_parallel else world.gather)(dump) if each]
        if not world.broadcast(bool(dumps)):
            return False
        try:
            if is_parallel:
                self._write_in_parallel(dumps)
            else:
                world.together(lambda: self._write_alone(dumps) if world.leads else None)
        except error as failure:
            # A full disk shall not end a long computation, nor lose its figures.
            self._failures += 1
            self._last_failure = str(failure)
            if world.leads:
                figures = _csv.lines(dumps, world.uses_mpi).rstrip("\n")
                warn(f"{failure} These figures are not in the file:\n{figures}")
        return True

    def _write_alone(self, dumps: list[Dump]) -> None:
        if self._is_hdf5:
            from pyperfdump import _hdf5

            _hdf5.call(_hdf5.append, self._path, dumps, self._world.size)
        else:
            _csv.append(self._path, dumps, self._world.uses_mpi)

    def _write_in_parallel(self, dumps: list[Dump]) -> None:
        from pyperfdump import _hdf5

        world, path = self._world, self._path
        world.together(
            lambda: _hdf5.prepare_parallel(path, dumps, world.size) if world.leads else None
        )
        world.together(lambda: _hdf5.append_parallel(path, dumps, world.comm))

    def raise_failures(self) -> None:
        if self._failures:
            count = "1 dump is" if self._failures == 1 else f"{self._failures} dumps are"
            raise error(f"{count} on standard error and not in the file. {self._last_failure}")
