/* The program's MPI library, as the dynamic linker has it. */
#ifndef LOOM_PROBE_MPI_LIBRARY_H
#define LOOM_PROBE_MPI_LIBRARY_H

#include <stdatomic.h>

/* Ends the process if there is no such function. */
void *loom_mpi_find(void *_Atomic *found, const char *name);

/* The definition of `name` that follows ours. `found` starts as NULL, and remembers it. */
static inline void *loom_mpi_next(void *_Atomic *found, const char *name)
{
    void *function = atomic_load_explicit(found, memory_order_relaxed);
    return function ? function : loom_mpi_find(found, name);
}

/* Ends the process if it has an MPI other than the one that this was built for. Their handles
 * differ even in size, so not a single call could be passed on. */
void loom_mpi_require_own_library(void);

#endif
