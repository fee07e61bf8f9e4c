/* The sampling events. One that is inherited can write to a ring only if it is bound to a CPU, so
 * there is one for each thread on each CPU. */
#ifndef LOOM_STACKS_SAMPLING_EVENTS_H
#define LOOM_STACKS_SAMPLING_EVENTS_H

#include "workload/sampler/unwinder.h"
#include "workload/stacks/mmap_wakeup.h"

struct loom_sampling_events {
    struct loom_stack_order *order;
    struct loom_machine machine;
    struct loom_event event;
    bool is_clock;
    int cgroup;
    struct loom_list rings;
    struct loom_list threads;
    struct loom_list opened;
    struct loom_mmap_wakeup wakeup;
    bool tells_losses;
    struct loom_list notes;
};

/* Completes the settings of `order`, which it borrows. Nothing is ever closed: the process ends. */
int loom_sampling_events_open(struct loom_sampling_events *events, struct loom_stack_order *order,
                              struct loom_error *error);

void loom_sampling_events_start(const struct loom_sampling_events *events);
void loom_sampling_events_stop(const struct loom_sampling_events *events);

/* Completes `tally` with what the events themselves have counted. */
void loom_sampling_events_read(const struct loom_sampling_events *events,
                               struct loom_stack_tally *tally);

#endif
