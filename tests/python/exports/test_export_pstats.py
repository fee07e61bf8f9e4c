"""Profiles for `pstats`, beside cProfile's of the same program."""

import io
import pstats
from pathlib import Path

import exported
import pytest
from exported import FIB_CALLS, run

from profiler import ProfilerError, load
from profiler._outputs import exports

pytestmark = pytest.mark.usefixtures("in_tmp_path")

PROGRAM = """
def even(n): return n == 0 or odd(n - 1)
def odd(n): return n != 0 and even(n - 1)
def numbers():
    yield 1
    yield 2
class Shape:
    def area(self): return math.sqrt(fib(5))
def fail(): raise KeyError
def main():
    found = []
    for number in numbers():
        found.append(even(6 + number))
    sorted(found, key=lambda _: Shape().area())
    try: fail()
    except KeyError: fib(10)
"""


def stats():
    assert exports.write_pstats("run.loom", "run.pstats") == []
    return pstats.Stats("run.pstats").stats


def counts(profile):
    return {
        function: (primitive, calls, {caller: edge[:2] for caller, edge in callers.items()})
        for function, (primitive, calls, _, _, callers) in profile.items()
    }


def named(profile):
    return {name: entry for (_, _, name), entry in profile.items()}


def test_functions_callers_and_primitive_calls_are_cprofiles():
    run(f"""{PROGRAM}
import cProfile
profile = cProfile.Profile()
profile.runcall(main)
profile.dump_stats("theirs.pstats")
with trace(c_calls=True): main()
""")
    theirs = counts(pstats.Stats("theirs.pstats").stats)
    del theirs["~", 0, "<method 'disable' of '_lsprof.Profiler' objects>"]
    ours = counts(stats())
    assert {function: ours.get(function) for function in theirs} == theirs
    assert {file for file, _, _ in set(ours) - set(theirs)} <= {"~"}  # Those that end the trace.


def test_times_are_the_reports_and_add_up_over_the_callers():
    run(f"{PROGRAM}\nwith trace(): main()")
    profile, calls = named(stats()), load("run.loom").calls
    for name in ("main", "fib", "even", "odd"):
        _, _, own, total, callers = profile[name]
        function = calls[f"__main__:{name}"]
        assert (own, total) == pytest.approx((function.exclusive.seconds, function.seconds))
        assert name == "main" or sum(edge[2] for edge in callers.values()) == pytest.approx(own)
    printed = io.StringIO()
    pstats.Stats("run.pstats", stream=printed).sort_stats("time").print_stats().print_callers()
    assert f"{FIB_CALLS[10] + 2 * FIB_CALLS[5]}/3" in printed.getvalue()


def test_threads_and_processes_add_up_and_regions_are_not_in_the_way():
    run(exported.FAMILY)
    profile = named(stats())
    assert set(profile) == {"main", "fib", "leaf"}
    assert profile["fib"][:2] == (3, FIB_CALLS[5] + FIB_CALLS[10] + FIB_CALLS[15])
    assert list(named(profile["leaf"][4])) == ["main"]


def test_a_folded_recording_gives_the_same_counts():
    found = []
    for timeline in (True, False):
        run(f"{PROGRAM}\nwith trace(timeline={timeline}): main(), fib(27), main()")
        found.append(counts(stats()))
    assert not list(Path("run.loom").glob("probe-*.000000.stream")), "nothing was folded"
    assert found[0] == found[1]


def test_without_calls_the_regions_stand_for_functions():
    run(exported.ODD_NAMES)
    assert counts(stats()) == {("~", 0, name): (1, 1, {}) for name in exported.ESCAPED_NAMES}


def test_deep_recursion_has_one_primitive_call():
    run("""
        sys.setrecursionlimit(10000)
        def down(n): return n and down(n - 1)
        with trace(include=["down"]): down(4999)
    """)
    assert named(stats())["down"][:2] == (1, 5000)


def test_an_empty_profile_is_refused():
    run(exported.EMPTY)
    with pytest.raises(ProfilerError, match="has no calls"):
        exports.write_pstats("run.loom", "run.pstats")
    assert not Path("run.pstats").exists()
