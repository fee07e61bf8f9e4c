/* What each thread that has made a mark keeps. Private to this folder. */
#ifndef LOOM_PROBE_THREAD_H
#define LOOM_PROBE_THREAD_H

#include <stdlib.h>
#include <ucontext.h>

#include "workload/base/map.h"
#include "workload/probe/calls.h"
#include "workload/probe/lane.h"
#include "workload/probe/names.h"
#include "workload/probe/stack_bounds.h"

/* The stack pointer with which the present function was called. */
#define LOOM_CALLERS_SP() ((uintptr_t)__builtin_dwarf_cfa())

struct loom_call {
    const void *key;
    uintptr_t sp; /* when it called its entry hook; UINTPTR_MAX for Python's calls */

    /* These three and `is_direct` are only for a native one. */
    uintptr_t caller;       /* its frame's return address */
    uintptr_t site;         /* the hook's */
    const ucontext_t *link; /* the context that follows on its return, if any */

    loom_tag tag;
    uint8_t lanes; /* in which it was recorded */
    bool is_python;
    bool is_direct; /* `caller` lies just below the `sp` of the call before */
};

struct loom_marker {
    /* A lock that costs its own thread two plain stores: whoever else wants it pays for the fence.
     */
    atomic_bool is_busy;
    atomic_bool is_wanted;
    unsigned generation; /* in which it was made */
    uintptr_t busy_sp;   /* of the function that holds it */
    struct loom_lane *lanes[LOOM_MAX_PROBES];

    struct loom_call *calls;
    size_t depth;
    size_t room;
    uint64_t stack;
    unsigned epoch; /* of `calls` */
    bool has_switched;

    struct loom_map sites; /* these three are for sites.h */
    unsigned site_epoch;
    unsigned tag_epoch;
    struct loom_list deferred; /* these two are for interruptions.h */
    bool is_deferring;
    bool is_told_of_switches; /* as it was of the last one */
    struct loom_stack_bounds bounds;
    uintptr_t context_function; /* with which a new context is about to begin */
    const ucontext_t *context_link;
    struct loom_map guesses; /* for jumps.c */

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

static inline unsigned loom_tracing(void)
{
    return atomic_load_explicit(&loom_tracing_probes, memory_order_acquire);
}

/* The kernel has no membarrier(), so each thread pays for its own fence. */
LOOM_HIDDEN extern bool loom_needs_fence;

/* The index of the first probe in a mask that has one. */
static inline unsigned loom_lowest(unsigned bits)
{
    return (unsigned)__builtin_ctz(bits);
}

/* Differs between a process and its ancestors. The kernel sets it to 0 in a child, however that was
 * made. */
LOOM_HIDDEN extern atomic_uint *loom_generation;

/* Lets go of what the process and the calling thread still share with a parent. */
void loom_notice_fork(void);

/* NULL if the thread has none. */
static inline struct loom_marker *loom_own_marker(void)
{
    struct loom_marker *marker = loom_this_thread.marker;
    if (LOOM_MOSTLY(LOOM_RARELY(!marker) ||
                    marker->generation ==
                        atomic_load_explicit(loom_generation, memory_order_relaxed)))
        return marker;
    loom_notice_fork();
    return NULL;
}

/* Whether the caller is a signal handler that has interrupted us. */
static inline bool loom_is_interrupted(void)
{
    struct loom_marker *marker = loom_this_thread.marker;
    return loom_this_thread.is_in_registry || (marker && atomic_load(&marker->is_busy));
}

/* Looks for a recording first. NULL if nothing is measured, or if our own work has led here. */
struct loom_marker *loom_marker_make(void);

static inline struct loom_marker *loom_marker(void)
{
    struct loom_marker *marker = loom_own_marker();
    return marker ? marker : loom_marker_make();
}

void loom_marker_wait(struct loom_marker *marker);

/* Its lanes, and the sessions that are running, stay as they are until the release. False if the
 * thread is in the middle of a mark already. */
static inline bool loom_marker_hold(struct loom_marker *marker)
{
    if (LOOM_RARELY(atomic_load_explicit(&marker->is_busy, memory_order_relaxed)))
        return false;
    marker->busy_sp = LOOM_CALLERS_SP();
    atomic_signal_fence(memory_order_release);
    atomic_store_explicit(&marker->is_busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (LOOM_RARELY(loom_needs_fence ||
                    atomic_load_explicit(&marker->is_wanted, memory_order_acquire)))
        loom_marker_wait(marker);
    return true;
}

static inline void loom_marker_release(struct loom_marker *marker)
{
    atomic_store_explicit(&marker->is_busy, false, memory_order_release);
}

/* The thread's lane in a running session, which it opens if need be, or NULL. */
struct loom_lane *loom_marker_lane(struct loom_marker *marker, unsigned index);

/* Frees what it points to, apart from the lanes. */
static inline void loom_marker_clear(struct loom_marker *marker)
{
    loom_map_free(&marker->sites);
    loom_map_free(&marker->guesses);
    loom_list_free(&marker->deferred);
    free(marker->calls);
}

#endif
