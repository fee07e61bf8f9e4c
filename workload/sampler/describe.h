/* Says what a measurement counts, and what it can't. */
#ifndef LOOM_SAMPLER_DESCRIBE_H
#define LOOM_SAMPLER_DESCRIBE_H

#include "workload/sampler/target.h"

/* Appends the run record, which tells a reader how to make columns of the rows. */
void loom_describe_run(struct loom_bytes *out, const struct loom_request *request,
                       const struct loom_list *events, const struct loom_counters *counters,
                       const struct loom_stack_settings *stacks);

/* Appends a record for each thread, if they are wanted, from the last reading. */
void loom_describe_threads(struct loom_bytes *out, const struct loom_target *target,
                           const struct loom_counters *counters);

#endif
