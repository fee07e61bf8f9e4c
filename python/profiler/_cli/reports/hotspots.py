"""The part of a report that is about weighted paths: sampled stacks, or traced calls."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from profiler import _native
from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._cli.reports.parts import parts
from profiler._counters.summary import facts_of
from profiler._measure import trampoline
from profiler._probes.calls import calls_facts
from profiler._probes.calls_text import call_caveats, no_calls
from profiler._probes.selection import listed, seconds_text
from profiler._recordings.recording import Recording, stack_source_of, state_of
from profiler._stacks import callers_text, hotspots_text
from profiler._stacks.function_table import function_table
from profiler._stacks.hotspots import paths_of
from profiler._stacks.paths import Paths
from profiler._stacks.traced import TracedCalls
from profiler._stacks.weights import wants_calls

_MOST_EXPLAINED = 3
_INTERPRETER = "_PyEval_EvalFrameDefault"


def _matches(paths: Paths, given: str) -> list[int]:
    """The whole name, or else that without its arguments and its scopes, or else any part."""
    profile, functions, text = paths.profile, paths.sums["function"], given.strip().lower()
    part = text.rpartition("::")[2]
    some = [row for row, one in enumerate(functions) if part in profile.keys[one].lower()]
    some = paths.hottest(None, "total", some) if text else []
    table = function_table(paths, some)
    keys, names = (dict(zip(some, table[key], strict=True)) for key in ("function", "name"))
    bare = {row: hotspots_text.bare(names[row]).lower() for row in some}
    found = (
        [row for row in some if keys[row] == given]
        or [row for row in some if names[row] == given]
        or [row for row in some if f" {bare[row]}".endswith((f" {text}", f":{text}"))]
        or [row for row in some if text in keys[row].lower() or text in bare[row]]
    )
    if not found:
        from difflib import get_close_matches

        near = get_close_matches(given, function_table(paths, paths.hottest(5000))["function"])
        every = "Without --callers, -n 0 lists them all."
        hint = f"Did you mean {listed(near)}?" if near else every
        raise ArgumentError(
            f"No function with {given!r} in its name has {paths.profile.weight.counted}s. {hint}"
        )
    return found


def _functions(paths: Paths, given: str, limit: int | None) -> Iterator[str]:
    rows = _matches(paths, given)
    shown = rows if limit == 0 else rows[:_MOST_EXPLAINED]
    most = callers_text.MOST_LINES if limit is None else limit or None
    yield from (callers_text.describe_function(paths, row, most) for row in shown)
    if others := rows[len(shown) :]:
        keys = function_table(paths, others)["function"]
        yield plain_text.wrap(f"These match too: {listed(keys)}.")


def _python(paths: Paths, run: _native.Run, most: int | None) -> Iterator[str]:
    """Its functions have no share of their own, as the interpreter's run in their place."""
    profile = paths.profile
    if rows := paths.rows_of(profile.functions_with(_native.CODE_PYTHON)):
        shown = function_table(paths, paths.hottest(most, "total", rows))
        lines = hotspots_text.grid(shown, profile.weight).lines()
        yield "\n".join(["Python's functions, by their totals", *lines])
    elif _INTERPRETER in profile.names:
        loops = {function for function, name in enumerate(profile.names) if name == _INTERPRETER}
        hottest = function_table(paths, paths.hottest(1, "total", paths.rows_of(loops)))
        if len(hottest) and hottest["total"][0] > 0.1:
            yield plain_text.wrap(trampoline.advice(run, hottest["module"][0]))


def _heading(recording: Recording, what: str) -> str:
    selection = state_of(recording).selection
    return ", ".join([what, *(selection.words if selection else ())])


def _view(recording: Recording, paths: Paths, arguments: argparse.Namespace) -> Iterator[str]:
    if arguments.by is not None:
        return parts(recording, paths, arguments)
    return _functions(paths, arguments.callers, arguments.limit)


def _stack_sections(
    recording: Recording, paths: Paths, arguments: argparse.Namespace
) -> Iterator[str]:
    heading = _heading(recording, "Stacks")
    if arguments.no_inline:
        paths = Paths(paths.profile, paths.narrowing, inlined=False)
    if arguments.callers is not None or arguments.by is not None:
        damage = hotspots_text.damage(paths, arguments.by == "region")
        yield "\n".join([hotspots_text.title(paths, heading), *damage])
        yield from _view(recording, paths, arguments)
        return
    most = plain_text.MOST_SHOWN if arguments.limit is None else arguments.limit or None
    yield plain_text.as_text(hotspots_text.stack_blocks(paths, most, arguments.sort, heading))
    yield from _python(paths, state_of(recording).facts.run, most)
    explained = min(most or _MOST_EXPLAINED, _MOST_EXPLAINED)
    yield from filter(None, [callers_text.describe_callers(paths, explained)])


def _call_sections(recording: Recording, arguments: argparse.Namespace) -> Iterator[str]:
    paths = Paths(TracedCalls(state_of(recording).folders))
    yield hotspots_text.title(paths, _heading(recording, "Calls"))
    calls = calls_facts(recording.calls)
    if calls.sums or state_of(recording).selection:
        yield from _view(recording, paths, arguments)
    else:
        yield plain_text.wrap(no_calls(calls.settings, calls.has_losses))
    said = [*call_caveats(calls.sums, [], calls.processes), *recording.problems]
    if said:
        yield "\n".join(map(plain_text.wrap, said))


def sections(recording: Recording, arguments: argparse.Namespace, is_alone: bool) -> Iterator[str]:
    """If they are alone in the report, they end with what is missing."""
    folders = [facts_of(own) for own in recording.ranks.values()]
    option = "--callers" if arguments.by is None else "--by"
    choice = arguments.calls if arguments.calls or arguments.no_inline else None
    if wants_calls(recording.path, folders, choice, option):
        yield from _call_sections(recording, arguments)
        return
    source, stacks = stack_source_of(recording), recording.stacks
    assert source
    assert stacks is not None
    start = arguments.begin
    if start and not stacks.samples and not source.stacks().select(begin=start).samples:
        yield f"No stack was sampled after {seconds_text(start)} s. Give an earlier --from."
    yield from _stack_sections(recording, paths_of(stacks), arguments)
    said = [*hotspots_text.caveats(source)] if is_alone else []
    if state_of(recording).has_calls and (arguments.by or arguments.callers):
        said.append("For the traced calls instead, add --calls.")
    if said:
        yield "\n".join(said)
