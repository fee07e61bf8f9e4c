"""A decorated function behaves as before, and is in its region only while it runs."""

import asyncio
import functools
import gc
import inspect
import pickle
import types

import pytest
from helpers import require_event
from region_helpers import WRITES, calls, figures, write

from profiler import region, regions


@pytest.fixture
def r():
    require_event(WRITES)
    with regions([WRITES], scope="thread") as measurement:
        yield measurement
    assert not any(each.unfinished for each in measurement.values())


@region
def scaled(count: int, *, by=1) -> int:
    """Its own words."""
    write(count)
    return count * by


class Shape:
    @region
    def method(self):
        return self

    @region
    @classmethod
    def above(cls):
        return cls

    @classmethod
    @region()
    def below(cls):
        return cls

    @region(name="static")
    @staticmethod
    def static(value):
        return value

    def __call__(self):
        return "called"


def test_a_function_keeps_its_arguments_result_and_description(r):
    assert scaled(3, by=2) == 6
    with pytest.raises(TypeError, match="scaled"):
        scaled()
    assert figures(r) == {"scaled": (2, 3, 3)}
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Its own words.")
    assert str(inspect.signature(scaled)) == "(count: int, *, by=1) -> int"


def test_methods_of_every_kind_are_bound_as_before(r):
    shape = Shape()
    assert (shape.method(), shape.above(), Shape.below()) == (shape, Shape, Shape)
    assert shape.static(4) == 4
    assert calls(r) == {"Shape.method": 1, "Shape.above": 1, "Shape.below": 1, "static": 1}


def test_other_callables_are_named_for_what_they_call(r):
    assert region(functools.partial(divmod, 7))(2) == (3, 1)
    assert region(Shape())() == "called"
    assert calls(r) == {"divmod": 1, "Shape": 1}


@pytest.mark.parametrize("thing", [Shape, property(len), functools.cached_property(len)])
def test_a_class_or_a_property_is_refused(thing):
    with pytest.raises(TypeError, match="above a `def`"):
        region(thing)


def test_decorated_functions_and_regions_can_be_pickled(r):
    function, maker, marker = pickle.loads(pickle.dumps((scaled, region, region("a"))))
    assert (function, maker) == (scaled, region)
    with marker:
        write(2)
    assert figures(r) == {"a": (1, 2, 2)}


@pytest.mark.parametrize("result", [None, (1, 2), StopIteration(3)], ids=repr)
def test_a_generator_takes_what_is_sent_and_returns_its_value(r, result):
    @region("g")
    def generate():
        write(1)
        write((yield "first"))
        return result

    assert inspect.isgeneratorfunction(generate)
    generator = generate()
    assert next(generator) == "first"
    write(100)
    with pytest.raises(StopIteration) as stop:
        generator.send(10)
    assert stop.value.value is result
    assert figures(r) == {"g": (1, 11, 11)}


@region("g")
def stubborn():
    try:
        while True:
            try:
                yield "ready"
            except KeyError as error:
                write(1)
                yield error
    finally:
        write(10)


def test_a_generator_handles_what_is_thrown_inside_its_region(r):
    generator, error = stubborn(), KeyError("mine")
    next(generator)
    assert generator.throw(error) is error
    assert next(generator) == "ready"
    assert isinstance(generator.throw(KeyError), KeyError)
    with pytest.raises(OSError, match="unhandled"):
        generator.throw(OSError("unhandled"))
    assert figures(r) == {"g": (1, 12, 12)}


@pytest.mark.filterwarnings("ignore:the .* signature of throw:DeprecationWarning")
def test_a_generator_takes_each_form_of_throw(r):
    error = KeyError("mine")
    traceback = types.TracebackType(None, inspect.currentframe(), 0, 1)
    for arguments in (KeyError, "mine", traceback), (error, None, traceback):
        generator = stubborn()
        next(generator)
        caught = generator.throw(*arguments)
        assert (caught.args, caught.__traceback__.tb_next) == (("mine",), traceback)
    for arguments in (error, "value"), (KeyError, None, "traceback"):
        generator = stubborn()
        next(generator)
        with pytest.raises(TypeError, match=arguments[-1]):
            generator.throw(*arguments)


