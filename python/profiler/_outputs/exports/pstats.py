"""The marshalled dict that cProfile writes, and that `pstats` and snakeviz read."""

from __future__ import annotations

import marshal

from profiler import _native
from profiler._base.errors import ArgumentError
from profiler._counters.summary_text import record_with
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.exports.source import Source
from profiler._outputs.exports.stacks import pointer_to_stacks
from profiler._outputs.exports.trees import Forest, Label, Paths
from profiler._recordings.recording import Recording

#: The file, the line and the name.
Function = tuple[str, int, str]


def _builtin_name(text: str) -> str:
    """A recording does not say whether a scope is a module or a type, so its spelling decides."""
    scope, _, name = text.rpartition(":")
    package, _, last = scope.rpartition(".")
    if package == "builtins":
        return f"<method '{name}' of '{last}' objects>"
    if package and not (last.startswith("_") and last.islower()):
        return f"<method '{name}' of '{scope}' objects>"
    return f"<built-in method {scope}.{name}>"


def _function(label: Label) -> Function:
    text, file, line, kind = label
    if kind == _native.LABEL_BUILTIN:
        return "~", 0, _builtin_name(text)
    return file or "~", line, text.rpartition(":")[2] if kind == _native.LABEL_PYTHON else text


class _Account:
    """Of a function, or of its calls from one caller. What a recursion holds counts once."""

    __slots__ = ("calls", "depth", "own_ns", "primitive", "total_ns")

    def __init__(self) -> None:
        self.calls = self.primitive = self.own_ns = self.total_ns = self.depth = 0

    def enter(self, calls: int, own_ns: int, total_ns: int) -> None:
        self.calls += calls
        self.own_ns += own_ns
        if not self.depth:
            self.primitive += calls
            self.total_ns += total_ns
        self.depth += 1

    def seconds(self) -> tuple[float, float]:
        return self.own_ns / 1e9, self.total_ns / 1e9


class _Profile:
    def __init__(self, with_regions: bool) -> None:
        self._with_regions = with_regions
        self._functions: dict[Function, int] = {}
        self._keys: list[int | None] = []
        self._paths = Paths()
        self._calls, self._own_ns = [0], [0]

    def read(self, forest: Forest) -> None:
        for _, _, trees in forest.processes():
            self._keys += map(self._key, forest.labels[len(self._keys) :])
            for tree in trees:
                places = self._paths.merge(tree, self._keys)
                for sums in (self._calls, self._own_ns):
                    sums.extend([0] * (len(self._paths.keys) - len(sums)))
                for node in range(1, len(places)):
                    self._own_ns[places[node]] += tree.own_ns[node]
                    if self._keys[tree.labels[node]] is not None:
                        self._calls[places[node]] += tree.visits[node]

    def _key(self, label: Label) -> int | None:
        if label[3] == _native.LABEL_REGION and not self._with_regions:
            return None
        return self._functions.setdefault(_function(label), len(self._functions))

    def stats(self) -> dict[Function, object]:
        keys, parents, total_ns = self._paths.keys, self._paths.parents, self._own_ns.copy()
        for node in range(len(keys) - 1, 0, -1):
            total_ns[parents[node]] += total_ns[node]
        accounts = [_Account() for _ in self._functions]
        callers: list[dict[int, _Account]] = [{} for _ in self._functions]
        for node, enters in self._paths.walk():
            if not node:
                continue
            key, caller = keys[node], keys[parents[node]]
            if caller not in callers[key]:
                callers[key][caller] = _Account()
            for account in (accounts[key], callers[key][caller]):
                if enters:
                    account.enter(self._calls[node], self._own_ns[node], total_ns[node])
                else:
                    account.depth -= 1
        functions = list(self._functions)
        # A caller's two counts come in the other order than a function's.
        return {
            function: (
                account.primitive,
                account.calls,
                *account.seconds(),
                {
                    functions[key]: (edge.calls, edge.primitive, *edge.seconds())
                    for key, edge in edges.items()
                    if key >= 0
                },
            )
            for function, account, edges in zip(functions, accounts, callers, strict=True)
        }


def _remedy(source: Source) -> str:
    if source.is_part:
        return "Select more of it."
    run = source.facts["run"]
    was_traced = run["probe"]["calls"]["is_wanted"]
    pointer = f"{pointer_to_stacks(source.path)} " if source.has_stacks else ""
    return pointer + ("`perfloom report` tells why." if was_traced else record_with(run, "--calls"))


def write_pstats(recording: str | Recording, path: str) -> list[str]:
    source = Source(recording)
    with new_file(path) as file:
        # Among calls, a region would come between a function and its callers.
        profile = _Profile(with_regions=not source.facts["run"]["probe"]["calls"]["is_wanted"])
        profile.read(Forest(source))
        if not (stats := profile.stats()):
            raise ArgumentError(
                f"{source.path} has no calls, and pstats can't read an empty profile. "
                + _remedy(source)
            )
        file.write(marshal.dumps(stats))
    return source.problems
