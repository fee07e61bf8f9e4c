"""Call stacks on a real PMU, of tests/fixtures/callers.c. In the guest, that is on arm64."""

import pytest

from profiler import ArgumentError, StackSampling, profiler

from .machine import CROWD, IN_GUEST, ordinary_user, setting

#: Thousands of turns, for about 0.3 s.
TURNS = 70_000 if IN_GUEST else 1_000_000


@pytest.fixture
def stacks_of(programs):
    def sample(*steps, frames="omit", events=("task-clock",), **settings):
        command = [programs / f"callers-{frames}", *map(str, steps)]
        data = profiler(command, events).run(stacks=StackSampling(**settings))
        assert data.returncode == 0
        return data.stacks

    return sample


@pytest.mark.parametrize(("frames", "call_graph"), [("omit", "dwarf"), ("no-omit", "fp")])
def test_cycles_are_the_default_and_split_75_to_25(stacks_of, frames, call_graph):
    stacks = stacks_of("spin", TURNS, "split", frames=frames, call_graph=call_graph)
    assert (stacks.event, next(iter(stacks))) == ("cycles", "spin")
    assert list(stacks["spin"].callers) == ["work"]
    callers = stacks["work"].callers
    assert callers["three_quarters"] == pytest.approx(0.75, abs=0.04)
    assert callers["one_quarter"] == pytest.approx(0.25, abs=0.04)
    assert all(path[0] != "[cut]" for path in stacks.paths() if path[-1] == "spin")
    assert "take turns" not in repr(stacks)


def test_the_samples_weigh_what_was_counted(programs):
    """Against the sampled event's own count. A column of cycles would take the cycle counter, and
    on the others QEMU notices an overflow only at the next interrupt."""
    perf = profiler([programs / "callers-omit", "spin", str(TURNS // 4), "split"], ["task-clock"])
    data = perf.run(stacks=StackSampling("cycles", period=TURNS * 10 + 1))
    assert data.stacks.samples > 100
    assert data.stacks.weight == pytest.approx(data._facts().native["stacks"]["count"], rel=0.03)
    assert data.stacks["spin"].own > 0.9


def test_unusual_frames_are_unwound_to_the_start(stacks_of):
    steps = ["signal", "qsort", "realigned", "thread", "one", "fork"]
    # On arm64, only its caller's frame pointer tells where compiled code's frame ends.
    both = (
        stacks_of("spin", TURNS // 20, *steps),
        stacks_of("spin", TURNS // 20, "jit", "never", frames="no-omit"),
    )
    paths = [path for stacks in both for path in stacks.paths() if path[-1] == "spin"]
    assert all(path[0] != "[cut]" for path in paths)
    for expected in (
        {"main", "interrupted", "in_handler"},
        {"main", "compare"},
        {"main", "realigned"},
        {"in_thread"},
        {"main", "in_child"},
        {"main", "compile", "[unnamed JIT code]"},
    ):
        assert any(expected <= set(path) for path in paths), expected


def test_the_vdso_and_the_kernel_have_callers(stacks_of):
    stacks = stacks_of("spin", TURNS // 20, "clock", "kernel")
    assert any(function.module == "[vdso]" for function in stacks.values())
    assert stacks["ask_time"].total + stacks["ask_kernel"].total > 0.7
    assert any(stacks[path[-1]].kind == "kernel" for path in stacks.paths() if "getppid" in path)


@pytest.mark.guest
def test_an_ordinary_user_samples_user_mode(stacks_of):
    with ordinary_user(paranoid=2):
        stacks = stacks_of("spin", TURNS // 4, "split")
    assert (stacks.event, next(iter(stacks))) == ("cycles", "spin")
    assert "user mode only" in repr(stacks)


@pytest.mark.guest
def test_a_precision_that_the_pmu_lacks_is_told(stacks_of):
    stacks = stacks_of("spin", TURNS // 4, "split", event="cycles:pp")
    assert next(iter(stacks)) == "spin"
    assert "as precisely as :p asks" in " ".join(repr(stacks).split())


@pytest.mark.guest
def test_turns_on_the_pmu_are_told(stacks_of):
    stacks = stacks_of("spin", TURNS // 2, "split", events=CROWD, event="cycles:u")
    assert "had to take turns on the PMU" in repr(stacks)


@pytest.mark.guest
def test_the_kernel_s_limit_refuses_a_frequency_and_throttles_a_period(stacks_of):
    with setting("perf_event_max_sample_rate", 500):
        with pytest.raises(ArgumentError, match="allows 500 samples a second, not 501"):
            stacks_of("spin", 1, frequency=501)
        stacks = stacks_of("spin", TURNS // 10, "split", event="cycles:u", period=50_000)
    assert stacks.throttled
    assert "throttled" in repr(stacks)
