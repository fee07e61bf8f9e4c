"""What counts as a call, what it is called, and what it took."""

import json
import os
import sys

import pytest
from call_helpers import (
    NAP,
    PRELUDE,
    both_hooks,
    counts,
    functions,
    own,
    run,
    size_of,
    traced,
    unfinished,
)
from helpers import SUPPORT
from region_helpers import FAULTS, has_faults

from profiler import load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_a_trace_has_the_programs_calls_and_none_of_ours():
    found = traced("", "fib(20)")
    assert counts(found) == {"__main__:fib": 21891}
    fib = found["__main__:fib"]
    line = 1 + PRELUDE[: PRELUDE.index("def fib")].count("\n")
    assert (fib.file, fib.line, fib.unfinished) == (os.path.abspath("app.py"), line, 0)
    assert fib.seconds == fib.exclusive.seconds > 0
    assert size_of() < 8 * 21891


def test_a_bare_name_leads_to_the_whole_one():
    with pytest.raises(KeyError, match=r"No function is named 'fib'.* are: '__main__:fib'"):
        traced("", "fib(2)")["fib"]


def test_methods_are_named_for_the_class_that_defines_them():
    found = traced("""
        class Base:
            def inherited(self): self.__private()
            def __private(self): pass
            def both(self): pass
            @classmethod
            def make(cls): return cls()
            @staticmethod
            def static(): pass
            @property
            def size(self): return 1
        class Child(Base):
            def both(self): super().both()
            def closes(self):
                def inner(): return self
                inner()
        def size(thing): return thing.size
        def größe(): pass
        def main():
            child = Child.make()
            child.inherited(), child.both(), child.static(), child.closes(), size(child), größe()
    """)
    static = "Base:static" if sys.version_info >= (3, 11) else "static"
    names = "Base:make Base:inherited Base:__private Base:both Child:both Base:size Child:closes"
    assert own(found) == dict.fromkeys(
        [*names.split(), static, "inner", "size", "größe", "main"], 1
    )


def test_namesakes_are_told_apart_by_their_places():
    found = traced("one = lambda: 1\ntwo = lambda: 2", "one(), two(), two()")
    place = f"__main__:<lambda> ({os.path.abspath('app.py')}"
    line = PRELUDE.count("\n")
    assert counts(found) == {f"{place}:{line + 1})": 1, f"{place}:{line + 2})": 2}


def test_a_long_name_is_cut_between_characters():
    (name,) = traced(f"def {'é' * 600}(): pass", f"{'é' * 600}()")
    assert name == f"__main__:{'é' * 506}..."


def test_code_with_odd_names_and_no_module_is_recorded():
    found = traced(r"""
        def main():
            exec(compile("def made(): pass\nmade()", "odd\udcff.py", "exec"), {})
            exec("def other(): pass\nother()", {"__name__": 5})
            leaf.__code__ = leaf.__code__.replace(co_name="\ud800")
            leaf()
    """)
    assert found["?:made"].file == "odd\udcff.py"
    assert found["?:other"].calls == found["__main__:?"].calls == 1


def test_a_reloaded_module_keeps_its_names():
    code = """
        import importlib
        with open("plugin.py", "w") as file: file.write("def work(): pass\\nwork()")
        def main():
            import plugin
            for _ in range(3): importlib.reload(plugin).work()
    """
    assert counts(traced(code, include="plugin")) == {"plugin:<module>": 4, "plugin:work": 7}


@both_hooks
def test_each_resumption_of_a_generator_is_a_call(c_calls):
    code = """
        def three():
            yield from (1, 2, 3)
        def never():
            yield
        def thrown():
            try: yield
            except KeyError: yield leaf()
        def closed():
            try: yield
            finally: leaf()
        def main():
            global kept
            kept = never(), thrown(), closed()
            list(three())
            next(kept[1]), kept[1].throw(KeyError())
            next(kept[2]), kept[2].close()
    """
    found = traced(code, c_calls=c_calls)
    assert own(found) == {"main": 1, "three": 4, "thrown": 2, "closed": 2, "leaf": 2}
    assert not unfinished(found)


