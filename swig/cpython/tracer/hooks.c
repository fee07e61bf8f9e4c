#include "swig/cpython/tracer/hooks.h"

static void add(struct loom_list *live, struct loom_live_call call)
{
    struct loom_live_call *place = call.tag ? loom_list_add(live, sizeof call) : NULL;
    if (place)
        *place = call;
}

void loom_reconcile(PyThreadState *thread, bool is_new, const struct loom_live_call *extra)
{
    /* A new thread gets no shadow stack once the recording has ended, so each of its calls comes
     * here. */
    if (!loom_probe_is_active())
        return;
    struct loom_effort effort = loom_effort_begin();
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    /* Asking for a frame makes an object, and a collection would run the program's code. */
    int collects = PyGC_Disable();
    struct loom_list live = {0};
    if (extra)
        add(&live, *extra);
    for (PyFrameObject *frame = PyThreadState_GetFrame(thread); frame; is_new = false) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        if (!is_new)
            add(&live, (struct loom_live_call){loom_key_of_frame(frame, code),
                                               loom_tag_of_frame(frame, code)});
        Py_DECREF(code);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    struct loom_live_call *calls = live.items;
    for (size_t i = 0; i < live.count / 2; i++) {
        struct loom_live_call inner = calls[i];
        calls[i] = calls[live.count - 1 - i];
        calls[live.count - 1 - i] = inner;
    }
    loom_effort_end(effort);
    loom_calls_reconcile(calls, live.count, loom_stack_of(thread));
    loom_list_free(&live);
    if (collects)
        PyGC_Enable();
    PyErr_Restore(type, value, traceback);
}
