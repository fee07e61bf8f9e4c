/* The methods that stand in front of mpi4py's own. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_TIMED_METHODS_H
#define LOOM_SWIG_CPYTHON_MPIPROF_TIMED_METHODS_H

#include <Python.h>

/* This is `timed` of _mpiprof.pyi. */
PyObject *loom_timed_method(PyObject *statistics, PyObject *operation, PyObject *function,
                            PyObject *adopters);

#endif
