/* The hooks of Python 3.12 and later: callbacks of sys.monitoring. They use no C stack, and the
 * interpreter stops calling them for a function that nobody wants. */
#include "swig/cpython/tracer/hooks.h"

#if PY_VERSION_HEX >= 0x030c0000

#include "swig/cpython/bound_methods.h"
#include "swig/cpython/tracer/calibration.h"

#define TOOL_IDS 6

struct callback {
    PyObject ob_base;
    vectorcallfunc call;
};

static PyObject *monitoring;
static PyObject *disable;
static long tool = -1;
static unsigned current_wishes;
static unsigned current_epoch;

/* The code with no tag yet whose call was told last. A callback from C has no such event. */
static const void *announced;

/* From 3.13 on, compiled code such as Cython's may fire events too. It has no frame, and so no
 * known module and no place among the thread's frames. Nobody wants it. */
static __attribute__((noinline)) loom_tag tag_if_running(PyObject *code)
{
    PyFrameObject *frame = PyEval_GetFrame();
    PyCodeObject *running = frame ? PyFrame_GetCode(frame) : NULL;
    bool is_callback = current_wishes & LOOM_WISH_C_CALLS && code != announced;
    loom_tag tag = (PyObject *)running == code ? loom_tag_of_call(frame, running, is_callback) : 0;
    Py_XDECREF(running);
    return tag;
}

/* What such code passes need not even be a code object. */
static loom_tag tag_of(PyObject *code)
{
    loom_tag tag;
    return LOOM_MOSTLY(PyCode_Check(code) && loom_known_tag((PyCodeObject *)code, &tag))
               ? tag
               : tag_if_running(code);
}

/* Each returns false for a function that nobody wants. */
static inline bool enter(PyObject *code)
{
    loom_tag tag = tag_of(code);
    if (LOOM_MOSTLY(tag))
        loom_enter(PyThreadState_Get(), code, tag, true, true);
    return tag || loom_functions_are_awaited();
}

static inline bool leave(PyObject *code)
{
    PyThreadState *thread = PyThreadState_Get();
    if (LOOM_MOSTLY(loom_calls_leave(code, loom_stack_of(thread))))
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

/* Only code that has run in a frame has a tag, even if that is 0. */
static inline bool is_interpreted(PyObject *code)
{
    loom_tag tag;
    return PyCode_Check(code) &&
           (loom_known_tag((PyCodeObject *)code, &tag) || tag_if_running(code) ||
            loom_known_tag((PyCodeObject *)code, &tag));
}

/* The event of a call can't be disabled for the function that is called, but only for the place. */
static inline void skip_call(PyObject *callable)
{
    loom_tag tag;
    if (!PyFunction_Check(callable))
        loom_costs_skip(LOOM_CALL_BUILTIN);
    else if (!loom_known_tag((PyCodeObject *)PyFunction_GET_CODE(callable), &tag))
        announced = PyFunction_GET_CODE(callable);
    else if (!tag)
        loom_costs_skip(LOOM_CALL_PYTHON);
}

CALLBACK(on_c_call)
{
    const void *key;
    PyObject *function = loom_unbound(arguments[2]);
    loom_tag tag = loom_tag_of_builtin(function, &key);
    if (tag && is_interpreted(arguments[0]) &&
        (function == arguments[2] || loom_will_tell_return(arguments[0], arguments[1])))
        loom_enter(PyThreadState_Get(), key, tag, false, false);
    else
        skip_call(function);
    return Py_None;
}

CALLBACK(on_c_return)
{
    /* Compiled code passes three arguments, of which the last is the result. */
    if (PyVectorcall_NARGS(count) == 4)
        loom_leave_builtin(PyThreadState_Get(), loom_unbound(arguments[2]));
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

static int restart_events(void)
{
    return status_of(PyObject_CallMethod(monitoring, "restart_events", NULL));
}

/* The ids that no kind of tool is meant to use come first, so cProfile and coverage keep theirs. */
static int take_id(void)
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

static PyObject *new_callback(vectorcallfunc call)
{
    struct callback *callback =
        PyType_Ready(&callback_type) == 0 ? PyObject_New(struct callback, &callback_type) : NULL;
    if (callback)
        callback->call = call;
    return (PyObject *)callback;
}

static int set_callbacks(bool are_on)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < LOOM_COUNT(events); i++) {
        PyObject *callback = are_on ? new_callback(events[i].call) : Py_None;
        status = status_of(PyObject_CallMethod(monitoring, "register_callback", "llN", tool,
                                               event_bits[i], callback));
    }
    return status;
}

static long bits_for(unsigned wishes, bool are_local)
{
    long bits = 0;
    for (size_t i = 0; i < LOOM_COUNT(events); i++) {
        bool is_global = events[i].call == on_throw || events[i].call == on_unwind;
        bits |= wishes & events[i].wish && !(are_local && is_global) ? event_bits[i] : 0;
    }
    return bits;
}

