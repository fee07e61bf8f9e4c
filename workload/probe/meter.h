/* Free-running counters inside the measured process, whose readings never go back. */
#ifndef LOOM_PROBE_METER_H
#define LOOM_PROBE_METER_H

#include "workload/base/clock.h"
#include "workload/counters/counters.h"

/* A thread's own counters are checked after a pause this long, which keeps that cost below 1%. */
#define LOOM_LONGEST_TRUST (20 * LOOM_MICROSECOND)

/* One thread uses it at a time. Closed when zeroed. */
struct loom_meter {
    struct loom_counters counters;
    struct loom_list ids; /* uint64_t: the kernel's, for each descriptor of `counters` in turn */
    const struct loom_counters *model;
    size_t width;
    uint64_t *reading;
    uint64_t *scratch;
    uint64_t *base; /* what `reading` was when the counters were opened again; NULL before that */
    uint64_t time;  /* of the reading */
    uint64_t retry_at;
    bool is_enabled;
    bool is_broken; /* until it is mended, all time counts as time in which the counters had no turn
                     */
};

/* Keeps the open `counters` out of the program's way. */
int loom_meter_hide(struct loom_meter *meter, struct loom_error *error);

/* Gets ready to read `counters`, which follow `model`. If it has none, it starts broken. False if
 * out of memory. */
bool loom_meter_start(struct loom_meter *meter, const struct loom_counters *model);

/* Closes the descriptors, and keeps the plan. */
void loom_meter_drop_counters(struct loom_meter *meter);

/* Until this, the counters stand at 0 and leave the PMU to the sampler's. */
void loom_meter_enable(struct loom_meter *meter);

/* The parts of loom_meter_read(). */
int loom_meter_fetch_with_care(struct loom_meter *meter, bool is_own);
void loom_meter_take(struct loom_meter *meter, bool is_own, uint64_t now);
bool loom_meter_mend(struct loom_meter *meter, bool is_own);

/* Updates `reading` and `time`. Returns -errno if that broke it, and otherwise 0. Counters that the
 * program has closed, or had no descriptors for, are opened again. */
static inline int loom_meter_read(struct loom_meter *meter, bool is_own)
{
    uint64_t now = loom_now();
    int status = 0;
    if (!meter->is_broken)
        status = is_own && now - meter->time <= LOOM_LONGEST_TRUST
                     ? loom_counters_fetch(&meter->counters, true)
                     : loom_meter_fetch_with_care(meter, is_own);
    meter->is_broken |= status < 0;
    loom_meter_take(meter, is_own, now);
    return meter->is_broken && loom_meter_mend(meter, is_own) && status == -EBADF ? 0 : status;
}

void loom_meter_close(struct loom_meter *meter);

#endif
