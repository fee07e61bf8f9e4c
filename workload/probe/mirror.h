/* Changes a thread's mirror of its stack, and makes the marks for that. The thread holds its
 * marker. */
#ifndef LOOM_PROBE_MIRROR_H
#define LOOM_PROBE_MIRROR_H

#include "workload/probe/costs.h"
#include "workload/probe/thread.h"

/* Otherwise Python has told us of it, even if it is written in C. */
static inline bool loom_is_native(const struct loom_call *call)
{
    return call->sp != UINTPTR_MAX;
}

/* The innermost call, if that is a native one. */
static inline const struct loom_call *loom_mirror_native(const struct loom_marker *marker)
{
    const struct loom_call *top = marker->depth ? &marker->calls[marker->depth - 1] : NULL;
    return top && loom_is_native(top) ? top : NULL;
}

/* False if out of memory. */
bool loom_mirror_grow(struct loom_marker *marker);

/* Adds the call that has been put just beyond the innermost. */
static inline void loom_mirror_add(struct loom_marker *marker, enum loom_mark kind)
{
    loom_tag tag = marker->calls[marker->depth].tag;
    unsigned lanes = tag & loom_tracing();
    marker->calls[marker->depth].lanes = (uint8_t)lanes;
    atomic_signal_fence(memory_order_release);
    marker->depth++;
    for (; lanes; lanes &= lanes - 1) {
        struct loom_lane *lane = marker->lanes[loom_lowest(lanes)];
        if (lane || (lane = loom_marker_lane(marker, loom_lowest(lanes))))
            loom_lane_call(lane, kind, tag >> 8);
    }
    unsigned active = atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
    if ((active & (active - 1)) && kind == LOOM_MARK_CALL)
        loom_costs_share(marker, tag & loom_tracing(), tag >> 8);
}

void loom_mirror_push(struct loom_marker *marker, const struct loom_call *call,
                      enum loom_mark kind);

static inline void loom_mirror_pop(struct loom_marker *marker)
{
    unsigned lanes = marker->calls[--marker->depth].lanes &
                     atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
    for (; lanes; lanes &= lanes - 1)
        if (marker->lanes[loom_lowest(lanes)])
            loom_lane_call(marker->lanes[loom_lowest(lanes)], LOOM_MARK_RETURN, LOOM_INNERMOST);
}

/* Pops all but the first `depth`. */
void loom_mirror_cut(struct loom_marker *marker, size_t depth);

#endif
