/* A process that writes the profile where the script's own can't: after SIGKILL, a crash or an
 * exec. It is no child of the script, is in a session of its own, and keeps only standard error. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_WATCHER_H
#define LOOM_SWIG_CPYTHON_MPIPROF_WATCHER_H

#include "swig/cpython/mpiprof/pstats.h"

/* Call it in the main thread. Where no process can be started, the script runs without. */
void loom_watcher_start(const struct loom_pstats_file *file);

/* The last profile has been written. A signal's handler may call this. */
void loom_watcher_dismiss(void);

#endif
