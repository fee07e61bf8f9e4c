/* What code that was built with -finstrument-functions calls. Each hook has a quick way, for a call
 * or a return that plainly follows from the one before, and that one lane has room for. */
#include "workload/probe/native.h"

#include "workload/probe/frames.h"
#include "workload/probe/interruptions.h"
#include "workload/probe/sites.h"

static inline void release(struct loom_marker *marker)
{
    loom_marker_release(marker);
    if (loom_has_deferred(marker) && loom_marker_hold(marker)) {
        loom_catch_up(marker);
        loom_marker_release(marker);
    }
}

/* False if it has made no mark. A handler that has interrupted us before the look at the clock has
 * to come before this mark, and one after it may follow. */
static inline bool mark_quickly(struct loom_marker *marker, unsigned lanes, enum loom_mark kind,
                                uint32_t name)
{
    struct loom_lane *lane = loom_shadow_stack_sole_lane(marker, lanes, name);
    if (!lane)
        return false;
    uint64_t now = loom_stopwatch_read(&lane->watch);
    if (loom_has_deferred(marker))
        return false;
    loom_lane_put_call(lane, loom_mark_head(kind, name), now);
    return true;
}

__attribute__((noinline)) static void enter_slowly(struct loom_marker *marker, void *function,
                                                   uintptr_t caller, uintptr_t sp, uintptr_t site)
{
    size_t known = loom_site_of(marker, function, site);
    struct loom_call call = {function, sp, caller, site, .tag = (loom_tag)known};
    loom_catch_up(marker);
    loom_frames_enter(marker, &call, known & LOOM_SITE_IS_OWN_CODE);
    release(marker);
    if (!call.tag)
        loom_costs_skip(LOOM_CALL_NATIVE);
}

__attribute__((flatten)) void loom_native_enter(void *function, void *return_address)
{
    struct loom_marker *marker = loom_probe_is_active() ? loom_marker() : NULL;
    if (!marker || !loom_tracing())
        return;
    uintptr_t caller = (uintptr_t)return_address;
    uintptr_t sp = LOOM_CALLERS_SP();
    uintptr_t site = (uintptr_t)__builtin_return_address(0);
    if (!loom_marker_hold(marker)) {
        loom_defer(marker, function, site);
        return;
    }
    size_t known = loom_known_site(marker, function, site);
    if (known != LOOM_ABSENT && marker->depth && marker->depth < marker->room) {
        struct loom_call *call = &marker->calls[marker->depth];
        bool is_direct = loom_is_callee(call - 1, sp, caller);
        if (is_direct ||
            (call[-1].sp == sp && loom_is_inlined(marker, marker->depth, function, caller, site,
                                                  known & LOOM_SITE_IS_OWN_CODE))) {
            loom_tag tag = (loom_tag)known;
            unsigned lanes = tag & loom_tracing();
            *call = (struct loom_call){function,       sp,    caller,   site, NULL, tag,
                                       (uint8_t)lanes, false, is_direct};
            if (!tag || (lanes && mark_quickly(marker, lanes, LOOM_MARK_CALL, tag >> 8))) {
                marker->depth++;
                release(marker);
                if (!tag)
                    loom_costs_skip(LOOM_CALL_NATIVE);
                return;
            }
        }
    }
    enter_slowly(marker, function, caller, sp, site);
}

__attribute__((noinline)) static void leave_slowly(struct loom_marker *marker, void *function,
                                                   uintptr_t caller, uintptr_t sp, uintptr_t site)
{
    loom_catch_up(marker);
    loom_frames_leave(marker, &(struct loom_call){function, sp, caller, site});
    release(marker);
}

__attribute__((flatten)) void loom_native_leave(void *function, void *return_address)
{
    struct loom_marker *marker = loom_own_marker();
    /* A thread's first event may be the return of a coroutine that another thread has left. */
    if (!marker && (!loom_has_parked() || !(marker = loom_marker_make())))
        return;
    uintptr_t caller = (uintptr_t)return_address;
    uintptr_t sp = LOOM_CALLERS_SP();
    uintptr_t site = (uintptr_t)__builtin_return_address(0);
    if (!marker->depth && !loom_tracing())
        return;
    if (!loom_marker_hold(marker)) {
        loom_defer(marker, function, 0);
        return;
    }
    size_t depth = marker->depth;
    const struct loom_call *top = depth ? &marker->calls[depth - 1] : NULL;
    /* A compiler may jump to this hook when the frame is gone already. */
    if (top && top->key == function && !top->link &&
        (site == caller ? depth > 1 && top[-1].sp == sp : top->sp == sp)) {
        marker->depth--;
        if (!top->lanes || mark_quickly(marker, top->lanes, LOOM_MARK_RETURN, LOOM_INNERMOST)) {
            release(marker);
            return;
        }
        marker->depth++;
    }
    leave_slowly(marker, function, caller, sp, site);
}

typedef void hook(void *function, void *caller);

LOOM_EXPORT hook __cyg_profile_func_enter __attribute__((alias("loom_native_enter")));
LOOM_EXPORT hook __cyg_profile_func_exit __attribute__((alias("loom_native_leave")));

/* The loader calls this for each library that it binds to the hook. That tells us of a new one even
 * where the program's dlclose() does not come by us. */
__attribute__((used)) static hook *bind_library(void)
{
    atomic_fetch_add(&loom_library_epoch, 1);
    return loom_native_enter;
}

/* The C library has empty functions of the names above, and comes before a library that Python has
 * loaded. So `perfloom config --libs` has the linker call these instead. */
LOOM_EXPORT hook __wrap___cyg_profile_func_enter __attribute__((ifunc("bind_library")));
LOOM_EXPORT hook __wrap___cyg_profile_func_exit __attribute__((alias("loom_native_leave")));
