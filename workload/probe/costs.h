/* What the tracer costs, and the notes that tell a reader so.
 *
 * A machine's speed changes within milliseconds, by half or more where it shares its cores. So a
 * cost is kept in paces: multiples of what a fixed piece of work takes at the moment. Each lane
 * times that work anew every few thousand marks. */
#ifndef LOOM_PROBE_COSTS_H
#define LOOM_PROBE_COSTS_H

#include "workload/probe/probe.h"

/* Of one call, in paces. The first three are as in a price. */
struct loom_cost {
    float callee;
    float caller;
    float unwinding;
    float skipped; /* all of it, if nobody wants the function */
};

/* `inside` is the time between the marks of a call that does nothing. */
static inline struct loom_cost loom_split_cost(float whole, float inside)
{
    float callee = inside < whole ? inside : whole;
    return (struct loom_cost){callee, whole - callee};
}

/* At once for the calling thread, and for the others at their next review. */
LOOM_EXPORT void loom_costs_set(enum loom_call_type type, struct loom_cost cost);

/* The hooks have seen a call of a function that nobody wants. */
LOOM_EXPORT void loom_costs_skip(enum loom_call_type type);

/* Slow work of the tracer's, during which the thread makes no mark. Efforts may nest. */
struct loom_effort {
    uint64_t start_ns;
    uint64_t earlier_ns; /* what the thread's efforts had come to by then */
};

LOOM_EXPORT struct loom_effort loom_effort_begin(void);
LOOM_EXPORT void loom_effort_end(struct loom_effort effort);

/* In nanoseconds. */
float loom_pace(void);

struct loom_lane;
struct loom_marker;

/* loom_aside(), as an effort of a thread that holds its marker. */
void loom_aside_at_cost(struct loom_marker *marker, void (*work)(void *argument), void *argument);

/* Times the pace, and notes the prices. The lane has room for that. */
void loom_costs_review(struct loom_lane *lane);

/* For the reading of a call's mark, which began at `start_ns`. */
void loom_costs_owe_reading(struct loom_lane *lane, uint32_t name, uint64_t start_ns);

/* Where several probes run, each pays for the others. `lanes` have recorded the call of `name`. */
void loom_costs_share(struct loom_marker *marker, unsigned lanes, uint32_t name);

#endif
