/* Finds what is already running. */
#ifndef LOOM_SAMPLER_ATTACH_H
#define LOOM_SAMPLER_ATTACH_H

#include "workload/base/containers.h"
#include "workload/base/error.h"

/* Each returns a descriptor (a pidfd, or the cgroup's folder) or -errno. */
int loom_find_process(int pid, struct loom_error *error);
int loom_find_cgroup(const char *path, struct loom_error *error);

bool loom_name_threads(int pid, const struct loom_list *threads, struct loom_list *names);

#endif
