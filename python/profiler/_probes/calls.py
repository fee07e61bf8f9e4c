"""The figures of functions, from a recording of calls."""

from __future__ import annotations

from profiler._probes.regions import ByName, ProbeFacts, Region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from profiler import _native
    from profiler._base.plain_text import Block
    from profiler._probes.folders import Folders


class Function(Region):
    """One function's figures. They include its callees, and `exclusive` has its own."""

    @property
    def file(self) -> str | None:
        """Its source, or the program or library of a native function. None for Python's C."""
        file: str | None = self._sums.first_of("file", self._row)
        return file

    @property
    def line(self) -> int | None:
        return self._sums.first_of("line", self._row) or None

    def _blocks(self) -> list[Block]:
        from profiler._probes.calls_text import function_blocks

        return function_blocks(self._sums.only(self._row), [])


class CallsFacts(ProbeFacts):
    """Also how the probes traced, and whether the recording has lost anything."""

    noun = "function"

    def __init__(
        self,
        processes: list[_native.ProcessRegions],
        settings: _native.CallSettings,
        has_losses: bool,
        folders: Folders | None = None,
    ) -> None:
        super().__init__(processes, folders)
        self.settings, self.has_losses = settings, has_losses


class Calls(ByName[Function]):
    """A mapping from names such as "module.Class:method" to functions. It prints as a table.

    Functions that share a name, as lambdas do, are under "NAME (FILE:LINE)".
    """

    _view_type = Function

    def __init__(self, facts: CallsFacts) -> None:
        self._known = facts

    def _facts(self) -> CallsFacts:
        return self._known

    def _of(self, folders: Folders) -> Any:
        facts = self._known
        return Calls(CallsFacts(folders.processes, facts.settings, facts.has_losses, folders))

    @property
    def overhead_seconds(self) -> float:
        """The tracer's own cost, over all threads, which is taken out of the times."""
        return sum(process["overhead_ns"] for process in self._known.processes) / 1e9

    def _blocks(self) -> list[Block]:
        from profiler._probes.calls_text import call_blocks

        return call_blocks(self._known)


def calls_facts(calls: Calls) -> CallsFacts:
    return calls._facts()


Calls.__module__ = Function.__module__ = "profiler"
