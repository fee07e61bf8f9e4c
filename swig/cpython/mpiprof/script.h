/* Profiles exactly the frame of `__main__`. A frame evaluator waits for that frame, and is gone
 * before it runs. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_SCRIPT_H
#define LOOM_SWIG_CPYTHON_MPIPROF_SCRIPT_H

#include "swig/cpython/mpiprof/pstats.h"

/* This is `await_script` of _mpiprof.pyi. It copies the texts of `names`. */
PyObject *loom_script_await(struct loom_pstats_file names, bool is_among_ranks);

#endif
