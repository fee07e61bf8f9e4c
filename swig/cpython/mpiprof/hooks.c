#include "swig/cpython/mpiprof/hooks.h"

#include <frameobject.h>

#include "swig/cpython/bound_methods.h"
#include "swig/cpython/mpiprof/profile.h"
#include "workload/base/containers.h"

#if PY_VERSION_HEX < 0x030c0000

static int on_event(PyObject *unused, PyFrameObject *frame, int what, PyObject *argument)
{
    (void)unused;
    if (what == PyTrace_CALL) {
        PyObject *code = (PyObject *)PyFrame_GetCode(frame);
        loom_call_profile_enter(code);
        Py_DECREF(code);
    } else if (what == PyTrace_C_CALL && PyCFunction_Check(argument)) {
        loom_call_profile_enter(argument);
    } else if (what == PyTrace_RETURN || PyCFunction_Check(argument)) {
        loom_call_profile_leave();
    }
    return 0;
}

/* The object tells whose the hook is, also behind the tracer's: sys.setprofile() never sets None.
 */
int loom_profile_hooks_start(void)
{
    return _PyEval_SetProfile(PyThreadState_Get(), on_event, Py_None);
}

static bool remove_hooks(void)
{
    if (PyThreadState_Get()->c_profileobj != Py_None)
        return false;
    PyEval_SetProfile(NULL, NULL);
    return true;
}

#else

/* sys.monitoring.PROFILER_ID */
#define TOOL 2

static PyObject *monitoring;

/* Events of Python code have that as their first argument, and those of calls have the callable as
 * their third. */
static PyObject *callee_of(PyObject *is_of_call, PyObject *const *arguments, Py_ssize_t count)
{
    if (is_of_call == Py_False)
        return count > 0 && PyCode_Check(arguments[0]) ? arguments[0] : NULL;
    if (count < 3 || !PyCode_Check(arguments[0]))
        return NULL;
    PyObject *callable = loom_unbound(arguments[2]);
    if (!Py_IS_TYPE(callable, &PyMethodDescr_Type) && !PyCFunction_Check(callable))
        return NULL;
    bool is_bound = callable != arguments[2];
    return is_bound && !loom_will_tell_return(arguments[0], arguments[1]) ? NULL : callable;
}

static PyObject *on_call(PyObject *is_of_call, PyObject *const *arguments, Py_ssize_t count)
{
    PyObject *callee = callee_of(is_of_call, arguments, count);
    if (callee)
        loom_call_profile_enter(callee);
    Py_RETURN_NONE;
}

static PyObject *on_return(PyObject *is_of_call, PyObject *const *arguments, Py_ssize_t count)
{
    if (callee_of(is_of_call, arguments, count))
        loom_call_profile_leave();
    Py_RETURN_NONE;
}

static PyMethodDef enter = {"enter", (PyCFunction)(void (*)(void))on_call, METH_FASTCALL, NULL};
static PyMethodDef leave = {"leave", (PyCFunction)(void (*)(void))on_return, METH_FASTCALL, NULL};

static const struct event {
    const char *name;
    PyMethodDef *callback;
    bool is_of_call;
} EVENTS[] = {
    {"PY_START", &enter, false},  {"PY_RESUME", &enter, false}, {"PY_THROW", &enter, false},
    {"PY_RETURN", &leave, false}, {"PY_YIELD", &leave, false},  {"PY_UNWIND", &leave, false},
    {"CALL", &enter, true},       {"C_RETURN", &leave, true},   {"C_RAISE", &leave, true},
};

static bool has_worked(PyObject *result)
{
    Py_XDECREF(result);
    return result;
}

/* Returns the event's bit, or -1 if it raises. */
static long register_callback(const struct event *event)
{
    PyObject *bits = PyObject_GetAttrString(monitoring, "events");
    PyObject *bit = bits ? PyObject_GetAttrString(bits, event->name) : NULL;
    PyObject *self = event->is_of_call ? Py_True : Py_False;
    bool is_set =
        bit && has_worked(PyObject_CallMethod(monitoring, "register_callback", "iON", TOOL, bit,
                                              PyCFunction_New(event->callback, self)));
    long value = is_set ? PyLong_AsLong(bit) : -1;
    Py_XDECREF(bit);
    Py_XDECREF(bits);
    return value;
}

int loom_profile_hooks_start(void)
{
    monitoring = Py_XNewRef(PySys_GetObject("monitoring"));
    if (!has_worked(PyObject_CallMethod(monitoring, "use_tool_id", "is", TOOL, "mpiprof")))
        return -1;
    long bits = 0;
    for (size_t i = 0; bits >= 0 && i < LOOM_COUNT(EVENTS); i++)
        bits |= register_callback(&EVENTS[i]);
    return bits >= 0 && has_worked(PyObject_CallMethod(monitoring, "set_events", "il", TOOL, bits))
               ? 0
               : -1;
}

static bool remove_hooks(void)
{
    return has_worked(PyObject_CallMethod(monitoring, "set_events", "ii", TOOL, 0)) &&
           has_worked(PyObject_CallMethod(monitoring, "free_tool_id", "i", TOOL));
}

#endif

bool loom_profile_hooks_stop(void)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    bool were_ours = remove_hooks();
    PyErr_Restore(type, value, traceback);
    return were_ours;
}
