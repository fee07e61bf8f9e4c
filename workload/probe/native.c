/* What code that was built with -finstrument-functions calls. */
#include "workload/probe/aside.h"
#include "workload/probe/costs.h"
#include "workload/probe/native_cost.h"
#include "workload/probe/symbols.h"
#include "workload/probe/thread.h"

struct question {
    struct loom_marker *marker;
    void *function;
    loom_tag tag;
};

static void give_tag(void *function, loom_tag tag)
{
    struct loom_marker *marker = loom_this_thread.marker;
    if (!loom_marker_hold(marker))
        return;
    unsigned epoch = atomic_load(&loom_tag_epoch);
    if (marker->native_epoch != epoch)
        loom_map_free(&marker->native_tags);
    marker->native_epoch = epoch;
    loom_map_set(&marker->native_tags, (uintptr_t)function, tag);
    loom_marker_release(marker);
}

static void enter(void *function, void *caller);
static void leave(void *function, void *caller);

static void find_tag(void *argument)
{
    struct question *question = argument;
    struct loom_symbol symbol;
    loom_calibrate_native(&(struct loom_native_hooks){enter, leave, give_tag});
    /* The program's own malloc() may be instrumented, and so may a signal handler. */
    loom_this_thread = (struct loom_thread_state){.is_in_registry = true};
    loom_symbol_find(question->function, &symbol);
    loom_this_thread = (struct loom_thread_state){question->marker};
    question->tag = loom_calls_tag(&(struct loom_label){
        .text = symbol.name,
        .file = symbol.file,
        .kind = LOOM_LABEL_NATIVE,
        .call_type = LOOM_CALL_NATIVE,
    });
    give_tag(question->function, question->tag);
}

/* A signal handler must not add to the map while it is being searched. */
static inline size_t known_tag(struct loom_marker *marker, void *function)
{
    if (!loom_marker_hold(marker))
        return 0;
    size_t tag = marker->native_epoch == atomic_load_explicit(&loom_tag_epoch, memory_order_relaxed)
                     ? loom_map_get(&marker->native_tags, (uintptr_t)function)
                     : LOOM_ABSENT;
    loom_marker_release(marker);
    return tag;
}

static inline struct loom_marker *idle_marker(void)
{
    struct loom_marker *marker = loom_probe_is_active() ? loom_marker() : NULL;
    return marker && !atomic_load_explicit(&marker->is_busy, memory_order_relaxed) ? marker : NULL;
}

static void enter(void *function, void *caller)
{
    (void)caller;
    struct loom_marker *marker = idle_marker();
    if (!marker || !atomic_load_explicit(&loom_tracing_probes, memory_order_relaxed))
        return;
    size_t tag = known_tag(marker, function);
    if (tag == LOOM_ABSENT) {
        struct question question = {marker, function};
        struct loom_effort effort = loom_effort_begin();
        loom_aside(find_tag, &question);
        loom_effort_end(effort);
        tag = question.tag;
    }
    if (tag)
        loom_calls_enter_native(marker, function, (loom_tag)tag);
    else
        loom_costs_skip(LOOM_CALL_NATIVE);
}

static void leave(void *function, void *caller)
{
    (void)caller;
    struct loom_marker *marker = idle_marker();
    if (marker && marker->depth &&
        (marker->calls[marker->depth - 1].key == function || known_tag(marker, function)))
        loom_calls_leave_native(marker, function);
}

LOOM_EXPORT void __cyg_profile_func_enter(void *function, void *caller)
    __attribute__((alias("enter")));
LOOM_EXPORT void __cyg_profile_func_exit(void *function, void *caller)
    __attribute__((alias("leave")));

/* The C library has empty functions of the names above, and comes before a library that Python has
 * loaded. So `perfloom config --libs` has the linker call these instead. */
LOOM_EXPORT void __wrap___cyg_profile_func_enter(void *function, void *caller)
    __attribute__((alias("enter")));
LOOM_EXPORT void __wrap___cyg_profile_func_exit(void *function, void *caller)
    __attribute__((alias("leave")));
