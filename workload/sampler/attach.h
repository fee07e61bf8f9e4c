/* Finds what is already running, and opens counters on it without stopping it. */
#ifndef LOOM_SAMPLER_ATTACH_H
#define LOOM_SAMPLER_ATTACH_H

#include "workload/counters/counters.h"
#include "workload/sampler/selection.h"

/* Each returns a descriptor (a pidfd, or the cgroup's folder) or -errno. */
int loom_find_process(int pid, struct loom_error *error);
int loom_find_cgroup(const char *path, struct loom_error *error);

/* Opens the events on each thread of `pid`, and lists those in `subject`. */
int loom_attach(int pid, struct loom_subject *subject, struct loom_selection *selection,
                struct loom_counters *counters, struct loom_error *error);

bool loom_name_threads(int pid, const struct loom_list *threads, struct loom_list *names);

/* Appends the arguments that `pid` was started with. */
void loom_read_command(int pid, struct loom_list *argv);

#endif
