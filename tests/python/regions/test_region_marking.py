"""What blocks, begins and ends add up to on one thread."""

import pickle
import random
import time

import pytest
from helpers import require_event, unwrapped
from region_helpers import FAULTS, WRITES, calls, figures, has_faults, touch, write

from profiler import ArgumentError, region, regions


@pytest.fixture(params=["process", "thread"])
def r(request):
    require_event(WRITES)
    with regions([WRITES, FAULTS], scope=request.param) as measurement:
        yield measurement


def test_a_region_counts_its_block_alone(r):
    touch(700)
    write(1)
    with region("a"):
        touch(1000)
        write(20)
    write(300)
    assert figures(r) == {"a": (1, 20, 20)}
    assert has_faults(r["a"], 1000)
    assert (r["a"].coverage, r["a"].reasons) == ({WRITES: 1, FAULTS: 1}, {})


def test_exclusive_figures_leave_out_inner_regions(r):
    with region("outer"):
        write(1)
        for _ in range(3):
            with region("middle"):
                write(10)
                with region("inner"):
                    write(100)
        write(2)
    assert figures(r) == {"outer": (1, 333, 3), "middle": (3, 330, 30), "inner": (3, 300, 300)}
    assert sum(each.exclusive.seconds for each in r.values()) == pytest.approx(r["outer"].seconds)


def test_a_recursion_counts_once(r):
    def descend(depth):
        with region("odd" if depth % 2 else "even"):
            write(1)
            if depth:
                descend(depth - 1)

    descend(200)
    assert figures(r) == {"even": (101, 201, 101), "odd": (100, 200, 100)}


def test_an_exception_ends_the_regions_and_passes(r):
    def fail():
        with region("outer"), region("innér"):
            write(5)
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        fail()
    write(100)
    r.stop()
    assert figures(r) == {"outer": (1, 5, 0), "innér": (1, 5, 5)}
    assert not any(each.unfinished for each in r.values())


def test_regions_may_overlap(r):
    region.begin("a")
    write(1)
    marker = region("b").begin()
    write(10)
    region.end(name="a")
    write(100)
    marker.end()
    assert figures(r) == {"a": (1, 11, 1), "b": (1, 110, 110)}


def test_any_order_of_marks_gives_what_the_definitions_say(r):
    """There are enough marks to fill several records."""
    chance, stack, truth = random.Random(1), [], {name: [0, 0, 0] for name in "abcd"}
    for _ in range(8000):
        if not stack or chance.random() < 0.45:
            stack.append(chance.choice("abcd"))
            truth[stack[-1]][0] += 1
            region.begin(stack[-1])
        elif chance.random() < 0.5:
            stack.pop()
            region.end()
        else:
            name = chance.choice(stack)
            del stack[~stack[::-1].index(name)]
            region.end(name)
        if stack and chance.random() < 0.1:
            write(1)
            truth[stack[-1]][2] += 1
            for name in set(stack):
                truth[name][1] += 1
    r.stop()
    assert figures(r) == {name: tuple(values) for name, values in truth.items()}
    assert sum(each.unfinished for each in r.values()) == len(stack)


def test_an_end_without_a_begin_is_ignored_and_reported(r):
    region.end()
    with region("a"):
        region.end("typo")
        write(3)
    assert figures(r) == {"a": (1, 3, 3), "typo": (0, None, None)}
    assert "typo: ended without a begin" in unwrapped(str(r))
    assert "1 end came while no region was open" in unwrapped(str(r))


def test_a_block_that_began_before_the_measurement_is_no_mistake():
    r = regions()
    with region("early"):
        r.start()
    r.stop()
    assert str(r) == "No region was entered."


