/* The hooks of Python 3.12 and later: callbacks of sys.monitoring. They use no C stack, and the
 * interpreter stops calling them for a function that nobody wants. */
#include "swig/hooks.h"

#if PY_VERSION_HEX >= 0x030c0000

struct callback {
    PyObject ob_base;
    vectorcallfunc call;
};

static PyObject *monitoring;
static PyObject *disable;
static long tool = -1;
static unsigned current_wishes;
static unsigned current_epoch;

static loom_tag tag_of(PyObject *code)
{
    loom_tag tag;
    return loom_known_tag((PyCodeObject *)code, &tag)
               ? tag
               : loom_make_tag((PyCodeObject *)code, PyEval_GetGlobals(), NULL);
}

/* Each returns false for a function that nobody wants. */
static inline bool enter(PyObject *code)
{
    loom_tag tag = tag_of(code);
    if (tag)
        loom_enter(PyThreadState_Get(), code, tag, true, true);
    return tag || loom_functions_are_awaited();
}

static inline bool leave(PyObject *code)
{
    PyThreadState *thread = PyThreadState_Get();
    if (loom_calls_leave(code, loom_stack_of(thread)))
        return true;
    if (!tag_of(code))
        return loom_functions_are_awaited();
    loom_leave_slowly(thread, code, NULL);
    return true;
}

#define CALLBACK(name)                                                                             \
    static PyObject *name(PyObject *self __attribute__((unused)), PyObject *const *arguments,      \
                          size_t count __attribute__((unused)),                                    \
                          PyObject *keywords __attribute__((unused)))

CALLBACK(on_start)
{
    return enter(arguments[0]) ? Py_None : Py_NewRef(disable);
}

CALLBACK(on_return)
{
    return leave(arguments[0]) ? Py_None : Py_NewRef(disable);
}

/* The events of exceptions can't be disabled. None is immortal. */
CALLBACK(on_throw)
{
    enter(arguments[0]);
    return Py_None;
}

CALLBACK(on_unwind)
{
    leave(arguments[0]);
    return Py_None;
}

CALLBACK(on_c_call)
{
    loom_enter_builtin(PyThreadState_Get(), arguments[2]);
    return Py_None;
}

CALLBACK(on_c_return)
{
    loom_leave_builtin(PyThreadState_Get(), arguments[2]);
    return Py_None;
}

static const struct {
    const char *name;
    vectorcallfunc call;
    unsigned wish;
} events[] = {
    {"PY_START", on_start, LOOM_WISH_CALLS},     {"PY_RESUME", on_start, LOOM_WISH_CALLS},
    {"PY_THROW", on_throw, LOOM_WISH_CALLS},     {"PY_RETURN", on_return, LOOM_WISH_CALLS},
    {"PY_YIELD", on_return, LOOM_WISH_CALLS},    {"PY_UNWIND", on_unwind, LOOM_WISH_CALLS},
    {"CALL", on_c_call, LOOM_WISH_C_CALLS},      {"C_RETURN", on_c_return, LOOM_WISH_C_CALLS},
    {"C_RAISE", on_c_return, LOOM_WISH_C_CALLS},
};

static long event_bits[LOOM_COUNT(events)];

static PyTypeObject callback_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "profiler._native.Callback",
    .tp_basicsize = sizeof(struct callback),
    .tp_vectorcall_offset = offsetof(struct callback, call),
    .tp_call = PyVectorcall_Call,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
};

static int status_of(PyObject *result)
{
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* The ids that no kind of tool is meant to use come first, so cProfile and coverage keep theirs. */
static int take_tool(void)
{
    static const long ids[] = {4, 3, 2, 5, 1, 0};
    for (size_t i = 0; i < LOOM_COUNT(ids); i++) {
        PyErr_Clear();
        if (status_of(PyObject_CallMethod(monitoring, "use_tool_id", "ls", ids[i], "perfloom")) ==
            0) {
            tool = ids[i];
            return 0;
        }
    }
    return -1;
}

static int register_callbacks(void)
{
    PyObject *names = PyObject_GetAttrString(monitoring, "events");
    int status = names ? PyType_Ready(&callback_type) : -1;
    for (size_t i = 0; status == 0 && i < LOOM_COUNT(events); i++) {
        PyObject *bit = PyObject_GetAttrString(names, events[i].name);
        struct callback *callback = bit ? PyObject_New(struct callback, &callback_type) : NULL;
        if (callback) {
            event_bits[i] = PyLong_AsLong(bit);
            callback->call = events[i].call;
        }
        status = callback ? status_of(PyObject_CallMethod(monitoring, "register_callback", "lON",
                                                          tool, bit, callback))
                          : -1;
        Py_XDECREF(bit);
    }
    Py_XDECREF(names);
    return status;
}

static int prepare(void)
{
    monitoring = Py_XNewRef(PySys_GetObject("monitoring"));
    if (!monitoring)
        PyErr_SetString(PyExc_RuntimeError, "sys.monitoring is gone.");
    disable = monitoring ? PyObject_GetAttrString(monitoring, "DISABLE") : NULL;
    return disable && take_tool() == 0 ? register_callbacks() : -1;
}

int loom_hooks_set(unsigned wishes)
{
    unsigned epoch = atomic_load(&loom_tag_epoch);
    if (wishes && tool < 0 && prepare() < 0)
        return -1;
    /* What was disabled under other filters may be wanted now. */
    if (wishes && current_epoch && current_epoch != epoch &&
        status_of(PyObject_CallMethod(monitoring, "restart_events", NULL)) < 0)
        return -1;
    current_epoch = wishes ? epoch : current_epoch;
    if (wishes == current_wishes)
        return 0;
    long bits = 0;
    for (size_t i = 0; i < LOOM_COUNT(events); i++)
        bits |= wishes & events[i].wish ? event_bits[i] : 0;
    current_wishes = wishes;
    return status_of(PyObject_CallMethod(monitoring, "set_events", "ll", tool, bits));
}

#endif
