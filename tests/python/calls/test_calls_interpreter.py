"""The tracer keeps to what CPython asks of a tool, and copes with all that CPython allows."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from call_helpers import NAP, counts, functions, needs_monitoring, own, recorded, run, traced

from profiler import ProfilerWarning, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@needs_monitoring
def test_the_tool_id_is_kept_in_a_pause_and_left_as_new_after_the_last_trace():
    output = run("""
        monitoring, START = sys.monitoring, sys.monitoring.events.PY_START
        def owners(): return {id: name for id in range(6) if (name := monitoring.get_tool(id))}
        with trace(exclude="leaf"):
            with trace("inner.loom"): pass
            leaf()
            _native.tracer_pause(True)
            print(owners())
        print(owners())
        monitoring.use_tool_id(4, "next")
        print(monitoring.get_events(4),
              monitoring.register_callback(4, START, lambda code, offset: print(code.co_name)))
        monitoring.set_events(4, START)
        leaf()
        monitoring.set_events(4, 0)
        with trace(): leaf()
    """)
    assert output.splitlines() == ["{4: 'perfloom'}", "{}", "0 None", "leaf"]
    assert own(functions()) == {"leaf": 1}


@needs_monitoring
def test_a_function_that_the_ids_last_owner_disabled_is_traced():
    run("""
        monitoring, START = sys.monitoring, sys.monitoring.events.PY_START
        monitoring.use_tool_id(4, "last")
        monitoring.register_callback(4, START, lambda code, offset: monitoring.DISABLE)
        monitoring.set_events(4, START)
        leaf()
        monitoring.set_events(4, 0)
        monitoring.free_tool_id(4)
        with trace(): leaf()
    """)
    assert own(functions()) == {"leaf": 1}


@needs_monitoring
def test_a_trace_works_after_an_audit_hook_refused_one():
    output = run("""
        from profiler import ProfilerError
        refusals = ["not now"]
        def audit(event, arguments):
            if event == "sys.monitoring.register_callback" and refusals:
                raise PermissionError(refusals.pop())
        sys.addaudithook(audit)
        try: trace().start()
        except ProfilerError as error: print("not now" in str(error), sys.monitoring.get_tool(4))
        with trace(include="leaf"): leaf()
    """)
    assert output == "True None\n"
    assert own(functions()) == {"leaf": 1}


@pytest.mark.skipif(sys.version_info < (3, 13), reason="C code can fire events from Python 3.13 on")
@pytest.mark.parametrize("code", ["object()", "fib.__code__.replace(co_name='compiled')"])
def test_the_events_of_compiled_code_are_left_out(code):
    run(f"""
        from ctypes import c_int32, create_string_buffer, py_object, pythonapi
        code = py_object({code})
        start = pythonapi._PyMonitoring_FirePyStartEvent
        end = pythonapi._PyMonitoring_FirePyReturnEvent
        def state(): return create_string_buffer(bytes([1 << 4, 0]))
        with trace(exclude="state,ctypes"):
            start(state(), code, c_int32(0))
            leaf()
            end(state(), code, c_int32(0), py_object(None))
    """)
    assert counts(functions()) == {"__main__:leaf": 1}


@pytest.mark.skipif(sys.version_info < (3, 13), reason="C code can fire events from Python 3.13 on")
def test_the_c_calls_of_compiled_code_are_left_out():
    run("""
        from ctypes import c_int32, create_string_buffer, py_object, pythonapi
        code = py_object(fib.__code__.replace(co_name="compiled"))
        call, end = pythonapi._PyMonitoring_FireCallEvent, pythonapi._PyMonitoring_FireCReturnEvent
        state = create_string_buffer(bytes([1 << 4, 0]))
        with trace(c_calls=True):
            call(state, code, c_int32(0), py_object(len), py_object(""))
            end(state, code, c_int32(0), py_object(0))
            leaf()
    """)
    assert counts(functions()) == {"__main__:leaf": 1}


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 tells of no such call")
def test_a_c_function_that_is_bound_as_a_method_is_seen_and_left():
    """That is what pybind11 makes of methods. Python tells of no return from `method(*list)`."""
    code = """
        from types import MethodType
        def main():
            MethodType(len, "ab")()
            MethodType(sorted, "ab")(reverse=True)
            MethodType(abs, 1)(*[])
            nap()
    """
    found = traced(code, c_calls=True)
    assert counts(found) == {
        "__main__:main": 1,
        "builtins:len": 1,
        "builtins:sorted": 1,
        "__main__:nap": 1,
        "time:sleep": 1,
    }
    assert found["builtins:len"].seconds + found["builtins:sorted"].seconds < NAP


def test_a_trace_in_another_interpreter_is_refused():
    pytest.importorskip("_testcapi")
    output = run("""
        import _testcapi
        with trace(include="leaf"):
            _testcapi.run_in_subinterp('''if True:
                from profiler import ProfilerError, trace
                try: trace("other.loom").start()
                except ProfilerError as error: print(error, flush=True)
            ''')
            leaf()
    """)
    assert output.startswith("The calls of a sub-interpreter can't be traced.")
    with pytest.warns(ProfilerWarning, match="calls of a sub-interpreter are missing"):
        assert own(load("run.loom").calls) == {"leaf": 1}


EMBEDDER = r"""
#include <Python.h>
int main(int argc, char **argv)
{
    for (int i = 0; i < 3; i++) {
        PyConfig config;
        PyConfig_InitPythonConfig(&config);
        PyConfig_SetBytesString(&config, &config.executable, argv[1]);
        if (PyStatus_Exception(Py_InitializeFromConfig(&config)) ||
            PyRun_SimpleString("def leaf(): pass\nleaf()") < 0 || Py_FinalizeEx() < 0)
            return 1;
    }
}
"""


def test_a_program_that_starts_python_again_is_traced_each_time():
    setting = sysconfig.get_config_var
    library = Path(setting("LIBDIR"), f"libpython{setting('LDVERSION')}.so")
    if not library.exists():
        pytest.skip("this Python has no shared library to embed")
    Path("embedder.c").write_text(EMBEDDER)
    flags = [f"-I{sysconfig.get_path('include')}", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", "embedder.c", *flags, "-o", "embedder"], check=True)
    assert own(recorded(["./embedder", sys.executable]))["leaf"] == 3
