"""The figures of functions, from sampled call stacks."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Mapping

from profiler import _native
from profiler._base.errors import MissingNameError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._probes.selection import Choices, Selection
from profiler._stacks.function_table import FIGURES, function_table, split_table
from profiler._stacks.paths import Paths, TaskField
from profiler._stacks.profile import once, without_caches
from profiler._stacks.source import Source
from profiler._tables import kinds
from profiler._tables.table import Column, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, NamedTuple

    import pandas

    from profiler._base.plain_text import Block

    class StackSample(NamedTuple):
        time: float
        stack: tuple[str, ...]
        weight: int
        pid: int
        tid: int
        rank: int

else:
    StackSample = namedtuple("StackSample", "time stack weight pid tid rank")
    StackSample.__doc__ = "One sample. Its time is in seconds, and its stack starts at the outside."

_SAMPLES_AT_ONCE = 4096


class _Functions:
    """What a `Stacks` shares with its `Hotspot`s."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self)

    @once
    def table(self) -> Table:
        return function_table(self.paths, range(len(self.paths.sums["function"])))

    @once
    def rows(self) -> dict[str, int]:
        """By key, with the hottest first."""
        keys = self.table["function"]
        return {keys[row]: row for row in self.paths.hottest(None)}


class Hotspot:
    """One function's figures. Shares are from 0 to 1, of the weight of all selected samples."""

    __slots__ = ("_functions", "_row")

    def __init__(self, functions: _Functions, row: int) -> None:
        self._functions, self._row = functions, row

    def _cell(self, key: str) -> Any:
        return self._functions.table[key][self._row]

    @property
    def name(self) -> str:
        return str(self._cell("name"))

    @property
    def module(self) -> str | None:
        """The path of its program or library, or a name such as "[kernel]"."""
        return self._cell("module") or None

    @property
    def file(self) -> str | None:
        """Its source, if there was debug information."""
        return self._cell("file") or None

    @property
    def line(self) -> int | None:
        return self._cell("line") or None

    @property
    def kind(self) -> str:
        """One of "native", "kernel", "python" and "jit"."""
        return str(self._cell("kind"))

    @property
    def inlined(self) -> bool:
        """Whether it was inlined wherever it was seen."""
        return bool(self._cell("inlined"))

    @property
    def own(self) -> float:
        """The share in which it was running itself."""
        return float(self._cell("own"))

    @property
    def total(self) -> float:
        """The share in which it was on the stack. A recursion counts once."""
        return float(self._cell("total"))

    @property
    def own_samples(self) -> int:
        return int(self._cell("own_samples"))

    @property
    def total_samples(self) -> int:
        return int(self._cell("total_samples"))

    def _shares(self, edges: dict[str, _native.Edge]) -> dict[str, float]:
        share = self._functions.paths.share
        return {key: share(edge["total_weight"]) for key, edge in edges.items()}

    @property
    def callers(self) -> dict[str, float]:
        """The share in which each had called it, the largest first. "[cut]" is an unknown one."""
        return self._shares(self._functions.paths.callers(self._row))

    @property
    def callees(self) -> dict[str, float]:
        return self._shares(self._functions.paths.callees(self._row))

    @property
    def lines(self) -> dict[tuple[str, int], float]:
        """Its own share by file and line, the largest first, as far as those are known."""
        return self._functions.paths.lines(self._row)

    def __repr__(self) -> str:
        from profiler._stacks.callers_text import describe_function

        return describe_function(self._functions.paths, self._row)


