/* Passes Python's calls on to the profile, from where cProfile gets them: before 3.12 the calling
 * thread's profile function, and from then on sys.monitoring, for all threads. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_HOOKS_H
#define LOOM_SWIG_CPYTHON_MPIPROF_HOOKS_H

#include <Python.h>
#include <stdbool.h>

/* It may raise. */
int loom_profile_hooks_start(void);

/* Returns false if the script has taken their place meanwhile. It keeps a pending exception. */
bool loom_profile_hooks_stop(void);

#endif
