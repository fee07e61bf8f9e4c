#include "workload/analysis/marks/clipper.h"

#include <stdlib.h>

bool loom_clipper_begin(struct loom_clipper *clipper, size_t width)
{
    if (!clipper->selected && (clipper->selected = calloc(2 * width, sizeof *clipper->selected)))
        clipper->reading = clipper->selected + width;
    return clipper->selected;
}

static void move(struct loom_clipper *clipper, uint64_t time_ns, uint64_t overhead_ns)
{
    uint64_t gain_ns = time_ns - clipper->time_ns;
    uint64_t paid_ns = overhead_ns - clipper->overhead_ns;
    if (clipper->is_inside) {
        clipper->selected_ns += gain_ns - paid_ns;
        clipper->selected_overhead_ns += paid_ns;
        clipper->was_inside |= gain_ns > 0;
    } else {
        clipper->was_outside |= gain_ns > 0;
    }
    clipper->selected[0] = clipper->time_ns = time_ns;
    clipper->overhead_ns = overhead_ns;
}

bool loom_clipper_advance(struct loom_clipper *clipper, uint64_t time_ns, uint64_t overhead_ns)
{
    if (!clipper->has_time) {
        clipper->has_time = true;
        clipper->time_ns = time_ns;
        clipper->overhead_ns = overhead_ns;
        clipper->next = loom_intervals_find(clipper->intervals, time_ns);
    }
    /* Only damage makes the time go back. */
    uint64_t from_ns = clipper->time_ns;
    time_ns = time_ns > from_ns ? time_ns : from_ns;
    if (clipper->next < clipper->intervals->count) {
        struct loom_interval next =
            loom_interval_within(*LOOM_AT(struct loom_interval, *clipper->intervals, clipper->next),
                                 from_ns, UINT64_MAX);
        uint64_t bound_ns = clipper->is_inside ? next.end_ns : next.begin_ns;
        if (bound_ns <= time_ns) {
            unsigned __int128 owed_ns = overhead_ns - clipper->overhead_ns;
            if (time_ns > from_ns)
                owed_ns = owed_ns * (bound_ns - from_ns) / (time_ns - from_ns);
            move(clipper, bound_ns, clipper->overhead_ns + (uint64_t)owed_ns);
            clipper->next += clipper->is_inside;
            clipper->is_inside = !clipper->is_inside;
            return true;
        }
    }
    move(clipper, time_ns, overhead_ns);
    return false;
}

uint64_t loom_clipper_take_reading(struct loom_clipper *clipper, const uint64_t *now, size_t width)
{
    bool counts = !clipper->was_outside && (clipper->was_inside || clipper->is_inside);
    for (size_t i = 1; i < width; i++) {
        if (counts)
            clipper->selected[i] += now[i] - clipper->reading[i];
        clipper->reading[i] = now[i];
    }
    uint64_t unread_ns = counts ? 0 : clipper->selected_ns - clipper->read_at_ns;
    clipper->read_at_ns = clipper->selected_ns;
    clipper->was_inside = clipper->was_outside = false;
    return unread_ns;
}

void loom_clipper_rest(struct loom_clipper *clipper)
{
    free(clipper->selected);
    *clipper = (struct loom_clipper){clipper->intervals, .selected_ns = clipper->selected_ns,
                                     .selected_overhead_ns = clipper->selected_overhead_ns,
                                     .read_at_ns = clipper->selected_ns};
}
