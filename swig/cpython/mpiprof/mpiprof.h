/* What the package mpiprof does for each MPI call, and when a profiled script starts and ends. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_MPIPROF_H
#define LOOM_SWIG_CPYTHON_MPIPROF_MPIPROF_H

#include <Python.h>

/* Returns a new ledger, which adds up calls by operation and by calling line. */
PyObject *loom_mpiprof_ledger(void);

/* Of a ledger: (inside, outside, idle, sites), in nanoseconds. `inside` is the time during
 * which any thread was in a call, and `idle` the time since then. Each site is
 * ((operation, file, line, function), count, total, longest, time since the calls before). */
PyObject *loom_mpiprof_read(PyObject *object);

/* Takes the time from `start`, on CLOCK_MONOTONIC, until now out of a ledger's `idle` time. */
PyObject *loom_mpiprof_skip(PyObject *object, unsigned long long start);

/* Returns a method that calls `function`, and enters that in `ledger` as `operation`. If the dict
 * `adopters` has the type of a result that nobody else holds, that is passed through its callable.
 *
 * With None for `ledger`, the argument after `self` is a sequence, and the ledger is the `_ledger`
 * of the first class among its items that has one. Without any, the call is only passed on. */
PyObject *loom_mpiprof_timed(PyObject *ledger, PyObject *operation, PyObject *function,
                             PyObject *adopters);

/* Sets an attribute of an extension type, which Python code can't. */
PyObject *loom_mpiprof_replace(PyObject *type, PyObject *name, PyObject *value);

/* Has `profiler`, of cProfile, record the coming run of `__main__` and nothing else. The profile is
 * written to `draft` and renamed to `path` when that ends, or on SIGINT or SIGTERM. `has_peers`
 * says that other ranks may get the same signal. `signature` goes after the profile, and the file
 * `earlier` is deleted once it is written. Call it once, while Python starts. */
PyObject *loom_mpiprof_await_script(PyObject *profiler, const char *path, const char *draft,
                                    const char *earlier, const char *signature, int has_peers);

#endif
