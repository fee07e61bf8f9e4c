#include "swig/cpython/tracer/tracer.h"

#include "swig/cpython/tracer/audit.h"
#include "swig/cpython/tracer/hooks.h"
#include "workload/probe/losses.h"
#include "workload/record/broker_calls.h"

/* A program that embeds Python may start it again. */
static void forget_interpreter(void)
{
    loom_code_slot = -1;
    loom_hooks_forget();
}

static int prepare(void)
{
    if (loom_code_slot >= 0)
        return 0;
    if (loom_functions_prepare() < 0)
        return -1;
    Py_AtExit(forget_interpreter);
    return 0;
}

/* The state of the hooks, and the slot in code objects, are those of one interpreter. */
static bool is_in_main_interpreter(void)
{
    return PyInterpreterState_Get() == PyInterpreterState_Main();
}

PyObject *loom_tracer_update(void)
{
    if (!is_in_main_interpreter())
        return PyErr_Format(PyExc_NotImplementedError,
                            "The calls of a sub-interpreter can't be traced. Run this code in the "
                            "main interpreter.");
    static bool has_given_sign;
    if (!has_given_sign)
        loom_give_sign(LOOM_SIGN_PYTHON);
    has_given_sign = true;
    loom_audit_children();
    unsigned wishes = loom_calls_wishes();
    if ((wishes && prepare() < 0) || loom_hooks_set(wishes) < 0)
        return NULL;
    return PyBool_FromLong(wishes);
}

PyObject *loom_tracer_pause(int is_paused)
{
    /* A child's first look finds its recording, which would end the pause. */
    loom_calls_wishes();
    loom_calls_pause(is_paused);
    return loom_tracer_update();
}

void loom_tracer_resume_native(void)
{
    loom_calls_pause(false);
}

PyObject *loom_tracer_join(const char *path)
{
    loom_calls_wishes();
    loom_probe_join(path);
    return loom_tracer_update();
}

PyObject *loom_tracer_parameter(const char *name, PyObject *value, int is_signed)
{
    if (PyUnicode_Check(value)) {
        PyObject *bytes = PyUnicode_AsEncodedString(value, "utf-8", "backslashreplace");
        if (!bytes)
            return NULL;
        loom_calls_note(LOOM_MARK_TEXT, name, (uint64_t)PyBytes_GET_SIZE(bytes),
                        PyBytes_AS_STRING(bytes));
        Py_DECREF(bytes);
        Py_RETURN_NONE;
    }
    uint64_t number = is_signed ? loom_zigzag((uint64_t)PyLong_AsLongLong(value))
                                : PyLong_AsUnsignedLongLong(value);
    if (PyErr_Occurred())
        return NULL;
    loom_calls_note(is_signed ? LOOM_MARK_SIGNED : LOOM_MARK_UNSIGNED, name, number, NULL);
    Py_RETURN_NONE;
}

void loom_tracer_note_recording(int is_on)
{
    loom_calls_note(LOOM_MARK_RECORDING, NULL, is_on != 0, NULL);
}

static int start_tracing(PyObject *module)
{
    (void)module;
    /* Each further interpreter runs the .pth file too. */
    if (!is_in_main_interpreter()) {
        loom_calls_are_missing(
            "The calls of a sub-interpreter are missing, as only the main "
            "interpreter can be traced. Run that code in a thread or a process.");
        return 0;
    }
    loom_functions_await_main();
    PyObject *result = loom_tracer_update();
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* A second module in the same file, which a child of a trace loads at its start. It can do that
 * without importing our package, which the program would notice. */
PyMODINIT_FUNC PyInit__perfloom_tracer(void)
{
    static PyModuleDef_Slot slots[] = {
        {Py_mod_exec, start_tracing},
#if PY_VERSION_HEX >= 0x030c0000
        {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_perfloom_tracer", .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
