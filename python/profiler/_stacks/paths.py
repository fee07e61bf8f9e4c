"""Some or all of a profile's weighted paths, and their sums for each function."""

from __future__ import annotations

import heapq
from typing import Any, Literal

from profiler import _native
from profiler._probes.selection import Selection, Task
from profiler._stacks.profile import Profile, indexes_where, once, without_caches

#: The ids of tasks, a region's name, or a span of time.
Filter = frozenset[int] | str | tuple[int, int]
TaskField = Literal["rank", "pid", "tid"]

#: What each order goes by. Where all that is equal, it goes by the functions' keys.
_ORDERS: dict[str, tuple[Literal["own_weight", "total_weight", "own_count"], ...]] = {
    "own": ("own_weight", "total_weight"),
    "total": ("total_weight", "own_weight"),
    "calls": ("own_count", "own_weight"),
}
_NO_SUMS: Any = dict.fromkeys(
    ["function", "is_called", "own_weight", "own_count", "total_weight", "total_count"], ()
)


class Paths:
    """All is worked out when it is first needed. A row is the place of a function in `sums`."""

    def __init__(
        self, profile: Profile, narrowing: tuple[Paths, Filter] | None = None, inlined: bool = True
    ) -> None:
        self.profile, self.narrowing, self.inlined = profile, narrowing, inlined

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self)

    @once
    def subset(self) -> _native.Subset:
        if self.narrowing is None:
            return self.profile.subset
        wider, only = self.narrowing
        if isinstance(only, str):
            return _native.region_filter_select(self.profile.region_filter, wider.subset, only)
        if isinstance(only, tuple):
            return _native.subset_between(wider.subset, *only)
        return _native.subset_of_tasks(wider.subset, {"items": [{"value": t} for t in only]})

    @once
    def extent(self) -> _native.Extent:
        return _native.subset_extent(self.subset)

    @once
    def hotspots(self) -> _native.Hotspots:
        return _native.hotspots_new(self.subset, not self.inlined)

    @once
    def sums(self) -> _native.Branches:
        return _native.hotspots_functions(self.hotspots)["items"] or _NO_SUMS

    @property
    def weight(self) -> int:
        return self.extent["weight"]

    @property
    def count(self) -> int:
        return self.extent["count"]

    def share(self, weight: int) -> float:
        return weight / (self.weight or 1)

    def rows_of(self, functions: set[int]) -> list[int]:
        return indexes_where(functions.__contains__, self.sums["function"]) if functions else []

    @once
    def _placeholders(self) -> set[int]:
        """The rows that are no functions."""
        return set(self.rows_of({0, *self.profile.cuts}))

    @property
    def function_count(self) -> int:
        return len(self.sums["function"]) - len(self._placeholders)

    @property
    def lost_count(self) -> int:
        """Of the paths whose innermost function damage has lost."""
        rows = (row for row in self._placeholders if not self.sums["function"][row])
        return sum(self.sums["own_count"][row] for row in rows)

    def hottest(
        self, most: int | None, order: str = "own", among: list[int] | None = None
    ) -> list[int]:
        """The rows of so many functions, or with None of all."""
        if order == "calls" and self.profile.weight.rate:
            order = "own"  # Samples say nothing of calls.
        columns = [self.sums[figure] for figure in _ORDERS[order]]
        rows = range(len(columns[0])) if among is None else among
        if most is not None and among is None and rows:
            # Only these can be among the first, so only they need be sorted.
            least = heapq.nlargest(most + len(self._placeholders), columns[0])[-1]
            rows = indexes_where(least.__le__, columns[0])
        rows = [row for row in rows if row not in self._placeholders]
        keys, functions = self.profile.keys, self.sums["function"]
        rows.sort(key=lambda row: keys[functions[row]])
        for column in reversed(columns):
            rows.sort(key=column.__getitem__, reverse=True)
        return rows[:most]

    def relations(self, row: int) -> _native.Relations:
        return _native.hotspots_relate(self.hotspots, self.sums["function"][row])

    def callers(self, row: int) -> dict[str, _native.Edge]:
        return self._by_key(self.relations(row)["callers"])

    def callees(self, row: int) -> dict[str, _native.Edge]:
        return self._by_key(self.relations(row)["callees"])

    def _by_key(self, edges: list[_native.Edge]) -> dict[str, _native.Edge]:
        """The heaviest first."""
        edges.sort(key=lambda edge: (-edge["total_weight"], edge["function"]))
        return {self.profile.keys[edge["function"]]: edge for edge in edges}

    def lines(self, row: int) -> dict[tuple[str, int], float]:
        """A function's own share by file and line, the largest first, as far as those are known."""
        files, amounts = self.profile.legend["files"]["path"], self.relations(row)["lines"]
        amounts.sort(key=lambda amount: (-amount["weight"], amount["id"], amount["line"]))
        return {
            (file, amount["line"]): self.share(amount["weight"])
            for amount in amounts
            if (file := files[amount["id"]]) and amount["line"]
        }

    def stacks(self) -> dict[int, tuple[tuple[str, ...], int]]:
        """The keys and the own weight of each branch of the tree at which paths end."""
        keys, tree = self.profile.keys, _native.hotspots_tree(self.hotspots)["items"]
        functions, parents = tree["function"], tree["parent"]
        stacks = {}
        for branch, count in enumerate(tree["own_count"]):
            if count:
                names, at = [], branch
                while at:
                    names.append(keys[functions[at]])
                    at = parents[at]
                stacks[branch] = tuple(reversed(names)), tree["own_weight"][branch]
        return stacks

    def tasks(self) -> list[Task]:
        """In order of their first samples."""
        return [self.profile.tasks[amount["id"]] for amount in self.extent["tasks"]]

    def only(self, only: Filter) -> Paths:
        return Paths(self.profile, (self, only), self.inlined)

    def selected(self, selection: Selection) -> Paths:
        """Of paths that each have one time, as real samples do."""
        paths = self
        if selection.has_span:
            paths = paths.only((selection.begin_ns, selection.end_ns))
        if selection.tasks is not None:
            tasks = enumerate(self.profile.tasks)
            paths = paths.only(frozenset(i for i, task in tasks if i and task in selection.tasks))
        for region in selection.regions:
            paths = paths.only(region)
        return paths

    def split(self, *fields: TaskField) -> dict[tuple[int, ...], Paths]:
        groups: dict[tuple[int, ...], set[int]] = {}
        for amount in self.extent["tasks"]:
            task = self.profile.tasks[amount["id"]]
            groups.setdefault(tuple(getattr(task, field) for field in fields), set()).add(
                amount["id"]
            )
        return {key: self.only(frozenset(groups[key])) for key in sorted(groups)}
