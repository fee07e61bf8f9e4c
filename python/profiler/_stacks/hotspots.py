"""The figures of functions, from sampled call stacks."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Mapping

from profiler import _native
from profiler._base.errors import MissingNameError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._stacks.source import LOST, Source, once, without_caches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Literal, NamedTuple

    import pandas

    from profiler._base.plain_text import Block
    from profiler._probes.selection import Selection
    from profiler._stacks.selection import Filter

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

_KINDS = {_native.CODE_KERNEL: "kernel", _native.CODE_JIT: "jit", _native.CODE_PYTHON: "python"}
_SAMPLES_AT_ONCE = 4096


def _heaviest(amounts: list[_native.Amount]) -> list[_native.Amount]:
    return sorted(amounts, key=lambda amount: (-amount["weight"], amount["id"], amount["line"]))


class Hotspot:
    """One function's figures. Shares are from 0 to 1, of the weight of all selected samples."""

    __slots__ = ("_stacks", "_sum")

    def __init__(self, stacks: Stacks, sums: _native.Branch) -> None:
        self._stacks, self._sum = stacks, sums

    @property
    def _function(self) -> _native.SampledFunction:
        return self._stacks._source.legend["functions"][self._sum["function"]]

    @property
    def name(self) -> str:
        return self._function["name"] or LOST

    @property
    def module(self) -> str | None:
        """The path of its program or library, or a name such as "[kernel]"."""
        return self._stacks._source.legend["modules"][self._function["module"]]["path"]

    @property
    def file(self) -> str | None:
        """Its source, if there was debug information."""
        return self._stacks._source.legend["files"][self._function["file"]]["path"]

    @property
    def line(self) -> int | None:
        return self._function["line"] or None

    @property
    def kind(self) -> str:
        """One of "native", "kernel", "python" and "jit"."""
        return _KINDS.get(self._function["code"], "native")

    @property
    def inlined(self) -> bool:
        """Whether it was inlined wherever it was seen."""
        return not self._sum["is_called"]

    @property
    def own(self) -> float:
        """The share in which it was running itself."""
        return self._stacks._share(self._sum["own_weight"])

    @property
    def total(self) -> float:
        """The share in which it was on the stack. A recursion counts once."""
        return self._stacks._share(self._sum["total_weight"])

    @property
    def own_samples(self) -> int:
        return self._sum["own_count"]

    @property
    def total_samples(self) -> int:
        return self._sum["total_count"]

    def _relations(self) -> _native.Relations:
        return _native.hotspots_relate(self._stacks._hotspots, self._sum["function"])

    def _shares(self, amounts: list[_native.Amount]) -> dict[str, float]:
        keys, share = self._stacks._source.keys, self._stacks._share
        return {keys[amount["id"]]: share(amount["weight"]) for amount in _heaviest(amounts)}

    @property
    def callers(self) -> dict[str, float]:
        """The share in which each had called it, the largest first. "[cut]" is an unknown one."""
        return self._shares(self._relations()["callers"])

    @property
    def callees(self) -> dict[str, float]:
        return self._shares(self._relations()["callees"])

    @property
    def lines(self) -> dict[tuple[str, int], float]:
        """Its own share by file and line, the largest first, as far as those are known."""
        files, share = self._stacks._source.legend["files"], self._stacks._share
        return {
            (file, amount["line"]): share(amount["weight"])
            for amount in _heaviest(self._relations()["lines"])
            if (file := files[amount["id"]]["path"]) and amount["line"]
        }

    def __repr__(self) -> str:
        from profiler._stacks.hotspots_text import describe_hotspot

        return describe_hotspot(self)


