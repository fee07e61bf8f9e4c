/* A signal handler may interrupt a mark. Its own calls then wait until that is done. */
#ifndef LOOM_PROBE_INTERRUPTIONS_H
#define LOOM_PROBE_INTERRUPTIONS_H

#include "workload/probe/thread.h"

/* For a hook that finds the marker held. `site` is 0 for an exit. */
void loom_defer(struct loom_marker *marker, const void *function, uintptr_t site);

/* Whether there are calls to catch up with. */
static inline bool loom_has_deferred(const struct loom_marker *marker)
{
    atomic_signal_fence(memory_order_seq_cst);
    return marker->deferred.count;
}

/* Records them, with the times that they had. The thread holds its marker. */
void loom_catch_up(struct loom_marker *marker);

/* For a handler that is about to jump from `from` to `to`, and finds the marker held. If the mark
 * will never be finished, this mends what it has left behind, and the marker passes to the caller.
 * The caller is aside. */
bool loom_take_over(struct loom_marker *marker, uintptr_t from, uintptr_t to);

#endif