static int set_events(unsigned wishes)
{
    long bits = bits_for(wishes, false);
    if (wishes != current_wishes &&
        status_of(PyObject_CallMethod(monitoring, "set_events", "ll", tool, bits)) < 0)
        return -1;
    current_wishes = wishes;
    return 0;
}

static int attach(const struct loom_hook *hook, PyObject *code)
{
    long bits = bits_for(LOOM_WISH_CALLS | (hook->has_c_calls ? LOOM_WISH_C_CALLS : 0), true);
    return status_of(PyObject_CallMethod(monitoring, "set_local_events", "lOl", tool, code, bits));
}

/* Sets the events of each other tool, unless those are -1, and puts there what they were. */
static void swap_events_of_others(long bits[TOOL_IDS])
{
    PyObject *raised = PyErr_GetRaisedException();
    for (long id = 0; id < TOOL_IDS; id++) {
        PyObject *old = id == tool || bits[id] < 0
                            ? NULL
                            : PyObject_CallMethod(monitoring, "get_events", "l", id);
        long wanted = bits[id];
        bits[id] = old ? PyLong_AsLong(old) : -1;
        if (bits[id] >= 0 && bits[id] != wanted)
            status_of(PyObject_CallMethod(monitoring, "set_events", "ll", id, wanted));
        Py_XDECREF(old);
        PyErr_Clear();
    }
    PyErr_SetRaisedException(raised);
}

/* Other tools are not to see the loops. But they can't be muted for one thread, and must not miss
 * what another does meanwhile. */
static int calibrate_unseen(struct loom_hook *hook)
{
    if (PyThreadState_Next(PyInterpreterState_ThreadHead(PyInterpreterState_Get())))
        return loom_hook_calibrate(hook);
    long bits[TOOL_IDS] = {0};
    swap_events_of_others(bits);
    int status = loom_hook_calibrate(hook);
    swap_events_of_others(bits);
    return status;
}

/* The events of C calls are off meanwhile, so that the loops for comparison have none. */
static int calibrate(unsigned wishes)
{
    static struct loom_hook hooks[] = {{attach},
                                       {attach, .has_c_calls = true, .tells_callbacks = true}};
    struct loom_hook *hook = &hooks[wishes & LOOM_WISH_C_CALLS ? 1 : 0];
    if (!hook->is_calibrated &&
        (set_events(current_wishes & LOOM_WISH_CALLS) < 0 || calibrate_unseen(hook) < 0))
        return -1;
    loom_hook_announce(hook);
    return 0;
}

/* Freeing an id does none of the rest before 3.14, and never enables what was disabled. The id's
 * next owner would inherit all that. It leaves an exception as it is, and raises none. */
static void release_tool(void)
{
    PyObject *raised = PyErr_GetRaisedException();
    if (set_events(0) == 0 && restart_events() == 0)
        set_callbacks(false);
    PyErr_Clear();
    status_of(PyObject_CallMethod(monitoring, "free_tool_id", "l", tool));
    tool = -1;
    current_wishes = 0;
    PyErr_SetRaisedException(raised);
}

static int look_up_names(void)
{
    monitoring = Py_XNewRef(PySys_GetObject("monitoring"));
    if (!monitoring)
        PyErr_SetString(PyExc_RuntimeError, "sys.monitoring is gone.");
    PyObject *names = monitoring ? PyObject_GetAttrString(monitoring, "events") : NULL;
    for (size_t i = 0; !PyErr_Occurred() && i < LOOM_COUNT(events); i++) {
        PyObject *bit = PyObject_GetAttrString(names, events[i].name);
        event_bits[i] = bit ? PyLong_AsLong(bit) : 0;
        Py_XDECREF(bit);
    }
    Py_XDECREF(names);
    disable = PyErr_Occurred() ? NULL : PyObject_GetAttrString(monitoring, "DISABLE");
    return disable ? 0 : -1;
}

static int take_tool(void)
{
    if ((!disable && look_up_names() < 0) || take_id() < 0)
        return -1;
    if (set_callbacks(true) == 0)
        return 0;
    release_tool();
    return -1;
}

/* A pause keeps the epoch, and with it the tool. */
int loom_hooks_set(unsigned wishes)
{
    unsigned epoch = atomic_load(&loom_tag_epoch);
    if (tool < 0 && wishes && take_tool() < 0)
        return -1;
    if (tool >= 0 && !wishes && epoch != current_epoch)
        release_tool();
    if (tool < 0)
        return 0;
    /* What was disabled under other filters, or by the id's last owner, may be wanted now. */
    if (epoch != current_epoch && restart_events() < 0)
        return -1;
    current_epoch = epoch;
    return wishes && calibrate(wishes) < 0 ? -1 : set_events(wishes);
}

void loom_hooks_forget(void)
{
    monitoring = disable = NULL;
    tool = -1;
    current_wishes = current_epoch = 0;
}

#endif
