/* The objects through which Python enters and leaves regions. */
#ifndef LOOM_SWIG_CPYTHON_REGIONS_REGION_H
#define LOOM_SWIG_CPYTHON_REGIONS_REGION_H

#include <Python.h>

/* Returns `profiler.region`. */
PyObject *loom_region_function(void);

/* Wraps a generator or an awaitable, so that each of its steps is in the region `name`. The first
 * step is a call, unless it `resumes` one. */
PyObject *loom_region_generator(PyObject *name, PyObject *inner, int resumes);

#ifndef SWIG

#include "workload/probe/probe.h"

/* `name` is a str, or NULL. It raises nothing, and leaves a pending exception as it is. */
void loom_python_mark_now(enum loom_mark mark, PyObject *name);

static inline void loom_python_mark(enum loom_mark mark, PyObject *name)
{
    if (loom_probe_is_active())
        loom_python_mark_now(mark, name);
}

#endif
#endif