@both_hooks
def test_a_coroutine_is_not_charged_while_it_waits(c_calls):
    code = f"""
        import asyncio
        async def numbers():
            for number in range(2):
                await asyncio.sleep(0)
                yield number
        async def task():
            async for _ in numbers(): leaf()
            await asyncio.sleep({NAP})
        async def both(): await asyncio.gather(task(), task())
        def main(): asyncio.run(both())
    """
    found = traced(code, c_calls=c_calls)
    assert own(found) == {"main": 1, "both": 2, "task": 8, "numbers": 10, "leaf": 4}
    assert found["__main__:task"].seconds < NAP <= found["__main__:main"].seconds
    assert not unfinished(found)


@both_hooks
def test_an_exception_leaves_each_call_that_it_passes(c_calls):
    code = """
        def fails(depth): return fails(depth - 1) if depth else sorted([1, 2], key=divmod)
        def endless(): endless()
        def interrupted(): signal.raise_signal(signal.SIGINT)
        def main():
            try: fails(9)
            except TypeError: pass
            try: endless()
            except RecursionError: pass
            try: interrupted()
            except KeyboardInterrupt: nap()
    """
    found = traced(code, c_calls=c_calls)
    assert own(found)["fails"] == 10
    assert 990 < own(found)["endless"] <= 1000
    assert not unfinished(found)
    for name in ("fails", "endless", "interrupted"):
        assert found[f"__main__:{name}"].seconds < NAP


def test_comprehensions_are_calls_where_python_makes_them_so():
    found = traced("def main(): [leaf() for _ in range(3)], sum(x for x in range(3))")
    inlined = {} if sys.version_info >= (3, 12) else {"<listcomp>": 1}
    assert own(found) == {"main": 1, "leaf": 3, "<genexpr>": 4, **inlined}


@pytest.mark.parametrize("before", ["", "main()", "main(); sys.settrace(lambda *_: None)"])
def test_calls_that_python_specialises_are_all_seen(before):
    found = traced(
        f"""
        class Box:
            def __init__(self): pass
            def __getitem__(self, index): pass
            def __getattr__(self, name): pass
            def method(self): pass
            @property
            def size(self): pass
        def items(): yield
        def main():
            for _ in range(5000):
                box = Box()
                box[0], box.size, box.missing, box.method()
                for _ in items(): pass
        {before}
    """,
        "sys.settrace(None); main()",
    )
    methods = ["__init__", "__getitem__", "__getattr__", "method", "size"]
    assert own(found) == {"main": 1, "items": 10000} | {f"Box:{name}": 5000 for name in methods}


@both_hooks
def test_the_counts_of_a_real_program_are_those_of_cprofile(c_calls):
    output = run(f"""
        import ast, cProfile, difflib, fractions, gc, inspect, json, pprint
        source = inspect.getsource(fractions)
        def main():
            text = ast.unparse(ast.parse(source))
            list(difflib.unified_diff(source.splitlines(), text.splitlines()))
            pprint.pformat([{{"sum": fractions.Fraction(1, n) + 1}} for n in range(1, 200)])
        main()
        gc.disable()
        with trace(c_calls={c_calls}): main()
        profile = cProfile.Profile(builtins=False)
        profile.runcall(main)
        print(json.dumps([(entry.code.co_filename, entry.code.co_firstlineno, entry.callcount)
                          for entry in profile.getstats() if not isinstance(entry.code, str)]))
    """)
    difference = {}
    ours = [(f.file, f.line, -f.calls) for f in functions().values() if f.file]
    for file, line, calls in [*json.loads(output), *ours]:
        difference[file, line] = difference.get((file, line), 0) + calls
    assert len(difference) > 100
    assert {place: calls for place, calls in difference.items() if calls} == {}


