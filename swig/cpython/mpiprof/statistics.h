/* The sums of one MPIProfiler. The GIL guards them. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_STATISTICS_H
#define LOOM_SWIG_CPYTHON_MPIPROF_STATISTICS_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

struct loom_ledger;

struct loom_ledger_entry {
    size_t site;
    uint64_t start;
};

bool loom_ledger_check(PyObject *object);

/* Starts a call from the current frame. It may raise, and then there is nothing to leave. */
int loom_ledger_enter(struct loom_ledger *ledger, PyObject *operation,
                      struct loom_ledger_entry *entry);

/* Leaves a pending exception as it is. */
void loom_ledger_leave(struct loom_ledger *ledger, const struct loom_ledger_entry *entry);

#endif
