/* Marks as the hooks of Python and the interposer make them. Their headers need C's atomics. */
#ifndef LOOM_TESTS_UNIT_MARKING_H
#define LOOM_TESTS_UNIT_MARKING_H

#include <stdbool.h>

/* One call of a Python function of that name, with a parameter. */
void mark_python_call(const char *name);

/* One call of `native_function`, as if it had been built with -finstrument-functions. */
void mark_native_call(void);

/* One MPI_Send, with its message. */
void mark_mpi_call(void);

void pause_calls(bool is_paused);

#endif
