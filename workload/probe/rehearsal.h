/* Measures what the tracer costs, with calls that take the real way but end in no recording. */
#ifndef LOOM_PROBE_REHEARSAL_H
#define LOOM_PROBE_REHEARSAL_H

#include "workload/probe/calls.h"

/* That an exercise makes each time. */
#define LOOM_REHEARSED_CALLS 96

struct loom_rehearsal;

/* Until the end, the thread takes no signals, and its marks go nowhere. `stack` is as for
 * loom_calls_enter(). NULL if no calls are traced, or there is no memory. */
LOOM_EXPORT struct loom_rehearsal *loom_rehearsal_begin(uint64_t stack);
LOOM_EXPORT void loom_rehearsal_end(struct loom_rehearsal *rehearsal);

/* For a function whose calls are to be marked. It has no name. */
LOOM_EXPORT loom_tag loom_rehearsal_tag(const struct loom_rehearsal *rehearsal);

/* Makes the calls, with or without the hooks. False if it failed. */
typedef bool loom_exercise(void *context, bool is_hooked);

/* For one call, in paces. */
struct loom_timing {
    float plain;  /* without the hooks */
    float added;  /* by them */
    float inside; /* the part of that between the call's marks */
};

/* False if the exercise failed. */
LOOM_EXPORT bool loom_rehearsal_time(struct loom_rehearsal *rehearsal, loom_exercise *exercise,
                                     void *context, struct loom_timing *timing);

#endif
