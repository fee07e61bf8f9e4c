/* Writes a profile as the file that pstats reads. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_PSTATS_H
#define LOOM_SWIG_CPYTHON_MPIPROF_PSTATS_H

#include "swig/cpython/mpiprof/profile.h"

/* The file is written to `draft` and renamed to `path`, and then `earlier` is deleted. */
struct loom_pstats_file {
    const struct loom_call_profile *profile;
    const char *path;
    const char *draft;
    const char *earlier;
    const char *signature; /* goes after the profile, where pstats does not look */
};

/* Call it once, before the other. */
void loom_pstats_prepare(void);

/* Writes the profile so far, or says on standard error why not. Open calls count up to now.
 * It is async-signal-safe, but only one call may run at a time. */
void loom_pstats_write(const struct loom_pstats_file *file);

#endif
