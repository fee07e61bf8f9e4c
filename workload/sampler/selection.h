/* The events of a request, resolved: one for each column. */
#ifndef LOOM_SAMPLER_SELECTION_H
#define LOOM_SAMPLER_SELECTION_H

#include "workload/events/event.h"
#include "workload/sampler/request.h"

/* Ready for loom_selection_make() when zeroed. */
struct loom_selection {
    struct loom_machine machine;
    struct loom_list events;
    struct loom_list cpu_names; /* what the sources of per-CPU events borrow */
};

/* With `per_cpu`, an event becomes one for each of its CPUs. Free it in either case. */
int loom_selection_make(struct loom_selection *selection, const struct loom_request *request,
                        struct loom_error *error);

void loom_selection_free(struct loom_selection *selection);

#endif
