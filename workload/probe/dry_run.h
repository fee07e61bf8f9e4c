/* Measures what the tracer costs, with calls that take the real way but end in no recording. */
#ifndef LOOM_PROBE_DRY_RUN_H
#define LOOM_PROBE_DRY_RUN_H

#include "workload/probe/calls.h"

/* That an exercise makes each time. */
#define LOOM_DRY_RUN_CALLS 96

struct loom_dry_run;

/* Until the end, the thread takes no signals, and its marks go nowhere. `stack` is as for
 * loom_calls_enter(). NULL if no calls are traced, or there is no memory. */
LOOM_EXPORT struct loom_dry_run *loom_dry_run_begin(uint64_t stack);
LOOM_EXPORT void loom_dry_run_end(struct loom_dry_run *dry_run);

/* For a function whose calls are to be marked. It has no name. */
LOOM_EXPORT loom_tag loom_dry_run_tag(const struct loom_dry_run *dry_run);

/* Makes the calls, with or without the hooks. False if it failed. */
typedef bool loom_exercise(void *context, bool is_hooked);

/* For one call, in paces. */
struct loom_timing {
    float plain;  /* without the hooks */
    float added;  /* by them */
    float inside; /* the part of that between the call's marks */
};

/* False if the exercise failed. */
LOOM_EXPORT bool loom_dry_run_time(struct loom_dry_run *dry_run, loom_exercise *exercise,
                                   void *context, struct loom_timing *timing);

#endif
