"""Calls nest, however traces, stacks and other tools come and go."""

import sys

import pytest
from call_helpers import (
    NAP,
    app,
    both_hooks,
    counts,
    functions,
    needs_monitoring,
    own,
    recorded,
    run,
    traced,
    unfinished,
)

from profiler import ProfilerWarning, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@both_hooks
def test_a_trace_may_start_and_stop_in_the_middle_of_a_stack(c_calls):
    run(f"""
        tracing = trace(c_calls={c_calls})
        def down(depth, action): down(depth - 1, action) if depth else action()
        def start(): tracing.start(), leaf()
        def stop(): leaf(), tracing.stop(), leaf()
        down(5, start)
        down(2, stop)
    """)
    assert own(functions()) == {"leaf": 2, "down": 3, "stop": 1}
    assert unfinished(functions()) == {"__main__:down": 3, "__main__:stop": 1}


def test_a_call_is_not_taken_for_the_one_in_which_the_trace_started():
    run("""
        import contextvars
        tracing = trace()
        def inner(starts):
            if starts: tracing.start(), leaf()
            else: contextvars.Context().run(leaf), nap()
        def outer(starts): inner(starts)
        outer(True), outer(False), tracing.stop()
    """)
    found = functions()
    assert own(found) == {"outer": 1, "inner": 1, "leaf": 2, "nap": 1}
    assert found["__main__:outer"].seconds > found["__main__:inner"].seconds > NAP


@both_hooks
def test_a_pause_hides_calls_and_leaves_the_others_nested(c_calls):
    code = """
        def pauses(): _native.tracer_pause(True), leaf()
        def resumes(): _native.tracer_pause(False), leaf()
        def main(): pauses(), leaf(), resumes(), nap()
    """
    found = traced(code, c_calls=c_calls)
    assert own(found) == {"main": 1, "pauses": 1, "leaf": 1, "nap": 1}
    assert found["__main__:pauses"].seconds < NAP <= found["__main__:main"].seconds
    assert not unfinished(found)


@both_hooks
def test_a_pause_in_a_recursion_ends_the_right_calls(c_calls):
    code = """
        def down(depth):
            if depth in (4, 2): _native.tracer_pause(depth == 4)
            if depth: down(depth - 1)
    """
    found = traced(code, "down(5), nap()", c_calls=c_calls)
    assert own(found) == {"down": 4, "nap": 1}
    assert found["__main__:down"].seconds < NAP
    assert not unfinished(found)


def test_each_trace_in_turn_has_its_own_filters():
    run("""
        def main(): leaf(), fib(1)
        for name in ("leaf", "fib", "main"):
            with trace(name, include=name): main(), main()
        again = trace("again")
        with again: main()
        with again: leaf()
        assert "PERFLOOM_TRACE" not in os.environ and sys.getprofile() is None
    """)
    for name in ("leaf", "fib", "main"):
        assert own(functions(f"{name}.loom")) == {name: 2}
    assert own(functions("again.loom")) == {"leaf": 1}


@both_hooks
def test_traces_nest_and_overlap(c_calls):
    run(f"""
        first = trace("first", include="__main__", exclude="fib")
        second = trace("second", include="__main__", c_calls={c_calls})
        def stops(): second.stop()
        first.start(), leaf(), fib(1)
        second.start(), leaf(), fib(1)
        stops(), nap()
        with trace("third", include="__main__"): first.stop(), leaf()
        assert "PERFLOOM_TRACE" not in os.environ
    """)
    assert own(functions("first.loom")) == {"leaf": 2, "stops": 1, "nap": 1}
    assert functions("first.loom")["__main__:stops"].seconds < NAP
    assert own(functions("second.loom")) == {"leaf": 1, "fib": 1, "stops": 1}
    assert own(functions("third.loom")) == {"leaf": 1}


def test_a_trace_works_inside_a_recording_of_calls():
    command = app("""
        leaf()
        with trace("inner", exclude="leaf"): leaf(), fib(1)
        leaf()
        assert os.environ["PERFLOOM_TRACE"] == "-"
    """)
    assert own(recorded(command, "--exclude", "fib")) == {"<module>": 1, "leaf": 3}
    assert counts(functions("inner.loom")) == {"__main__:fib": 1}


def test_a_trace_that_is_never_stopped_lasts_until_the_exit():
    run("trace().start()\nfib(5)")
    assert own(functions()) == {"fib": 15}


@both_hooks
def test_a_greenlet_is_not_charged_while_another_runs(c_calls):
    pytest.importorskip("greenlet")
    code = """
        from greenlet import getcurrent, greenlet
        home = getcurrent()
        def waits(): home.switch(), leaf()
        def worker(): waits(), waits()
        def main():
            workers = [greenlet(worker) for _ in range(3)]
            for turn in range(3):
                for each in workers: each.switch()
                if turn == 0: nap()
    """
    found = traced(code, c_calls=c_calls, exclude="<listcomp>")
    assert own(found) == {"main": 1, "worker": 3, "waits": 6, "leaf": 6, "nap": 1, "<module>": 0}
    assert found["__main__:worker"].seconds < NAP <= found["__main__:main"].seconds
    assert unfinished(found) == {"__main__:<module>": 1}


