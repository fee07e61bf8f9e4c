/* MPI_Abort never returns, so mpi4py's method for it gets the profile written first. A script
 * imports mpi4py when it likes, and the loader of extension modules tells when. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_ABORT_H
#define LOOM_SWIG_CPYTHON_MPIPROF_ABORT_H

#include <Python.h>

/* From now on mpi4py's Comm.Abort calls `hook` first, if mpi4py is imported later. It may raise. */
int loom_before_abort(void (*hook)(void));

#endif
