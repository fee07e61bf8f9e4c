#include "workload/probe/native_cost.h"

#include "workload/probe/costs.h"
#include "workload/probe/dry_run.h"
#include "workload/probe/native.h"
#include "workload/probe/sites.h"

struct hooks {
    void (*enter)(void *function, void *caller);
    void (*exit)(void *function, void *caller);
};

/* What instrumented code calls when nobody records it. */
static void do_nothing(void *function, void *caller)
{
    (void)function;
    (void)caller;
}

/* As the compiler would instrument it. */
__attribute__((noinline)) static void leaf(const volatile struct hooks *hooks)
{
    hooks->enter((void *)leaf, __builtin_return_address(0));
    hooks->exit((void *)leaf, __builtin_return_address(0));
    __asm__ volatile(""); /* no tail call */
}

/* It is instrumented itself, as most callers are. */
static bool exercise(void *unused, bool is_hooked)
{
    static const struct hooks idle = {do_nothing, do_nothing};
    static const struct hooks real = {loom_native_enter, loom_native_leave};
    const volatile struct hooks *hooks = is_hooked ? &real : &idle;
    (void)unused;
    hooks->enter((void *)exercise, __builtin_return_address(0));
    for (int i = 0; i < LOOM_DRY_RUN_CALLS; i++)
        leaf(hooks);
    hooks->exit((void *)exercise, __builtin_return_address(0));
    return true;
}

static void time_leaf(struct loom_dry_run *dry_run, loom_tag tag, struct loom_timing *timing)
{
    struct loom_marker *marker = loom_own_marker();
    loom_map_free(&marker->sites);
    loom_site_presume(marker, (void *)exercise, 0);
    loom_site_presume(marker, (void *)leaf, tag);
    loom_dry_run_time(dry_run, exercise, NULL, timing);
}

void loom_calibrate_native(void)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_begun))
        return;
    struct loom_dry_run *dry_run = loom_dry_run_begin(0);
    if (!dry_run) {
        atomic_flag_clear(&has_begun);
        return;
    }
    struct loom_timing marked = {0};
    struct loom_timing skipped = {0};
    time_leaf(dry_run, loom_dry_run_tag(dry_run), &marked);
    time_leaf(dry_run, 0, &skipped);
    loom_dry_run_end(dry_run);

    struct loom_cost cost = loom_split_cost(marked.added, marked.inside);
    cost.skipped = skipped.added;
    loom_costs_set(LOOM_CALL_NATIVE, cost);
}
