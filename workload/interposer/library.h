/* The program's MPI library, as the dynamic linker has it. */
#ifndef LOOM_INTERPOSER_LIBRARY_H
#define LOOM_INTERPOSER_LIBRARY_H

/* The definition of `name` that follows ours. Ends the process if there is none. */
void *loom_mpi_find_next(const char *name);

/* Ends the process if it has an MPI other than the one that this was built for. Their handles
 * differ even in size, so not a single call could be passed on. */
void loom_mpi_require_own_library(void);

#endif
