/* Gives Python the call trees of workload/export/call_trees.h. Texts come escaped. */
#ifndef LOOM_SWIG_TREES_H
#define LOOM_SWIG_TREES_H

#include <Python.h>

#include "workload/export/call_trees.h"

/* Takes those of the last process, as (host, labels, threads). The labels are (text, file, line,
 * kind), from the one at `first_label` on. A thread is (tid, nodes, counts), with the arrays as
 * bytes. */
PyObject *loom_trees_take(struct loom_exporter *exporter, size_t first_label);

PyObject *loom_trees_escape(const char *text);

/* Cube's word for the role of an MPI function. */
PyObject *loom_trees_mpi_role(const char *name);

#endif
