#include "workload/probe/interruptions.h"

#include <errno.h>

#include "workload/probe/aside.h"
#include "workload/probe/frames.h"
#include "workload/probe/sites.h"

struct event {
    const void *function;
    uintptr_t site;
    uint64_t time;
};

/* Only a handler that switches to another stack for good leaves this many. */
#define MOST_EVENTS (1 << 22)

/* The heap takes no lock. A second handler may interrupt this too, and is then left out whole. */
void loom_defer(struct loom_marker *marker, const void *function, uintptr_t site)
{
    /* Aside, only our own work can have led to the hook. */
    if (loom_is_aside() || marker->is_deferring || marker->deferred.count == MOST_EVENTS)
        return;
    int saved = errno;
    marker->is_deferring = true;
    atomic_signal_fence(memory_order_seq_cst);
    struct event *event = loom_list_add(&marker->deferred, sizeof *event);
    if (event)
        *event = (struct event){function, site, loom_now()};
    atomic_signal_fence(memory_order_seq_cst);
    marker->is_deferring = false;
    errno = saved;
}

static void mark_at(struct loom_marker *marker, enum loom_mark kind, loom_tag tag, uint64_t time)
{
    for (unsigned lanes = tag & loom_tracing(); lanes; lanes &= lanes - 1) {
        struct loom_lane *lane = loom_marker_lane(marker, loom_lowest(lanes));
        if (lane)
            loom_lane_call_at(lane, kind, kind == LOOM_MARK_CALL ? tag >> 8 : LOOM_INNERMOST, time);
    }
}

static void replay(void *argument)
{
    struct loom_marker *marker = argument;
    struct loom_list events = marker->deferred;
    struct loom_list open = {0}; /* struct loom_call */
    marker->deferred = (struct loom_list){0};
    LOOM_EACH(struct event, event, events) {
        struct loom_call *call = NULL;
        if (event->site && (call = loom_list_add(&open, sizeof *call))) {
            *call = (struct loom_call){event->function};
            call->tag = (loom_tag)loom_site_of(marker, event->function, event->site);
            mark_at(marker, LOOM_MARK_CALL, call->tag, event->time);
        }
        while (!event->site && open.count && (!call || call->key != event->function)) {
            call = LOOM_AT(struct loom_call, open, --open.count);
            mark_at(marker, LOOM_MARK_RETURN, call->tag, event->time);
        }
    }
    while (open.count--)
        mark_at(marker, LOOM_MARK_RETURN, LOOM_AT(struct loom_call, open, open.count)->tag,
                loom_now());
    loom_list_free(&open);
    loom_list_free(&events);
}

void loom_catch_up(struct loom_marker *marker)
{
    if (loom_has_deferred(marker))
        loom_aside(replay, marker);
}

static bool leaves_mark(struct loom_marker *marker, uintptr_t from, uintptr_t to)
{
    if (loom_is_on_signal_stack(&marker->bounds, from) &&
        loom_span_has(marker->bounds.for_signals, marker->busy_sp))
        return to >= marker->busy_sp || !loom_span_has(marker->bounds.for_signals, to);
    return !loom_span_has(marker->bounds.for_signals, to) &&
           loom_frames_reach(marker, marker->busy_sp, to);
}

/* The lane may have one call more or less than the shadow stack. So all are left, as a return too
 * many does no harm, and resumed. */
static void mend_lane(const struct loom_marker *marker, unsigned index)
{
    struct loom_lane *lane = marker->lanes[index];
    loom_lane_call(lane, LOOM_MARK_RETURN, LOOM_INNERMOST);
    for (size_t i = 0; i < marker->depth; i++)
        if (marker->calls[i].lanes & 1U << index)
            loom_lane_call(lane, LOOM_MARK_RETURN, LOOM_INNERMOST);
    for (size_t i = 0; i < marker->depth; i++)
        if (marker->calls[i].lanes & 1U << index)
            loom_lane_call(lane, LOOM_MARK_RESUMED_CALL, marker->calls[i].tag >> 8);
}

bool loom_take_over(struct loom_marker *marker, uintptr_t from, uintptr_t to)
{
    if (!leaves_mark(marker, from, to))
        return false;
    if (marker->is_deferring)
        marker->deferred = (struct loom_list){0};
    marker->is_deferring = false;
    loom_owner_lock_give_up();
    /* The mark may not have got as far as asking whether another thread wants the marker. */
    loom_marker_wait(marker);
    for (unsigned i = 0; i < LOOM_MAX_PROBES; i++)
        if (marker->lanes[i])
            loom_lane_drop_unfinished(marker->lanes[i]);
    replay(marker);
    for (unsigned bits = loom_tracing(); bits; bits &= bits - 1)
        if (marker->lanes[loom_lowest(bits)])
            mend_lane(marker, loom_lowest(bits));
    return true;
}
