/* A profile as bytes, so that a result with stacks can be pickled. */
#ifndef LOOM_SWIG_PROFILES_H
#define LOOM_SWIG_PROFILES_H

#include <Python.h>

#include "workload/analysis/stacks/profile.h"

PyObject *loom_profile_dump(const struct loom_profile *profile);

/* Gives `profile` such bytes, as the records of one folder, which the caller then ends. */
PyObject *loom_profile_restore(struct loom_profile *profile, PyObject *dump);

#endif
