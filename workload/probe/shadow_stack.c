#include "workload/probe/shadow_stack.h"

#include <stdlib.h>

#include "workload/probe/aside.h"

static void grow(void *argument)
{
    struct loom_marker *marker = argument;
    size_t room = 2 * marker->room + 64;
    struct loom_call *calls = reallocarray(marker->calls, room, sizeof *calls);
    if (calls) {
        marker->calls = calls;
        marker->room = room;
    }
}

bool loom_shadow_stack_grow(struct loom_marker *marker)
{
    loom_aside(grow, marker);
    return marker->depth < marker->room;
}

void loom_shadow_stack_mark_call(struct loom_marker *marker, unsigned lanes, enum loom_mark kind,
                                 uint32_t name)
{
    for (unsigned bits = lanes; bits; bits &= bits - 1) {
        struct loom_lane *lane = marker->lanes[loom_lowest(bits)];
        if (lane || (lane = loom_marker_lane(marker, loom_lowest(bits))))
            loom_lane_call(lane, kind, name);
    }
    unsigned active = atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
    if ((active & (active - 1)) && kind == LOOM_MARK_CALL)
        loom_costs_share(marker, lanes, name);
}

void loom_shadow_stack_mark_return(struct loom_marker *marker, unsigned lanes)
{
    for (; lanes; lanes &= lanes - 1)
        if (marker->lanes[loom_lowest(lanes)])
            loom_lane_call(marker->lanes[loom_lowest(lanes)], LOOM_MARK_RETURN, LOOM_INNERMOST);
}

void loom_shadow_stack_push(struct loom_marker *marker, const struct loom_call *call,
                            enum loom_mark kind)
{
    if (marker->depth == marker->room && !loom_shadow_stack_grow(marker))
        return;
    marker->calls[marker->depth] = *call;
    loom_shadow_stack_add(marker, kind);
}

void loom_shadow_stack_cut(struct loom_marker *marker, size_t depth)
{
    while (marker->depth > depth)
        loom_shadow_stack_pop(marker);
}
