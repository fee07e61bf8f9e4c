"""The figures of functions, from a recording of calls."""

from __future__ import annotations

from collections.abc import Mapping

from profiler._base.errors import MissingNameError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._probes.regions import Region, grouped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas

    from profiler import _native
    from profiler._base.checks import Path
    from profiler._base.plain_text import Block


class Function(Region):
    """One function's figures. They include its callees, and `exclusive` has its own."""

    @property
    def file(self) -> str | None:
        """Its source, or the program or library of a native function. None for Python's C."""
        return self._parts[0][1]["file"]

    @property
    def line(self) -> int | None:
        return self._parts[0][1]["line"] or None

    def _blocks(self) -> list[Block]:
        from profiler._probes.calls_text import call_blocks

        return call_blocks({self.name: self}, [])


class Calls(Shown, Mapping[str, Function]):
    """A mapping from names such as "module.Class:method" to functions. It prints as a table.

    Functions that share a name, as lambdas do, are under "NAME (FILE:LINE)".
    """

    def __init__(
        self,
        processes: list[_native.ProcessRegions],
        settings: _native.CallSettings,
        has_losses: bool,
    ) -> None:
        self._processes, self._settings, self._has_losses = processes, settings, has_losses
        parts = ((process, part) for process in processes for part in process["functions"])
        self._functions: dict[str, Function] = {}
        for name, namesakes in grouped(parts, lambda part: part[1]["name"]).items():
            places = grouped(namesakes, lambda part: f"{part[1]['file']}:{part[1]['line']}")
            for place, group in places.items():
                self._functions[name if len(places) == 1 else f"{name} ({place})"] = Function(group)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise MissingNameError(name, self._functions, "function")
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def overhead_seconds(self) -> float:
        """The tracer's own cost, over all threads, which is taken out of the times."""
        return sum(process["overhead_ns"] for process in self._processes) / 1e9

    def to_pandas(
        self, *, per_thread: bool = False, per_rank: bool = False, tidy: bool = False
    ) -> pandas.DataFrame:
        """A row for each function, or for each function and rank, or pid and thread id.

        If `tidy`, a row for each function, rank and event.
        """
        require_extra("to_pandas()", "pandas")
        from profiler._outputs.dataframes import tidy_regions, wide_regions
        from profiler._probes.regions_table import keys_for

        if tidy:
            return tidy_regions(self, "function", per_thread)
        return wide_regions(self, keys_for(self, "function", per_thread, per_rank))

    def to_csv(self, path: Path, *, per_thread: bool = False, per_rank: bool = False) -> None:
        """Writes the columns of `to_pandas`, for which it needs no pandas."""
        from profiler._probes.regions_table import keys_for, write_csv

        write_csv(self, path, keys_for(self, "function", per_thread, per_rank))

    def _blocks(self) -> list[Block]:
        from profiler._probes.calls_text import call_blocks

        return call_blocks(self, self._processes)


Calls.__module__ = Function.__module__ = "profiler"
