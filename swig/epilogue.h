/* Ends a measurement after Python has gone, since only then does mpi4py call MPI_Finalize. */
#ifndef LOOM_SWIG_EPILOGUE_H
#define LOOM_SWIG_EPILOGUE_H

#include <Python.h>

#include "swig/gauge.h"

/* The epilogue comes after the last words of the modules that are imported from now on. False if
 * Python has no room for it. */
bool loom_epilogue_reserve(void);

/* It will stop the gauge, which it takes over, and run the command, a list of bytes, to its end.
 * If the gauge failed, the message is a further argument. Forks do neither. */
PyObject *loom_epilogue_set(struct loom_gauge *given_gauge, PyObject *command);

#endif