class Stacks(Shown, Mapping[str, Hotspot]):
    """A mapping from names to functions, with the hottest first. It prints as a table.

    Functions that share a name are under "NAME (MODULE)" or "NAME (FILE:LINE)".
    """

    def __init__(self, source: Source, paths: Paths) -> None:
        self._source, self._paths, self._functions = source, paths, _Functions(paths)

    def __getitem__(self, name: str) -> Hotspot:
        """The name alone will do where none of its namesakes is among these samples."""
        rows, names = self._functions.rows, self._functions.table["name"]
        keys = [name] if name in rows else [key for key, row in rows.items() if names[row] == name]
        if len(keys) > 1:
            raise KeyError(f"Several functions are named {name!r}. Choose from {keys}.")
        if not keys:
            raise MissingNameError(name, rows, "sampled function")
        return Hotspot(self._functions, rows[keys[0]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions.rows)

    def __len__(self) -> int:
        return self._paths.function_count

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def event(self) -> str:
        """The one that was sampled."""
        return self._source.weight.name

    @property
    def weight(self) -> int:
        """How many events the samples stand for. For a clock, these are nanoseconds."""
        return self._paths.weight

    @property
    def samples(self) -> int:
        return self._paths.count

    @property
    def cut(self) -> int:
        """The samples whose outermost callers are unknown. Their stacks start with "[cut]"."""
        counts = self._paths.sums["total_count"]
        return sum(counts[row] for row in self._paths.rows_of(self._source.cuts))

    @property
    def damaged(self) -> int:
        """The samples whose function the recording has lost. Their stacks end with "[lost]"."""
        return self._paths.lost_count

    @property
    def lost(self) -> int:
        """The samples for which there was no room, in the whole measurement."""
        return self._source.facts.native["stacks"]["lost"]

    @property
    def throttled(self) -> bool:
        """Whether the kernel ever paused the sampling, for coming too fast."""
        return self._source.facts.native["stacks"]["throttled"] > 0

    def select(
        self,
        *,
        thread: int | str | Iterable[int | str] | None = None,
        process: int | str | Iterable[int | str] | None = None,
        rank: int | Iterable[int] | None = None,
        region: str | None = None,
        begin: float | None = None,
        end: float | None = None,
        inlined: bool | None = None,
    ) -> Stacks:
        """The samples that meet all conditions. Shares are then of those.

        Args:
            thread, process: An id or a name, or several.
            region: Those of its process, or of its thread, while it was open. Needs a recording.
            begin, end: In seconds, as in `times`. A sample at `end` is left out.
            inlined: If False, an inlined function counts as part of the one that holds it.
        """
        source = self._source
        selection = Selection().narrowed(
            Choices(source.folders, source.origin_ns, lambda: source.tasks[1:], "samples"),
            thread=thread,
            process=process,
            rank=rank,
            region=region,
            begin=begin,
            end=end,
        )
        paths = self._paths.selected(selection)
        if inlined is not None:
            paths = Paths(source, paths.narrowing, bool(inlined))
        return Stacks(source, paths)

    def _per(self, field: TaskField) -> dict[int, Stacks]:
        return {
            key: Stacks(self._source, part) for (key,), part in self._paths.split(field).items()
        }

    @property
    def per_thread(self) -> dict[int, Stacks]:
        """By thread id, as `threading.get_native_id()` gives it."""
        return self._per("tid")

    @property
    def per_process(self) -> dict[int, Stacks]:
        return self._per("pid")

    @property
    def per_rank(self) -> dict[int, Stacks]:
        return self._per("rank")

    @property
    def thread_names(self) -> dict[int, str]:
        """The latest name of each thread that has samples."""
        return {task.tid: task.name for task in self._paths.tasks()}

    def paths(self) -> dict[tuple[str, ...], int]:
        """Each distinct stack, from the outside in, with its weight. The heaviest is first."""
        return dict(sorted(self._paths.stacks().values(), key=lambda path: (-path[1], path[0])))

    def each_sample(self) -> Iterator[StackSample]:
        """In order of time."""
        stacks, tasks, origin_ns = self._paths.stacks(), self._source.tasks, self._source.origin_ns
        for first in range(0, self.samples, _SAMPLES_AT_ONCE):
            placed = _native.hotspots_place(self._paths.hotspots, first, _SAMPLES_AT_ONCE)
            for sample in placed["items"]:
                time, task = (sample["time_ns"] - origin_ns) / 1e9, tasks[sample["task"]]
                stack, _ = stacks[sample["branch"]]
                yield StackSample(time, stack, sample["weight"], task.pid, task.tid, task.rank)

    def to_pandas(
        self, *, per_thread: bool = False, per_rank: bool = False, tidy: bool = False
    ) -> pandas.DataFrame:
        """A row for each function, split as `Calls.to_pandas` is. If `tidy`, for each sample."""
        require_extra("to_pandas()", "pandas")
        from profiler._tables import as_pandas

        if tidy:
            return as_pandas.frame(_sample_table(self.each_sample()))
        folders = self._source.folders
        # Two hosts may have the same pid.
        per_rank |= per_thread and bool(folders and len(folders) > 1)
        table, keys = split_table(self._paths, per_thread, per_rank)
        return as_pandas.frame(table.select("function", *keys, *FIGURES), ["function", *keys])

    def _blocks(self) -> list[Block]:
        from profiler._stacks.hotspots_text import caveats, stack_blocks

        return [*stack_blocks(self._paths), *caveats(self._source)]


def paths_of(stacks: Stacks) -> Paths:
    return stacks._paths


def _sample_table(samples: Iterable[StackSample]) -> Table:
    columns = [
        Column("time", kinds.SECONDS),
        *(Column(key, kinds.ID) for key in ("rank", "pid", "tid")),
        Column("function", kinds.TEXT),
        Column("stack", kinds.STACK),
        Column("weight", kinds.COUNT),
    ]
    rows = ((s.time, s.rank, s.pid, s.tid, s.stack[-1], s.stack, s.weight) for s in samples)
    return Table.of_rows(columns, rows)


Hotspot.__module__ = Stacks.__module__ = StackSample.__module__ = "profiler"
