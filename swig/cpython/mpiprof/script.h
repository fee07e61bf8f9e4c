/* The parts of `python -m mpiprof`. Each needs the GIL. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_SCRIPT_H
#define LOOM_SWIG_CPYTHON_MPIPROF_SCRIPT_H

#include <Python.h>
#include <stdbool.h>

struct loom_script {
    PyObject *profiler;
    char *path;
    char *draft;
    char *earlier;
    char *signature;
    bool has_peers;
};

/* Stops the profiler and writes its file, or says on standard error why not. It runs no bytecode
 * and keeps the GIL, so the script's threads stand still meanwhile. */
void loom_script_write(const struct loom_script *script);

/* From now on mpi4py's Comm.Abort calls `hook` first, if mpi4py is imported later. It may raise. */
int loom_before_abort(void (*hook)(void));

/* From now on SIGINT, SIGTERM, os._exit and Abort write the profile. `watched` is borrowed for
 * good. It may raise.
 */
int loom_script_watch(const struct loom_script *watched);

/* Writes the profile, and gives the signals back. Only the process that watches may call it. */
void loom_script_finish(void);

#endif