class Stacks(Shown, Mapping[str, Hotspot]):
    """A mapping from names to functions, with the hottest first. It prints as a table.

    Functions that share a name are under "NAME (MODULE)" or "NAME (FILE:LINE)".
    """

    def __init__(
        self,
        source: Source,
        narrowing: tuple[Stacks, Filter] | None = None,
        inlined: bool = True,
    ) -> None:
        self._source, self._narrowing, self._inlined = source, narrowing, inlined

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self)

    @once
    def _subset(self) -> _native.Subset:
        if self._narrowing is None:
            return self._source.subset
        wider, only = self._narrowing
        if isinstance(only, str):
            return _native.region_filter_select(self._source.region_filter, wider._subset, only)
        if isinstance(only, tuple):
            return _native.subset_between(wider._subset, *only)
        return _native.subset_of_tasks(wider._subset, {"items": [{"value": t} for t in only]})

    @once
    def _extent(self) -> _native.Extent:
        return _native.subset_extent(self._subset)

    @once
    def _hotspots(self) -> _native.Hotspots:
        return _native.hotspots_new(self._subset, not self._inlined)

    @once
    def _sums(self) -> list[_native.Branch]:
        return _native.hotspots_functions(self._hotspots)["items"]

    @once
    def _functions(self) -> dict[str, _native.Branch]:
        keys, functions = self._source.keys, self._source.legend["functions"]
        real = [
            (-sums["own_weight"], -sums["total_weight"], keys[index], index, sums)
            for sums in self._sums
            if (index := sums["function"]) and functions[index]["code"] != _native.CODE_CUT
        ]
        return {key: sums for _, _, key, _, sums in sorted(real)}

    def _share(self, weight: int) -> float:
        return weight / (self.weight or 1)

    def _namesakes(self, name: str) -> list[str]:
        functions = self._source.legend["functions"]
        return [k for k, s in self._functions.items() if functions[s["function"]]["name"] == name]

    def __getitem__(self, name: str) -> Hotspot:
        """The name alone will do where none of its namesakes is among these samples."""
        keys = [name] if name in self._functions else self._namesakes(name)
        if len(keys) > 1:
            raise KeyError(f"Several functions are named {name!r}. Choose from {keys}.")
        if not keys:
            raise MissingNameError(name, self._functions, "sampled function")
        return Hotspot(self, self._functions[keys[0]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def event(self) -> str:
        """The one that was sampled."""
        return self._source.facts.run["stacks"]["event"] or ""

    @property
    def weight(self) -> int:
        """How many events the samples stand for. For a clock, these are nanoseconds."""
        return self._extent["weight"]

    @property
    def samples(self) -> int:
        return self._extent["count"]

    @property
    def cut(self) -> int:
        """The samples whose outermost callers are unknown. Their stacks start with "[cut]"."""
        functions = self._source.legend["functions"]
        cut = (s for s in self._sums if functions[s["function"]]["code"] == _native.CODE_CUT)
        return sum(sums["total_count"] for sums in cut)

    @property
    def damaged(self) -> int:
        """The samples whose function the recording has lost. Their stacks end with "[lost]"."""
        return sum(sums["own_count"] for sums in self._sums if not sums["function"])

    @property
    def lost(self) -> int:
        """The samples for which there was no room, in the whole measurement."""
        return self._source.facts.native["stacks"]["lost"]

    @property
    def throttled(self) -> bool:
        """Whether the kernel ever paused the sampling, for coming too fast."""
        return self._source.facts.native["stacks"]["throttled"] > 0

    def _only(self, only: Filter) -> Stacks:
        return Stacks(self._source, (self, only), self._inlined)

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
        from profiler._probes.selection import Selection
        from profiler._stacks.selection import SampledChoices

        source = self._source
        selection = Selection().narrowed(
            SampledChoices(source),
            thread=thread,
            process=process,
            rank=rank,
            region=region,
            begin=begin,
            end=end,
        )
        chosen = narrowed(self, selection)
        return chosen if inlined is None else Stacks(source, chosen._narrowing, bool(inlined))

    def _split(self, *fields: Literal["rank", "pid", "tid"]) -> dict[tuple[int, ...], Stacks]:
        groups: dict[tuple[int, ...], set[int]] = {}
        for amount in self._extent["tasks"]:
            task = self._source.tasks[amount["id"]]
            groups.setdefault(tuple(task[field] for field in fields), set()).add(amount["id"])
        return {key: self._only(frozenset(groups[key])) for key in sorted(groups)}

    @property
    def per_thread(self) -> dict[int, Stacks]:
        """By thread id, as `threading.get_native_id()` gives it."""
        return {tid: part for (tid,), part in self._split("tid").items()}

    @property
    def per_process(self) -> dict[int, Stacks]:
        return {pid: part for (pid,), part in self._split("pid").items()}

    @property
    def per_rank(self) -> dict[int, Stacks]:
        return {rank: part for (rank,), part in self._split("rank").items()}

    def _tasks(self) -> list[_native.Task]:
        """In order of their first samples."""
        return [self._source.tasks[amount["id"]] for amount in self._extent["tasks"]]

    @property
    def thread_names(self) -> dict[int, str]:
        """The latest name of each thread that has samples."""
        return {task["tid"]: task["name"] or "" for task in self._tasks()}

    def _paths(self) -> dict[int, tuple[tuple[str, ...], int]]:
        """The stack and the weight of each branch of the tree in which samples fell."""
        keys, branches = self._source.keys, _native.hotspots_tree(self._hotspots)["items"]
        paths = {}
        for index, leaf in enumerate(branches):
            if leaf["own_count"]:
                names, at = [], index
                while at:
                    names.append(keys[branches[at]["function"]])
                    at = branches[at]["parent"]
                paths[index] = tuple(reversed(names)), leaf["own_weight"]
        return paths

    def paths(self) -> dict[tuple[str, ...], int]:
        """Each distinct stack, from the outside in, with its weight. The heaviest is first."""
        return dict(sorted(self._paths().values(), key=lambda path: (-path[1], path[0])))

    def each_sample(self) -> Iterator[StackSample]:
        """In order of time."""
        paths, tasks, origin_ns = self._paths(), self._source.tasks, self._source.origin_ns
        for first in range(0, self.samples, _SAMPLES_AT_ONCE):
            for sample in _native.hotspots_place(self._hotspots, first, _SAMPLES_AT_ONCE)["items"]:
                time, task = (sample["time_ns"] - origin_ns) / 1e9, tasks[sample["task"]]
                stack, _ = paths[sample["branch"]]
                yield StackSample(
                    time, stack, sample["weight"], task["pid"], task["tid"], task["rank"]
                )

    def to_pandas(
        self, *, per_thread: bool = False, per_rank: bool = False, tidy: bool = False
    ) -> pandas.DataFrame:
        """A row for each function, split as `Calls.to_pandas` is. If `tidy`, for each sample."""
        require_extra("to_pandas()", "pandas")
        from profiler._outputs.dataframes import tidy_stacks, wide_stacks

        return tidy_stacks(self) if tidy else wide_stacks(self, per_thread, per_rank)

    def _blocks(self) -> list[Block]:
        from profiler._stacks.hotspots_text import caveats, stack_blocks

        return [*stack_blocks(self), *caveats(self)]


def narrowed(stacks: Stacks, selection: Selection) -> Stacks:
    from profiler._stacks.selection import filters

    for only in filters(stacks._source, selection):
        stacks = stacks._only(only)
    return stacks


Hotspot.__module__ = Stacks.__module__ = StackSample.__module__ = "profiler"