def test_a_generator_cleans_up_inside_its_region_however_it_is_dropped(r):
    closed, dropped, in_cycle = generators = [stubborn() for _ in range(3)]
    generators.append(generators)
    assert next(closed) == next(dropped) == next(in_cycle)
    closed.close()
    generators.remove(dropped)
    del dropped
    assert figures(r) == {"g": (3, 20, 20)}
    del in_cycle, generators
    gc.collect()
    assert figures(r) == {"g": (3, 30, 30)}


def test_a_generator_that_never_starts_is_no_call(r):
    stubborn().close()
    assert not r


def test_a_generator_is_inside_whichever_region_resumes_it(r):
    @region("g")
    def generate():
        while True:
            yield write(10)

    generator = generate()
    for name in "ab":
        with region(name):
            next(generator)
            write(1)
    assert figures(r) == {"a": (1, 11, 1), "b": (1, 11, 1), "g": (1, 20, 20)}


async def take_turns(count):
    for _ in range(3):
        write(count)
        await asyncio.sleep(0)
    return count, "done"


def test_coroutines_that_take_turns_are_kept_apart_but_a_block_is_not(r):
    first, second = region("a")(take_turns), region("b")(take_turns)
    assert inspect.iscoroutinefunction(first)

    async def main():
        with region("block"):
            return await asyncio.gather(first(1), second(10), take_turns(100))

    assert asyncio.run(main()) == [(1, "done"), (10, "done"), (100, "done")]
    assert figures(r) == {"block": (1, 333, 300), "a": (1, 3, 3), "b": (1, 30, 30)}


def test_a_cancelled_coroutine_cleans_up_inside_its_region(r):
    @region("c")
    async def forever():
        try:
            await asyncio.Event().wait()
        finally:
            await take_turns(1)

    async def main():
        task = asyncio.create_task(forever())
        await take_turns(100)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())
    assert figures(r) == {"c": (1, 3, 3)}


@types.coroutine
def old_style(self=None):
    yield
    write(2)
    return 7


class Waiter:
    method = old_style

    async def __call__(self):
        await asyncio.sleep(0)
        write(2)
        return 7


@pytest.mark.parametrize(
    "function",
    [old_style, functools.partial(old_style), Waiter().method, Waiter()],
    ids=["generator", "partial", "method", "object"],
)
def test_whatever_could_be_awaited_still_can_and_is_counted(r, function):
    async def main():
        return await region("c")(function)()

    assert asyncio.run(main()) == 7
    assert figures(r) == {"c": (1, 2, 2)}


@region("g")
async def produce(log):
    try:
        while True:
            try:
                await take_turns(1)
                log.append((yield "ready"))
            except KeyError:
                return
    finally:
        await take_turns(10)
        log.append("closed")


@pytest.mark.parametrize("ending", ["return", "error", "aclose", "shutdown", "dropped"])
def test_an_asynchronous_generator_cleans_up_once_inside_its_region(r, ending):
    assert inspect.isasyncgenfunction(produce)
    log, kept = [], []

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: log.append(context))
        generator = produce(log)
        assert await anext(generator) == "ready"
        write(100)
        assert await generator.asend("sent") == "ready"
        if ending == "return":
            with pytest.raises(StopAsyncIteration):
                await generator.athrow(KeyError())
        elif ending == "error":
            with pytest.raises(OSError, match="mine"):
                await generator.athrow(OSError("mine"))
        elif ending == "aclose":
            await generator.aclose()
        elif ending == "shutdown":
            kept.append(generator)
        else:
            del generator
            for _ in range(20):
                await asyncio.sleep(0)

    asyncio.run(main())
    assert log == ["sent", "closed"]
    assert figures(r) == {"g": (1, 36, 36)}


def test_an_asynchronous_generator_is_cancelled_while_it_waits(r):
    log = []

    async def main():
        task = asyncio.ensure_future(anext(produce(log)))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())
    assert (log, figures(r)) == (["closed"], {"g": (1, 31, 31)})
