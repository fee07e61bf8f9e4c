/* Acts on the kernel's records: follows the processes, and unwinds their samples. */
#ifndef LOOM_STACKS_COLLECTOR_H
#define LOOM_STACKS_COLLECTOR_H

#include "workload/stacks/symbolizer.h"

struct loom_collector {
    struct loom_symbolizer *symbolizer;
    uint64_t period;
    uint64_t clock_offset; /* from the kernel's monotonic clock to ours */
    struct loom_sampled_tasks tasks;
    struct loom_stack_walk walk;
    struct loom_stack_tally tally; /* only what the kernel tells */
};

void loom_collector_init(struct loom_collector *collector, struct loom_symbolizer *symbolizer,
                         const struct loom_stack_settings *settings);

/* `context` is a collector. The records come in the order of their times. */
void loom_collector_take(void *context, const struct perf_event_header *record);

/* After the last record. */
void loom_collector_end(struct loom_collector *collector);

#endif
