/* Between the C library's structs and Python's objects. A failure sets a Python exception. */
#ifndef LOOM_SWIG_CONVERT_H
#define LOOM_SWIG_CONVERT_H

#include <Python.h>

#include "workload/base/error.h"
#include "workload/base/schema.h"

/* Returns a dict with a key for each field. */
PyObject *loom_python_from_struct(const struct loom_schema *schema, const void *object);

/* Fills the zeroed `object` from a dict. A key that is absent or None leaves its field zero. */
int loom_python_to_struct(PyObject *dict, const struct loom_schema *schema, void *object);

/* Returns a command line with its credentials masked. */
PyObject *loom_python_masked(PyObject *words);

/* Raises the ProfilerError that `error` stands for. */
void loom_python_raise(const struct loom_error *error);

#endif
