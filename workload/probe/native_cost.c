#include "workload/probe/native_cost.h"

#include "workload/probe/costs.h"
#include "workload/probe/rehearsal.h"

/* What instrumented code calls when nobody records it. */
static void do_nothing(void *function, void *caller)
{
    (void)function;
    (void)caller;
}

/* As the compiler would instrument it. */
__attribute__((noinline)) static void leaf(const volatile struct loom_native_hooks *hooks)
{
    hooks->enter((void *)leaf, __builtin_return_address(0));
    hooks->exit((void *)leaf, __builtin_return_address(0));
    __asm__ volatile(""); /* no tail call */
}

static bool exercise(void *hooks, bool is_hooked)
{
    static const struct loom_native_hooks idle = {do_nothing, do_nothing};
    for (int i = 0; i < LOOM_REHEARSED_CALLS; i++)
        leaf(is_hooked ? hooks : &idle);
    return true;
}

void loom_calibrate_native(const struct loom_native_hooks *hooks)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_begun))
        return;
    struct loom_rehearsal *rehearsal = loom_rehearsal_begin(0);
    if (!rehearsal) {
        atomic_flag_clear(&has_begun);
        return;
    }
    struct loom_timing marked = {0};
    struct loom_timing skipped = {0};
    hooks->give_tag((void *)leaf, loom_rehearsal_tag(rehearsal));
    loom_rehearsal_time(rehearsal, exercise, (void *)hooks, &marked);
    hooks->give_tag((void *)leaf, 0);
    loom_rehearsal_time(rehearsal, exercise, (void *)hooks, &skipped);
    loom_rehearsal_end(rehearsal);

    struct loom_cost cost = loom_split_cost(marked.added, marked.inside);
    cost.skipped = skipped.added;
    loom_costs_set(LOOM_CALL_NATIVE, cost);
}
