/* The events of a measurement, resolved: one for each column. */
#ifndef LOOM_SELECTION_SELECTION_H
#define LOOM_SELECTION_SELECTION_H

#include "workload/events/event.h"

/* Ready for loom_selection_make() when zeroed. */
struct loom_selection {
    struct loom_machine machine;
    struct loom_list events;
    struct loom_list cpu_names; /* what the sources of per-CPU events borrow */
};

/* `events` is a list of struct loom_wanted. With `per_cpu`, an event becomes one for each of its
 * CPUs. Free the selection whatever the result. */
int loom_selection_make(struct loom_selection *selection, const struct loom_list *events,
                        enum loom_scope scope, bool per_cpu, struct loom_error *error);

/* Fails if no event can be counted, or if `strict` and any can't. */
int loom_require_events(const struct loom_list *events, bool strict, struct loom_error *error);

void loom_selection_free(struct loom_selection *selection);

#endif
