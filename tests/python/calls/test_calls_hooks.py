"""The hooks beside other tools, threads of C and deep stacks. Up to 3.11, they change over."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from call_helpers import NAP, app, counts, functions, own, recorded, run, traced, unfinished

from profiler import ProfilerWarning, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")
needs_evaluator = pytest.mark.skipif(
    sys.version_info >= (3, 12), reason="from Python 3.12 on, tools don't share their hooks"
)

TOOL = r"""
#include <Python.h>
#include <pthread.h>
static _PyFrameEvalFunction found, next;
static PyObject *evaluate(PyThreadState *thread, void *frame, int throws)
{
    return next(thread, frame, throws);
}
void install(int passes_on)
{
    found = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
    next = passes_on ? found : _PyEval_EvalFrameDefault;
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), (_PyFrameEvalFunction)evaluate);
}
void restore(void) { _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), found); }
int is_listened_to(void) { return PyThreadState_Get()->c_profilefunc != NULL; }
static void *call(void *function)
{
    PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallNoArgs(function));
    PyGILState_Release(state);
    return NULL;
}
void in_thread_of_c(PyObject *function)
{
    pthread_t thread;
    Py_BEGIN_ALLOW_THREADS
    pthread_create(&thread, NULL, call, function);
    pthread_join(thread, NULL);
    Py_END_ALLOW_THREADS
}
"""

#: Enough for a quarter of the C stack, and too little for all of it.
DEPTH = 8000
DEFINITIONS = f"""
    import cProfile, ctypes
    tool = ctypes.PyDLL("./tool.so")
    install, restore, in_thread_of_c = tool.install, tool.restore, tool.in_thread_of_c
    in_thread_of_c.argtypes = [ctypes.py_object]
    sys.setrecursionlimit(2 * {DEPTH})
    def down(n, then): return down(n - 1, then) if n else then()
    def deep(then=leaf): down({DEPTH}, then)
    def work(): fib(10)
"""


@pytest.fixture(scope="module")
def built_tool(tmp_path_factory):
    path = tmp_path_factory.mktemp("tool") / "tool.so"
    build = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc", "-", "-o", path]
    subprocess.run(build, input=TOOL, text=True, check=True)
    return path


@pytest.fixture(autouse=True)
def tool(built_tool, in_tmp_path):
    Path("tool.so").symlink_to(built_tool)


def incomplete(code, match):
    run(DEFINITIONS + code)
    with pytest.warns(ProfilerWarning, match=match):
        recording = load("run.loom")
    assert not recording.complete
    return recording.calls


@needs_evaluator
def test_calls_go_on_after_a_debugger_takes_the_evaluator():
    code = """
    def attach(): install(0)
    with trace(): attach(), work()
    """
    found = incomplete(code, "replaced the tracer's frame evaluator")
    assert own(found) == {"attach": 1, "work": 1, "fib": 177}


@needs_evaluator
def test_an_evaluator_that_was_taken_to_the_end_is_a_problem():
    incomplete("    with trace(): install(0), work()", "replaced the tracer's frame evaluator")


@needs_evaluator
@pytest.mark.parametrize("start", ["install(1)", "attach()"])
def test_an_evaluator_that_passes_frames_on_loses_nothing(start):
    code = f"""
    def attach(): install(1)
    def main(): {start}, work(), restore(), work()
    """
    assert own(traced(DEFINITIONS + code))["fib"] == 2 * 177


@pytest.mark.parametrize(
    "code",
    [
        "profile.enable(), deep(work), profile.disable(), work()",
        "deep(), profile.enable(), work(), profile.disable(), work()",
    ],
    ids=["before", "after"],
)
def test_cprofile_and_a_deep_recursion_both_get_their_calls(code):
    main = f"""
    profile = cProfile.Profile()
    {code}
    assert [e.callcount for e in profile.getstats() if e.code is fib.__code__] == [177]
    """
    found = recorded(app(DEFINITIONS + main))
    assert (own(found)["fib"], own(found)["down"]) == (2 * 177, DEPTH + 1)
    assert not unfinished(found)


@needs_evaluator
def test_the_slower_hook_leaves_with_the_depth():
    code = """
    def look(): print(tool.is_listened_to())
    with trace(): look(), deep(look), look()
    """
    assert run(DEFINITIONS + code).split() == ["0", "1", "0"]


def test_calls_that_another_thread_began_during_the_depth_are_left():
    code = """
    began, may_end = threading.Event(), threading.Event()
    def other(): began.set(), may_end.wait()
    def outer(): other(), time.sleep(0.2)
    thread = threading.Thread(target=outer)
    def main():
        deep(lambda: (thread.start(), began.wait()))
        in_thread_of_c(work), may_end.set(), thread.join()
    """
    found = traced(DEFINITIONS + code)
    assert found["__main__:outer"].exclusive.seconds >= NAP
    assert (own(found)["fib"], unfinished(found)) == (177, {})


def test_a_trace_may_start_in_the_depth():
    run(f"{DEFINITIONS}\n    def inner():\n        with trace(): work()\n    deep(inner)")
    assert own(functions()) == {"work": 1, "fib": 177}


def test_c_calls_are_traced_in_a_thread_of_c_and_beside_a_profile_function():
    code = """
    seen = []
    sys.setprofile(lambda frame, event, argument: seen.append(frame.f_code.co_name))
    def use_c(): abs(1)
    with trace(c_calls=True, include="use_c,abs"): in_thread_of_c(use_c), use_c()
    assert seen.count("use_c") == 4 and sys.getprofile()
    """
    run(DEFINITIONS + code)
    assert counts(functions()) == {"__main__:use_c": 2, "builtins:abs": 2}


@needs_evaluator
def test_a_profile_function_that_is_set_later_costs_only_some_c_calls():
    code = """
    def switch(): sys.setprofile(None)
    with trace(c_calls=True): sys.setprofile(lambda *event: None), work(), switch(), nap()
    """
    found = incomplete(code, "The program set a profile function")
    assert (own(found)["fib"], unfinished(found)) == (177, {})
    assert found["sys:setprofile"].seconds + found["__main__:switch"].seconds < NAP


@needs_evaluator
@pytest.mark.parametrize("then", ["in_thread_of_c(work)", "(sys.setprofile(None), work())"])
def test_calls_that_no_hook_can_see_in_the_depth_are_a_problem(then):
    found = incomplete(f"    with trace(): deep(lambda: {then}), work()", "very deep")
    assert own(found)["fib"] == 177
    assert not unfinished(found)
