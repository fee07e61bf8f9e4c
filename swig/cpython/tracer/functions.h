/* Finds the tag of a Python function: its id, and who wants it. That is worked out once for each
 * code object, and kept with it. Nothing here runs Python code, raises, or disturbs an exception.
 */
#ifndef LOOM_SWIG_CPYTHON_TRACER_FUNCTIONS_H
#define LOOM_SWIG_CPYTHON_TRACER_FUNCTIONS_H

#include <Python.h>
#include <frameobject.h>

#include "workload/probe/calls.h"

#if PY_VERSION_HEX < 0x030c0000
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#endif

extern Py_ssize_t loom_code_slot;

/* Call it before the rest, once for the interpreter. It may raise. */
int loom_functions_prepare(void);

/* Nobody wants any function until the interpreter has got to its program. */
void loom_functions_await_main(void);
bool loom_functions_are_awaited(void);

/* Returns false if the tag has yet to be made. */
static inline bool loom_known_tag(PyCodeObject *code, loom_tag *tag)
{
    void *extra;
    PyUnstable_Code_GetExtra((PyObject *)code, loom_code_slot, &extra);
    *tag = (loom_tag)(uintptr_t)extra;
    return (uintptr_t)extra >> 32 == atomic_load_explicit(&loom_tag_epoch, memory_order_relaxed);
}

static inline enum loom_call_type loom_call_type_of(const PyCodeObject *code, bool is_callback)
{
    if (code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR))
        return LOOM_CALL_GENERATOR;
    return is_callback ? LOOM_CALL_CALLBACK : LOOM_CALL_PYTHON;
}

/* `self` is the first argument or NULL. Only Python 3.10 needs it, to find a method's class. The
 * function keeps the type of this first call. */
loom_tag loom_make_tag(PyCodeObject *code, PyObject *globals, PyObject *self, bool is_callback);

/* For the calibration's own functions, which the probes are not asked about. */
void loom_give_tag(PyObject *code, loom_tag tag);
void loom_give_builtin_tag(const PyMethodDef *method, loom_tag tag);

loom_tag loom_tag_of_call(PyFrameObject *frame, PyCodeObject *code, bool is_callback);

static inline loom_tag loom_tag_of_frame(PyFrameObject *frame, PyCodeObject *code)
{
    return loom_tag_of_call(frame, code, false);
}

/* Of a function or method written in C, whose key it gives too. For other callables, 0. */
loom_tag loom_tag_of_builtin(PyObject *callable, const void **key);

#endif
