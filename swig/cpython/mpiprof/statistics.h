/* The sums of one MPIProfiler, by operation and by calling line. The GIL guards them. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_STATISTICS_H
#define LOOM_SWIG_CPYTHON_MPIPROF_STATISTICS_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

struct loom_statistics;

struct loom_open_call {
    size_t site;
    uint64_t start;
};

extern PyTypeObject loom_statistics_type;

static inline bool loom_statistics_check(PyObject *object)
{
    return Py_IS_TYPE(object, &loom_statistics_type);
}

/* Starts a call from the current frame. It may raise, and then there is nothing to leave. */
int loom_statistics_enter(struct loom_statistics *statistics, PyObject *operation,
                          struct loom_open_call *call);

/* Leaves a pending exception as it is. */
void loom_statistics_leave(struct loom_statistics *statistics, const struct loom_open_call *call);

#endif
