/* Gets the profile written however the script ends. For SIGINT and SIGTERM that takes a handler in
 * C, in front of whatever Python has set: one in Python would never run in a rank that waits inside
 * MPI. It touches nothing of the interpreter, and makes only async-signal-safe calls. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_SIGNALS_H
#define LOOM_SWIG_CPYTHON_MPIPROF_SIGNALS_H

#include "swig/cpython/mpiprof/pstats.h"

/* From now on those signals, os._exit and Abort write the file, which is borrowed for good.
 * `has_peers` says that other ranks may get the same signal. It may raise. */
int loom_signals_take(const struct loom_pstats_file *file, bool has_peers);

/* Writes the file for the last time, and gives the signals back. No fork may call it. */
void loom_signals_finish(void);

#endif
