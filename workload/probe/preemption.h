/* On a busy machine a thread waits for a CPU in proportion to how much it runs. So the tracer's
 * share of the running is also the tracer's share of that waiting. */
#ifndef LOOM_PROBE_PREEMPTION_H
#define LOOM_PROBE_PREEMPTION_H

#include <stdint.h>

/* Of one thread, since it was last settled. Ready for use when zeroed. */
struct loom_preemption {
    uint64_t priced_ps; /* the tracer's cost, as far as prices tell it */
    uint64_t timed_ns;  /* the rest, which has its waiting in it */
    uint64_t due_ns;    /* when to settle it, if anything is priced */

    uint64_t time_ns;
    uint64_t cpu_ns;
    long sleeps;
};

/* By that thread. Returns the nanoseconds of waiting that were the tracer's: none if the thread has
 * also slept, since the two can't be told apart. Leaves errno as it is. */
uint64_t loom_preemption_settle(struct loom_preemption *preemption, uint64_t last_mark_ns);

#endif
