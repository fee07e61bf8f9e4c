"""The marshalled dict that cProfile writes, and that `pstats` and snakeviz read."""

from __future__ import annotations

import functools
import marshal
import operator
from typing import Any

from profiler import _native
from profiler._base.errors import ArgumentError
from profiler._counters.summary_text import record_with
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.exports.source import Source
from profiler._outputs.exports.stacks import CallFeed, pointer_to_stacks
from profiler._recordings.recording import Recording, state_of
from profiler._stacks.paths import Paths
from profiler._stacks.profile import Profile
from profiler._stacks.weights import CALLS

#: The file, the line and the name.
Function = tuple[str, int, str]
#: Two counts of calls, and the own and the total seconds. Those of a function end with its callers.
Figures = tuple[Any, ...]


def _builtin_name(text: str) -> str:
    """A recording does not say whether a scope is a module or a type, so its spelling decides."""
    scope, _, name = text.rpartition(":")
    package, _, last = scope.rpartition(".")
    if package == "builtins":
        return f"<method '{name}' of '{last}' objects>"
    if package and not (last.startswith("_") and last.islower()):
        return f"<method '{name}' of '{scope}' objects>"
    return f"<built-in method {scope}.{name}>"


def _functions(profile: Profile) -> list[Function]:
    """By their ids."""
    escape_path = functools.cache(_native.trees_escape)
    functions = []
    for function, code in enumerate(profile.legend["functions"]["code"]):
        text = _native.trees_escape(profile.names[function])
        if code == _native.CODE_BUILTIN:
            functions.append(("~", 0, _builtin_name(text)))
            continue
        file = escape_path(profile.file_of(function) or profile.module_of(function) or "~")
        name = text.rpartition(":")[2] if code == _native.CODE_PYTHON else text
        functions.append((file, profile.line_of(function) or 0, name))
    return functions


def _add(table: dict[Function, Figures], function: Function, figures: Figures) -> None:
    """Two functions may be one here, as those of a script are that is imported too."""
    if earlier := table.get(function):
        figures = (*map(operator.add, earlier[:4], figures), *figures[4:])
    table[function] = figures


def _stats(paths: Paths) -> dict[Function, Figures]:
    """A primitive call is one that is not within another of its kind."""
    sums, functions = paths.sums, _functions(paths.profile)
    stats: dict[Function, Figures] = {}
    # In the order of their first calls.
    for row in sorted(range(len(sums["function"])), key=sums["function"].__getitem__):
        function, relations = functions[sums["function"][row]], paths.relations(row)
        callers = stats[function][4] if function in stats else {}
        for edge in relations["callers"]:
            # A caller's two counts come in the other order than a function's.
            counts = edge["own_count"], edge["outermost_count"]
            seconds = edge["own_weight"] / 1e9, edge["total_weight"] / 1e9
            _add(callers, functions[edge["function"]], counts + seconds)
        counts = relations["outermost_count"], sums["own_count"][row]
        seconds = sums["own_weight"][row] / 1e9, sums["total_weight"][row] / 1e9
        _add(stats, function, (*counts, *seconds, callers))
    return stats


def _has_marks(recording: Recording) -> bool:
    """In the whole of it."""
    processes = state_of(recording).folders.unselected().processes
    return any(process["functions"] or process["regions"] for process in processes)


def _remedy(recording: str | Recording, source: Source) -> str:
    if isinstance(recording, Recording) and _has_marks(recording):
        return "Select more of it."
    run = source.facts["run"]
    was_traced = run["probe"]["calls"]["is_wanted"]
    pointer = f"{pointer_to_stacks(source.path)} " if source.has_stacks else ""
    return pointer + ("`perfloom report` tells why." if was_traced else record_with(run, "--calls"))


def write_pstats(recording: str | Recording, path: str) -> list[str]:
    source = Source(recording)
    with new_file(path) as file:
        # Among calls, a region would come between a function and its callers.
        source.call_feed = CallFeed(
            with_regions=not source.facts["run"]["probe"]["calls"]["is_wanted"]
        )
        source.export(_native.exporter_open_null())
        profile = Profile(CALLS, None)
        profile.handle = source.call_feed.profile
        if not (stats := _stats(Paths(profile))):
            raise ArgumentError(
                f"{source.path} has no calls, and pstats can't read an empty profile. "
                + _remedy(recording, source)
            )
        file.write(marshal.dumps(stats))
    return source.problems
