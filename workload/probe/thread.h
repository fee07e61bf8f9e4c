/* What each thread that has made a mark keeps. Private to this folder. */
#ifndef LOOM_PROBE_THREAD_H
#define LOOM_PROBE_THREAD_H

#include "workload/base/map.h"
#include "workload/probe/calls.h"
#include "workload/probe/lane.h"
#include "workload/probe/names.h"

struct loom_call {
    const void *key;
    uint8_t lanes; /* in which it was recorded */
    bool is_python;
};

struct loom_marker {
    /* A lock that costs its own thread two plain stores: whoever else wants it pays for the fence.
     */
    atomic_bool is_busy;
    atomic_bool is_wanted;
    struct loom_lane *lanes[LOOM_MAX_PROBES];

    struct loom_call *calls;
    size_t depth;
    size_t room;
    uint64_t stack;
    unsigned epoch; /* of `calls` */
    bool has_switched;
    unsigned native_epoch;
    struct loom_map native_tags;
    struct loom_name_cache names;
    uint64_t effort_ns;     /* see costs.h */
    uint64_t mpi_return_ns; /* of the MPI call that is being left, or 0 */

    struct loom_marker *next;
    struct loom_marker **link; /* what points to this one */
};

struct loom_thread_state {
    struct loom_marker *marker; /* NULL also while the thread is in the registry's own code */
    bool is_in_registry;
};

#define LOOM_HIDDEN __attribute__((visibility("hidden")))

/* With another model, the loader may call malloc() when a thread first looks at the variable. */
#define LOOM_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

LOOM_HIDDEN extern LOOM_THREAD_LOCAL struct loom_thread_state loom_this_thread;
LOOM_HIDDEN extern struct loom_session *loom_sessions[LOOM_MAX_PROBES];

/* Changes with `loom_tag_epoch`, and at each pause. Never 0. */
LOOM_HIDDEN extern atomic_uint loom_stack_epoch;

/* A bit for each probe that wants calls, unless they are paused. */
LOOM_HIDDEN extern atomic_uint loom_tracing_probes;

/* The kernel has no membarrier(), so each thread pays for its own fence. */
LOOM_HIDDEN extern bool loom_needs_fence;

/* The index of the first probe in a mask that has one. */
static inline unsigned loom_lowest(unsigned bits)
{
    return (unsigned)__builtin_ctz(bits);
}

/* Looks for a recording first. NULL if nothing is measured, or if our own work has led here. */
struct loom_marker *loom_marker_make(void);

static inline struct loom_marker *loom_marker(void)
{
    struct loom_marker *marker = loom_this_thread.marker;
    return marker ? marker : loom_marker_make();
}

void loom_marker_wait(struct loom_marker *marker);

/* Its lanes, and the sessions that are running, stay as they are until the release. False if the
 * thread is in the middle of a mark already. */
static inline bool loom_marker_hold(struct loom_marker *marker)
{
    if (atomic_load_explicit(&marker->is_busy, memory_order_relaxed))
        return false;
    atomic_store_explicit(&marker->is_busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (loom_needs_fence || atomic_load_explicit(&marker->is_wanted, memory_order_acquire))
        loom_marker_wait(marker);
    return true;
}

static inline void loom_marker_release(struct loom_marker *marker)
{
    atomic_store_explicit(&marker->is_busy, false, memory_order_release);
}

/* The thread's lane in a running session, which it opens if need be, or NULL. */
struct loom_lane *loom_marker_lane(struct loom_marker *marker, unsigned index);

/* These two follow no switch of stacks. */
void loom_calls_enter_native(struct loom_marker *marker, const void *key, loom_tag tag);
void loom_calls_leave_native(struct loom_marker *marker, const void *key);

#endif
