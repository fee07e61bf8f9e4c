#include "workload/probe/jumps.h"

#include "workload/probe/frames.h"
#include "workload/probe/handlers.h"
#include "workload/probe/symbols.h"

/* A coroutine's setjmp() is this close to its longjmp(). */
#define SLACK 512

static size_t depth_for_jump(const struct loom_parked *stack, const void *context)
{
    uintptr_t to = *(const uintptr_t *)context;
    size_t depth = stack->count;
    while (depth && stack->calls[depth - 1].sp < to)
        depth--;
    bool is_where_it_left = to - stack->sp + SLACK < (uintptr_t)2 * SLACK;
    return is_where_it_left || (depth && stack->calls[depth - 1].sp == to) ? depth : 0;
}

static void switch_to(struct loom_marker *marker, uintptr_t from, uintptr_t to, bool may_unwind)
{
    struct loom_parked next = {0};
    size_t depth = loom_unpark(to, depth_for_jump, &to, &next);
    if (!depth && may_unwind && loom_frames_reach(marker, from, to)) {
        loom_shadow_stack_cut(marker, loom_frames_above(marker, to));
    } else {
        loom_frames_switch(marker, from, &next, depth);
        marker->is_told_of_switches = true;
    }
}

void loom_follow_jump(struct loom_marker *marker, uintptr_t from, uintptr_t to)
{
    if (loom_is_on_signal_stack(&marker->bounds, from)) {
        loom_frames_leave_handlers(marker, to);
        if (loom_span_has(marker->bounds.for_signals, to))
            return;
        const struct loom_call *top = loom_shadow_stack_native(marker);
        from = top && top->sp < to ? top->sp : to;
    }
    size_t depth = loom_frames_above(marker, to);
    if (!depth || marker->calls[depth - 1].sp != to) {
        switch_to(marker, from, to, true);
        return;
    }
    /* No function that calls setjmp() is inlined, so those in its frame were left too. */
    while (depth > 1 && marker->calls[depth - 2].sp == to)
        depth--;
    loom_shadow_stack_cut(marker, depth);
}

#if defined(__x86_64__)
#define SP gregs[REG_RSP]
#define PC gregs[REG_RIP]
#else
#define SP sp
#define PC pc
#endif

uintptr_t loom_context_sp(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.SP;
}

void loom_follow_context(struct loom_marker *marker, uintptr_t from, const ucontext_t *to,
                         bool will_return)
{
    uintptr_t sp = loom_context_sp(to);
    /* One from makecontext() is about to call its function, at the top of its stack. */
    bool is_new = (uintptr_t)to->uc_stack.ss_sp + to->uc_stack.ss_size - sp < SLACK;
    if (will_return || is_new)
        switch_to(marker, from, sp, false);
    else
        loom_follow_jump(marker, from, sp);
    marker->context_function = is_new ? (uintptr_t)to->uc_mcontext.PC : 0;
    marker->context_link = is_new ? to->uc_link : NULL;
}

/* `guesses` has for a function the key of the last guess that it was left, and for the key of a
 * guess that was wrong a 0. */
static bool was_left(struct loom_marker *marker, const struct loom_call *call,
                     enum loom_verdict verdict, uintptr_t address)
{
    if (verdict != LOOM_LIKELY_CAUGHT_OUTSIDE)
        return verdict == LOOM_CAUGHT_OUTSIDE;
    uint64_t guess = loom_blend(call->site, address);
    return loom_map_get(&marker->guesses, guess) == LOOM_ABSENT &&
           loom_map_set(&marker->guesses, (uintptr_t)call->key, guess);
}

void loom_correct_catch(struct loom_marker *marker, const void *function)
{
    size_t guess = loom_map_get(&marker->guesses, (uintptr_t)function);
    if (guess != LOOM_ABSENT)
        loom_map_set(&marker->guesses, guess, 0);
}

/* gcc runs the exit hooks as it unwinds, and clang does not. */
static void leave_inlined(struct loom_marker *marker, const void *exception, uintptr_t address)
{
    struct loom_object object;
    const struct loom_call *top = loom_shadow_stack_native(marker);
    if (!top || !loom_object_find(address, &object) || !loom_is_by_clang(&object))
        return;
    uintptr_t start = loom_object_function_start(&object, address);
    for (uintptr_t sp = top->sp;
         start && top && top->sp == sp && loom_object_function_start(&object, top->site) == start &&
         was_left(marker, top, loom_judge_catch(exception, start, top->site), address);
         top = loom_shadow_stack_native(marker))
        loom_shadow_stack_pop(marker);
}

void loom_follow_catch(struct loom_marker *marker, const void *exception, uintptr_t sp,
                       uintptr_t address)
{
    loom_frames_leave_handlers(marker, sp);
    const struct loom_call *top = loom_shadow_stack_native(marker);
    if (top && top->sp < sp && (sp - top->sp < LOOM_NEAR || loom_frames_reach(marker, top->sp, sp)))
        loom_shadow_stack_cut(marker, loom_frames_above(marker, sp));
    leave_inlined(marker, exception, address);
}