def test_c_functions_are_named_for_their_module_or_type():
    code = """
        import collections, math
        class Stack(list): pass
        def main():
            math.sqrt(2), [].append(1), Stack().append(1), dict.fromkeys("a")
            collections.deque().append(1)
            sorted([1, 2], key=fib)
            try: math.sqrt(-1)
            except ValueError: nap()
            with region("inside"): pass
    """
    found = traced(code, c_calls=True)
    assert {name: calls for name, calls in counts(found).items() if "__main__" not in name} == {
        "math:sqrt": 2,
        "builtins.list:append": 2,
        "builtins.dict:fromkeys": 1,
        "collections.deque:append": 1,
        "builtins:sorted": 1,
        "time:sleep": 1,
    }
    assert (found["math:sqrt"].file, found["math:sqrt"].line) == (None, None)
    assert found["builtins:sorted"].seconds > found["__main__:fib"].seconds
    assert found["math:sqrt"].seconds < NAP <= found["time:sleep"].seconds


def test_times_are_those_of_the_monotonic_clock():
    output = run("""
        def busy():
            begin = time.monotonic()
            while time.monotonic() < begin + 0.05: leaf()
            return time.monotonic() - begin
        def main():
            inner = busy()
            nap()
            return inner
        with trace():
            begin = time.monotonic()
            with region("all"): inner = main()
            print(inner, time.monotonic() - begin)
    """)
    inner, outer = map(float, output.split())
    main, busy, nap = (functions()[f"__main__:{name}"] for name in ("main", "busy", "nap"))
    (span,) = load("run.loom").regions.spans()
    assert inner <= busy.seconds + functions().overhead_seconds
    assert nap.seconds >= NAP
    assert main.seconds <= span.end - span.begin <= outer
    assert main.exclusive.seconds == pytest.approx(main.seconds - busy.seconds - nap.seconds)


@pytest.mark.parametrize("timeline", [True, False])
def test_counters_are_read_at_each_call_for_its_own_thread(timeline):
    code = f"""
        sys.path.append({str(SUPPORT)!r})
        from region_helpers import touch
        def inner(): touch(2000)
        def elsewhere(): touch(4000)
        def main():
            touch(1000), inner()
            thread = threading.Thread(target=elsewhere)
            thread.start(), thread.join()
    """
    found = traced(code, events=[FAULTS], include="__main__", timeline=timeline)
    assert has_faults(found["__main__:main"], 3000)
    assert has_faults(found["__main__:main"].exclusive, 1000)
    assert has_faults(found["__main__:inner"], 2000)
    assert has_faults(found["__main__:elsewhere"], 4000)


FILTERED = """
    import json
    class Solver:
        def step(self): solve_all()
    def solve_all(): leaf()
    def main(): Solver().step(), json.dumps(1)
"""
JSON = {"json:dumps", "json.encoder.JSONEncoder:encode", "json.encoder.JSONEncoder:iterencode"}


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"include": "json"}, JSON),
        ({"include": "json:*"}, {"json:dumps"}),
        ({"include": "__main__.Solver"}, {"__main__.Solver:step"}),
        ({"include": ["solve*, leaf", "dump"]}, {"__main__:solve_all", "__main__:leaf"}),
        ({"include": "json", "exclude": "json.encoder"}, {"json:dumps"}),
        ({"exclude": "__main__"}, JSON),
        ({"include": "*:le"}, set()),
        ({"include": [f"no{n}" for n in range(999)] + ["leaf"]}, {"__main__:leaf"}),
    ],
)
def test_patterns_choose_modules_classes_and_functions(options, names):
    assert set(traced(FILTERED, **options)) == names


@both_hooks
def test_the_time_of_an_excluded_function_goes_to_its_caller(c_calls):
    code = "def hidden(): nap(), leaf()\ndef main(): hidden(), hidden()"
    found = traced(code, exclude="hidden,nap,time", c_calls=c_calls)
    assert counts(found) == {"__main__:main": 1, "__main__:leaf": 2}
    assert found["__main__:main"].exclusive.seconds >= 2 * NAP
