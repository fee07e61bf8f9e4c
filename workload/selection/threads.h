/* Opens counters on a process that is running, without stopping it. */
#ifndef LOOM_SELECTION_THREADS_H
#define LOOM_SELECTION_THREADS_H

#include "workload/counters/counters.h"
#include "workload/selection/selection.h"

/* Opens the events on each thread of `pid`, and lists those in `subject`. */
int loom_attach(int pid, struct loom_subject *subject, struct loom_selection *selection,
                struct loom_counters *counters, struct loom_error *error);

/* Whether the process has a thread that is not among `known`, a rising list of int. */
bool loom_has_new_threads(int pid, const struct loom_list *known);

#endif
