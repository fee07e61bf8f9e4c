/* Changes a thread's shadow stack, and makes the marks for that. The thread holds its
 * marker. */
#ifndef LOOM_PROBE_SHADOW_STACK_H
#define LOOM_PROBE_SHADOW_STACK_H

#include "workload/probe/costs.h"
#include "workload/probe/thread.h"

/* Otherwise Python has told us of it, even if it is written in C. */
static inline bool loom_is_native(const struct loom_call *call)
{
    return call->sp != UINTPTR_MAX;
}

/* The innermost call, if that is a native one. */
static inline const struct loom_call *loom_shadow_stack_native(const struct loom_marker *marker)
{
    const struct loom_call *top = marker->depth ? &marker->calls[marker->depth - 1] : NULL;
    return top && loom_is_native(top) ? top : NULL;
}

/* False if out of memory. */
bool loom_shadow_stack_grow(struct loom_marker *marker);

/* If `lanes` has the only probe that runs, and loom_lane_put_call() is all that its lane needs. */
static inline struct loom_lane *loom_shadow_stack_sole_lane(struct loom_marker *marker,
                                                            unsigned lanes, uint32_t name)
{
    if (LOOM_RARELY(!lanes || lanes & (lanes - 1) ||
                    lanes != atomic_load_explicit(&loom_active_probes, memory_order_relaxed)))
        return NULL;
    struct loom_lane *lane = marker->lanes[loom_lowest(lanes)];
    return LOOM_MOSTLY(lane && loom_lane_takes_call(lane, name)) ? lane : NULL;
}

/* Otherwise. */
void loom_shadow_stack_mark_call(struct loom_marker *marker, unsigned lanes, enum loom_mark kind,
                                 uint32_t name);
void loom_shadow_stack_mark_return(struct loom_marker *marker, unsigned lanes);

/* Adds the call that has been put just beyond the innermost. */
static inline void loom_shadow_stack_add(struct loom_marker *marker, enum loom_mark kind)
{
    loom_tag tag = marker->calls[marker->depth].tag;
    unsigned lanes = tag & loom_tracing();
    marker->calls[marker->depth].lanes = (uint8_t)lanes;
    atomic_signal_fence(memory_order_release);
    marker->depth++;
    struct loom_lane *lane = loom_shadow_stack_sole_lane(marker, lanes, tag >> 8);
    if (LOOM_MOSTLY(lane))
        loom_lane_put_call(lane, loom_mark_head(kind, tag >> 8), loom_stopwatch_read(&lane->watch));
    else
        loom_shadow_stack_mark_call(marker, lanes, kind, tag >> 8);
}

void loom_shadow_stack_push(struct loom_marker *marker, const struct loom_call *call,
                            enum loom_mark kind);

static inline void loom_shadow_stack_pop(struct loom_marker *marker)
{
    unsigned lanes = marker->calls[--marker->depth].lanes &
                     atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
    struct loom_lane *lane = loom_shadow_stack_sole_lane(marker, lanes, LOOM_INNERMOST);
    if (LOOM_MOSTLY(lane))
        loom_lane_put_call(lane, loom_mark_head(LOOM_MARK_RETURN, LOOM_INNERMOST),
                           loom_stopwatch_read(&lane->watch));
    else
        loom_shadow_stack_mark_return(marker, lanes);
}

/* Pops all but the first `depth`. */
void loom_shadow_stack_cut(struct loom_marker *marker, size_t depth);

#endif
