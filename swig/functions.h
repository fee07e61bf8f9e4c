/* Finds the tag of a Python function: its id, and who wants it. That is worked out once for each
 * code object, and kept with it. Nothing here runs Python code, raises, or disturbs an exception.
 */
#ifndef LOOM_SWIG_FUNCTIONS_H
#define LOOM_SWIG_FUNCTIONS_H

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

/* `self` is the first argument or NULL. Only Python 3.10 needs it, to find a method's class. */
loom_tag loom_make_tag(PyCodeObject *code, PyObject *globals, PyObject *self);

loom_tag loom_tag_of_frame(PyFrameObject *frame, PyCodeObject *code);

/* Of a function or method written in C, whose key it gives too. For other callables, 0. */
loom_tag loom_tag_of_builtin(PyObject *callable, const void **key);

#endif
