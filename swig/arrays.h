/* Grows Python's array.array quickly. */
#ifndef LOOM_SWIG_ARRAYS_H
#define LOOM_SWIG_ARRAYS_H

#include <Python.h>

/* As array.frombytes(). Returns 0, or -1 with an exception set. */
int loom_array_append(PyObject *array, const void *data, size_t size);

#endif
