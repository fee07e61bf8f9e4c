/* A reading at every Nth occurrence of one event, the trigger, taken by the kernel at that moment.
 *
 * The kernel counts towards an overflow for each thread apart, and its sample holds that thread's
 * counts alone. So this is a second copy of the counters, on the target's first thread, and it
 * holds only until the target starts another thread or process. From then on, or whenever the
 * kernel can't keep the copy counting, the sampler polls the real counters for the next multiple of
 * N. */
#ifndef LOOM_SAMPLER_OVERFLOW_H
#define LOOM_SAMPLER_OVERFLOW_H

#include <poll.h>

#include "workload/base/ring.h"
#include "workload/counters/counters.h"
#include "workload/record/records.h"

#define LOOM_OVERFLOW_WATCHED 2

/* Closed when zeroed. */
struct loom_overflow {
    const struct loom_counters *counters;
    const struct loom_event *trigger;
    struct loom_group copy; /* the trigger leads, and the others follow in the order of the plan */
    struct loom_ring samples;
    struct loom_group fork_watch;
    struct loom_ring forks;
    uint64_t valid_until; /* the time of the first fork */
    uint64_t clock_offset;

    bool is_active;
    enum loom_polling polling; /* why it is not */
    uint64_t lost;
    bool was_full; /* the kernel reports a loss only with a later sample, and there may be none */
    uint64_t throttled;
};

/* `pid` has yet to exec. If it is 0, for another kind of target, or if the kernel refuses, it is
 * inactive from the start. */
void loom_overflow_open(struct loom_overflow *overflow, const struct loom_counters *counters,
                        const struct loom_event *trigger, uint64_t period, int pid);

/* Fills LOOM_OVERFLOW_WATCHED entries, which are ready when loom_overflow_next() is due. */
void loom_overflow_watch(const struct loom_overflow *overflow, struct pollfd *watched);

/* Gives the next sample, laid out as by loom_counters_read(). False when there is none now. */
bool loom_overflow_next(struct loom_overflow *overflow, uint64_t *reading, uint64_t *time);

/* The trigger's count in a reading. */
uint64_t loom_overflow_count(const struct loom_overflow *overflow, const uint64_t *reading);

/* Frees the copy. The figures stay. */
void loom_overflow_close(struct loom_overflow *overflow);

#endif