@both_hooks
def test_old_new_and_raw_threads_are_traced(c_calls):
    output = run(f"""
        import _thread
        go, done = threading.Event(), threading.Semaphore(0)
        def work(count):
            repeat(count)
            print(threading.get_native_id(), count)
            done.release()
        def old(): go.wait(), work(10)
        threading.Thread(target=old).start()
        with trace(c_calls={c_calls}):
            go.set(), done.acquire()
            threading.Thread(target=work, args=[20]).start(), done.acquire()
            _thread.start_new_thread(work, (30,)), done.acquire()
    """)
    threads = functions()["__main__:leaf"].per_thread
    assert [
        f"{tid} {threads[tid].calls}" for tid in sorted(threads, key=lambda t: threads[t].calls)
    ] == output.splitlines()


@both_hooks
def test_traces_start_and_stop_while_threads_run(c_calls):
    run(f"""
        sys.setswitchinterval(1e-4)
        rounds, ends = [0, 0, 0], False
        def spin(index):
            while not ends:
                fib(5)
                rounds[index] += 1
        threads = [threading.Thread(target=spin, args=[index]) for index in range(3)]
        for thread in threads: thread.start()
        for turn in range(5):
            with trace(str(turn), c_calls={c_calls}):
                before = rounds[:]
                while any(now < then + 3 for now, then in zip(rounds, before)): time.sleep(0.001)
        ends = True
    """)
    for turn in range(5):
        threads = functions(f"{turn}.loom")["__main__:fib"].per_thread.values()
        assert [fib.calls >= 30 and fib.unfinished <= 5 for fib in threads] == [True] * 3


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 itself recurses in C")
@pytest.mark.parametrize("stack", [0, 256 << 10])
def test_deep_recursion_needs_no_more_stack_than_untraced(stack):
    code = f"""
        sys.setrecursionlimit(300_000)
        threading.stack_size({stack})
        def down(depth): return down(depth - 1) + 1 if depth else 0
        def in_thread(*call):
            thread = threading.Thread(target=call[0], args=call[1:])
            thread.start(), thread.join()
        def main():
            in_thread(down, 200_000) if {stack} else down(200_000)
            in_thread(leaf), nap()
    """
    found = traced(code)
    assert own(found)["down"] == 200_001
    assert own(found)["leaf"] == 1
    assert found["__main__:main"].seconds >= found["__main__:down"].seconds + NAP
    assert not unfinished(found)


@pytest.mark.parametrize("order", ["profile, trace()", "trace(), profile"])
def test_cprofile_runs_beside_a_trace(order):
    output = run(f"""
        import cProfile
        profile = cProfile.Profile()
        with {order}: fib(10)
        seen = {{getattr(e.code, "co_name", ""): e.callcount for e in profile.getstats()}}
        print(seen["fib"], "burn" in seen or "leaf" in seen)
    """)
    assert output == "177 False\n"
    assert own(functions()) == {"fib": 177}


@pytest.mark.parametrize("kind", ["trace", "profile"])
def test_the_programs_own_hook_sees_its_calls_and_stays(kind):
    output = run(f"""
        seen = []
        def hook(frame, event, argument):
            if event == "call": seen.append(frame.f_code.co_name)
        sys.set{kind}(hook)
        with trace(exclude="hook"): fib(10)
        with trace("other", c_calls=True): pass
        print(seen.count("fib"), sys.get{kind}() is hook)
    """)
    assert output == "177 True\n"
    assert own(functions()) == {"fib": 177}


@needs_monitoring
def test_with_no_tool_id_left_a_trace_says_so_and_can_be_tried_again():
    output = run("""
        from profiler import ProfilerError
        for tool in range(6): sys.monitoring.use_tool_id(tool, "other")
        try: trace().start()
        except ProfilerError as error: print(error, "PERFLOOM_TRACE" in os.environ)
        sys.monitoring.free_tool_id(0)
        with trace(): leaf()
    """)
    assert output.endswith("Stop other profilers and debuggers. False\n")
    assert own(functions()) == {"leaf": 1}


@pytest.mark.skipif(
    not (3, 11) <= sys.version_info < (3, 11, 7),
    reason="only 3.11.0 to 3.11.6 run code at the start",
)
def test_an_interrupt_during_the_start_reaches_the_program():
    output = run("""
        def interrupt(event, arguments):
            if event == "code.__new__": raise KeyboardInterrupt
        sys.addaudithook(interrupt)
        try: trace().start()
        except KeyboardInterrupt: print("PERFLOOM_TRACE" in os.environ)
    """)
    assert output == "False\n"
    assert not functions()


@needs_monitoring
def test_python_stops_reporting_an_excluded_function():
    output = run("""
        import dis
        def is_watched(function):
            names = [step.opname for step in dis.get_instructions(function, adaptive=True)]
            return "INSTRUMENTED_RESUME" in names
        with trace(include="fib"):
            leaf(), fib(1)
            print(is_watched(leaf), is_watched(fib))
    """)
    assert output == "False True\n"


def test_another_interpreter_is_left_alone_and_does_no_harm():
    module = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    pytest.importorskip(module)
    run(f"""
        import colorsys, {module} as interpreters
        with trace(include="work,colorsys"):
            other = interpreters.create()
            interpreters.run_string(other, "def work(): pass\\nwork()")
            interpreters.destroy(other)
            colorsys.rgb_to_yiq(0, 0, 0)
    """)
    with pytest.warns(ProfilerWarning, match="calls of a sub-interpreter are missing"):
        assert counts(load("run.loom").calls) == {"colorsys:rgb_to_yiq": 1}