def test_an_open_region_counts_up_to_its_last_end_and_then_up_to_the_stop(r):
    region.begin("a")
    write(1)
    assert (figures(r), r["a"].seconds) == ({"a": (1, None, None)}, None)
    assert r["a"].status[WRITES] == "not-counted"
    assert "no entry of the region has ended" in r["a"].reasons[WRITES]
    region.end()
    region.begin("a")
    write(10)
    assert figures(r) == {"a": (2, 1, 1)}
    r.stop()
    write(100)
    region.end()
    assert (figures(r), r["a"].unfinished) == ({"a": (2, 11, 11)}, 1)
    assert "a: had not ended" in str(r)


def test_without_events_there_are_calls_and_elapsed_seconds():
    with regions() as r:
        before = time.monotonic()
        with region("nap"):
            time.sleep(0.02)
        elapsed = time.monotonic() - before
    assert (r["nap"].calls, r["nap"].totals) == (1, {})
    assert 0.02 <= r["nap"].seconds <= elapsed


def test_overlapping_measurements_each_get_all_regions(r):
    with region("a"):
        write(1)
    with regions([WRITES], scope="thread") as second:
        with region("a"):
            write(10)
        r.stop()
        with region("a"):
            write(100)
    assert (figures(r), figures(second)) == ({"a": (2, 11, 11)}, {"a": (2, 110, 110)})


def test_a_ninth_measurement_is_refused_until_one_stops(tmp_path):
    running = [regions().start() for _ in range(8)]
    try:
        with pytest.raises(ArgumentError, match=r"limit of 8 .* Stop one"):
            regions([FAULTS], output=tmp_path / "ninth").start()
        assert not list(tmp_path.iterdir())
        running.pop(3).stop()
        running.append(regions().start())
        with region("a"):
            pass
    finally:
        for each in running:
            each.stop()
    assert [calls(each) for each in running] == [{"a": 1}] * 8


def test_a_measurement_starts_afresh_but_not_twice(r):
    with region("first"):
        pass
    with pytest.raises(ArgumentError, match=r"stop\(\)"):
        r.start()
    r.stop()
    r.stop()
    with r, region("second"):
        write(2)
    assert figures(r) == {"second": (1, 2, 2)}


def test_a_pickled_result_keeps_the_figures_of_that_moment(r):
    with region("a"):
        write(2)
    whole, one = pickle.loads(pickle.dumps((r, r["a"])))
    with region("a"):
        write(10)
    assert figures(whole) == figures({"a": one}) == {"a": (1, 2, 2)}


def test_the_items_of_a_running_measurement_are_of_one_moment(r):
    for name in "ab":
        with region(name):
            pass
    for view in (r.values(), (each for _, each in r.items())):
        seen = []
        for each in view:
            seen.append(each.calls)
            with region("a"), region("b"):
                pass
        assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: region(5), "a name or a function, not int"),
        (lambda: region(b"a"), "not bytes"),
        (lambda: region("a", [FAULTS]), r"use regions\("),
        (lambda: region(events=[FAULTS]), r"use regions\("),
        (lambda: region().__enter__(), "needs a name"),
        (lambda: region().end(), "needs a name"),
        (region.begin, "needs a name"),
        (lambda: region.begin(5), "must be a string, not int"),
        (lambda: region.end(5), "must be a string, not int"),
        (region("a"), "one function"),
        (lambda: region("a")("b"), "a function to decorate, not str"),
        (lambda: regions(FAULTS), "must be a list"),
        (lambda: regions([5]), "must be a name"),
        (lambda: regions(scope=None), "'process' or 'thread'"),
        (lambda: regions(output=5), "a string or a path"),
    ],
)
def test_a_wrong_type_is_explained(mistake, words):
    with pytest.raises(TypeError, match=words):
        mistake()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: regions(scope="cpu"), "'process' or 'thread'"),
        (lambda: regions([""]), "empty event name"),
        (lambda: regions([[]]), "is empty"),
        (lambda: regions(output=""), "run.loom"),
        (lambda: regions().spans(), "an output"),
    ],
)
def test_a_wrong_value_is_explained(mistake, words):
    with pytest.raises(ArgumentError, match=words):
        mistake()
