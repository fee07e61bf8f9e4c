/* Between the C library's structs and Python's objects. A failure sets a Python exception. */
#ifndef LOOM_SWIG_CONVERT_H
#define LOOM_SWIG_CONVERT_H

#include <Python.h>

#include "workload/base/containers.h"
#include "workload/base/error.h"
#include "workload/base/schema.h"

/* Returns a dict with a key for each field. */
PyObject *loom_python_from_struct(const struct loom_schema *schema, const void *object);

/* Returns a dict with a column for each field of the items: an array of numbers, or a list of
 * texts. A struct in them gives such a dict in turn. A list of structs, which must be equally long
 * in all items, gives one for each place. */
PyObject *loom_python_columns(const struct loom_schema *schema, const struct loom_list *items);

/* Returns an array.array of `count` zeros of 8 bytes, which the caller fills through `numbers`.
 * `type_code` is 'Q', 'q' or 'd'. */
PyObject *loom_python_array(char type_code, size_t count, uint64_t **numbers);

/* An array stays as it is while this thread holds the GIL, so its buffer need not be held. It gives
 * no bytes if it raises, or if an exception is pending. */
struct loom_bytes loom_python_borrow(PyObject *array);

/* Fills the zeroed `object` from a dict. A key that is absent or None leaves its field zero. */
int loom_python_to_struct(PyObject *dict, const struct loom_schema *schema, void *object);

/* Returns a command line with its credentials masked. */
PyObject *loom_python_masked(PyObject *words);

/* Raises the ProfilerError that `error` stands for. */
void loom_python_raise(const struct loom_error *error);

#endif
