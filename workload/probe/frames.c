#include "workload/probe/frames.h"

#include <stdlib.h>

#include "workload/probe/jumps.h"
#include "workload/probe/objects.h"

/* How far a frame is searched for its return address, and how many callers are asked for it. */
#define SEARCHED_BYTES 512
#define ASKED_CALLERS 32

/* What a hook has seen. */
struct sighting {
    struct loom_marker *marker;
    const struct loom_call *call;
    bool is_own_code;
};

size_t loom_frames_base(const struct loom_marker *marker)
{
    size_t depth = marker->depth;
    while (depth && loom_is_native(&marker->calls[depth - 1]))
        depth--;
    return depth;
}

size_t loom_frames_above(const struct loom_marker *marker, uintptr_t sp)
{
    size_t depth = marker->depth;
    while (depth && marker->calls[depth - 1].sp < sp)
        depth--;
    return depth;
}

bool loom_frames_reach(struct loom_marker *marker, uintptr_t from, uintptr_t to)
{
    if (to < from)
        return false;
    bool is_own = loom_is_on_own_stack(&marker->bounds, from);
    if (is_own != loom_is_on_own_stack(&marker->bounds, to))
        return false;
    size_t above = loom_frames_above(marker, to);
    return is_own || (above && loom_is_native(&marker->calls[above - 1]));
}

void loom_frames_leave_handlers(struct loom_marker *marker, uintptr_t sp)
{
    struct loom_span stack = marker->bounds.for_signals;
    uintptr_t limit = loom_span_has(stack, sp) ? sp : UINTPTR_MAX;
    for (const struct loom_call *top; (top = loom_shadow_stack_native(marker)) &&
                                      loom_span_has(stack, top->sp) && top->sp < limit;)
        loom_shadow_stack_pop(marker);
}

void loom_frames_switch(struct loom_marker *marker, uintptr_t sp, const struct loom_parked *next,
                        size_t depth)
{
    size_t base = loom_frames_base(marker);
    if (marker->depth > base)
        loom_park(sp, marker->calls + base, marker->depth - base);
    loom_shadow_stack_cut(marker, base);
    for (size_t i = 0; i < depth; i++)
        loom_shadow_stack_push(marker, &next->calls[i], LOOM_MARK_RESUMED_CALL);
    free(next->calls);
    marker->is_told_of_switches = false;
}

/* Nobody has told us where the old stack was left. */
static void notice_switch(struct loom_marker *marker, const struct loom_parked *next, size_t depth)
{
    const struct loom_call *top = loom_shadow_stack_native(marker);
    loom_frames_switch(marker, top ? top->sp : 0, next, depth);
}

/* Whether `call` comes from the code of `parent`, or is inlined in it. */
static bool is_from_code_of(const struct loom_call *parent, const struct loom_call *call)
{
    if (parent->sp == call->sp)
        return parent->caller == call->caller && loom_is_one_function(parent->site, call->site);
    return parent->sp > call->sp && loom_is_one_function(parent->site, call->caller);
}

static size_t depth_for_entry(const struct loom_parked *stack, const void *context)
{
    const struct loom_call *call = context;
    size_t depth = stack->count;
    while (depth &&
           (stack->calls[depth - 1].sp < call->sp ||
            (stack->calls[depth - 1].sp == call->sp && stack->calls[depth - 1].site == call->site)))
        depth--;
    const struct loom_call *parent = depth ? &stack->calls[depth - 1] : NULL;
    return parent && parent->sp - call->sp < LOOM_NEAR && is_from_code_of(parent, call) ? depth : 0;
}

/* A callee's frame ends with its return address, below its caller's. So if that is not there, the
 * frame covers the place of `top`, which is gone. A large frame gets the benefit of the doubt. */
static bool fits_below(const struct loom_call *top, const struct loom_call *call)
{
    if (top->sp <= call->sp)
        return false;
    if (!LOOM_SEES_RETURN_ADDRESSES || top->sp - call->sp > SEARCHED_BYTES)
        return true;
    for (uintptr_t at = call->sp; at < top->sp; at += sizeof at)
        if (loom_stack_word(at) == call->caller)
            return true;
    return false;
}

/* The depth of an outer call that has made `call` since it made the next one in the shadow stack,
 * whose return address has been overwritten. Otherwise the shadow stack's own depth. */
static size_t depth_of_overwriter(const struct loom_marker *marker, const struct loom_call *call)
{
    for (size_t i = marker->depth; LOOM_SEES_RETURN_ADDRESSES && i-- > 1;) {
        const struct loom_call *callee = &marker->calls[i];
        if (!loom_is_native(callee) || marker->depth - i > ASKED_CALLERS)
            break;
        if (callee->is_direct && callee->caller != call->caller &&
            loom_stack_word(callee[-1].sp - sizeof call->caller) == call->caller)
            return i;
    }
    return marker->depth;
}

static bool is_on_stack_of(struct loom_marker *marker, const struct loom_call *top,
                           const struct loom_call *call)
{
    if (call->sp >= top->sp)
        return loom_frames_reach(marker, top->sp, call->sp);
    if (top->sp - call->sp < LOOM_NEAR || is_from_code_of(top, call))
        return true;
    bool is_own = loom_is_on_own_stack(&marker->bounds, top->sp);
    return is_own == loom_is_on_own_stack(&marker->bounds, call->sp) &&
           (is_own || marker->is_told_of_switches);
}

/* If no caller is found for it, the calls may yet go on: a coroutine's stack may be a local array.
 */
static void unwind_for(struct loom_marker *marker, const struct loom_call *call, bool is_own_code)
{
    size_t depth = depth_of_overwriter(marker, call);
    while (depth && loom_is_native(&marker->calls[depth - 1]) &&
           !fits_below(&marker->calls[depth - 1], call) &&
           !(marker->calls[depth - 1].sp >= call->sp &&
             loom_is_inlined(marker, depth, call->key, call->caller, call->site, is_own_code)))
        depth--;
    const struct loom_call *parent = depth ? &marker->calls[depth - 1] : NULL;
    if (depth == marker->depth ||
        (parent && loom_is_native(parent) &&
         (parent->sp - parent[1].sp < LOOM_NEAR || is_from_code_of(parent, call))))
        loom_shadow_stack_cut(marker, depth);
    else
        notice_switch(marker, &(struct loom_parked){0}, 0);
}

static void find_parent(void *argument)
{
    struct loom_marker *marker = ((const struct sighting *)argument)->marker;
    const struct loom_call *call = ((const struct sighting *)argument)->call;
    loom_frames_leave_handlers(marker, call->sp);
    const struct loom_call *top = loom_shadow_stack_native(marker);
    if (top && loom_is_on_signal_stack(&marker->bounds, call->sp) &&
        !loom_span_has(marker->bounds.for_signals, top->sp))
        return;
    struct loom_parked next = {0};
    size_t depth = loom_unpark(call->sp, depth_for_entry, call, &next);
    if (depth || (top && !is_on_stack_of(marker, top, call)))
        notice_switch(marker, &next, depth);
    else if (top)
        unwind_for(marker, call, ((const struct sighting *)argument)->is_own_code);
}

/* Takes out the calls of the innermost frame from the one that was entered at `site` on. */
static void leave_from_site(struct loom_marker *marker, uintptr_t site)
{
    uintptr_t sp = marker->calls[marker->depth - 1].sp;
    for (size_t i = marker->depth; i-- > 0 && marker->calls[i].sp == sp;)
        if (marker->calls[i].site == site)
            loom_shadow_stack_cut(marker, i);
}

/* For what is common, and so has to make do without system calls: callbacks, large frames, and
 * arguments on the stack. */
static bool is_settled(struct loom_marker *marker, struct loom_call *call, bool is_own_code)
{
    const struct loom_call *top = loom_shadow_stack_native(marker);
    if (top && top->sp == call->sp) {
        leave_from_site(marker, call->site);
        top = loom_shadow_stack_native(marker);
    }
    if (!top)
        return !loom_has_parked();
    if (top->sp < call->sp)
        return false;
    if (loom_is_callee(top, call->sp, call->caller))
        return true;
    bool is_near = top->sp - call->sp < LOOM_NEAR;
    struct loom_span own = marker->bounds.own;
    if (!is_near &&
        (loom_has_parked() || !loom_span_has(own, top->sp) || !loom_span_has(own, call->sp)))
        return false;
    if (fits_below(top, call))
        return depth_of_overwriter(marker, call) == marker->depth;
    if (!loom_is_inlined(marker, marker->depth, call->key, call->caller, call->site, is_own_code))
        return false;
    /* The frame has grown since it was entered. */
    call->sp = top->sp;
    return true;
}

void loom_frames_enter(struct loom_marker *marker, struct loom_call *call, bool is_own_code)
{
    if (!is_settled(marker, call, is_own_code))
        loom_aside_at_cost(marker, find_parent, &(struct sighting){marker, call, is_own_code});
    const struct loom_call *top = loom_shadow_stack_native(marker);
    call->is_direct = top && loom_is_callee(top, call->sp, call->caller);
    call->link = (uintptr_t)call->key == marker->context_function ? marker->context_link : NULL;
    marker->context_function = 0;
    loom_shadow_stack_push(marker, call, LOOM_MARK_CALL);
}

/* The depth of the call that `end` is plainly the exit of, or 0. A compiler may jump to the hook
 * when the frame is gone already. The call is then the outermost one below the stack pointer. */
static size_t depth_for_exit(const struct loom_parked *stack, const void *context)
{
    const struct loom_call *end = context;
    bool is_after_frame = end->site == end->caller;
    size_t found = 0;
    for (size_t i = stack->count; i-- > 0;) {
        const struct loom_call *call = &stack->calls[i];
        /* One that is not recorded may have returned unseen. */
        if (call->is_python && !call->lanes)
            continue;
        if (call->sp > end->sp + (is_after_frame ? 0 : LOOM_NEAR))
            break;
        uintptr_t distance = is_after_frame ? end->sp - call->sp - 1 : call->sp - end->sp;
        if (call->key != end->key || call->caller != end->caller || distance >= LOOM_NEAR)
            continue;
        found = i + 1;
        if (!is_after_frame)
            break;
    }
    return found;
}

/* For a large frame, and a function that the compiler has split. */
static size_t depth_of_function(const struct loom_marker *marker, const struct loom_call *end)
{
    for (size_t i = marker->depth; i-- > 0;) {
        const struct loom_call *call = &marker->calls[i];
        if (call->is_python && call->lanes)
            break;
        if (call->key == end->key)
            return i + 1;
    }
    return 0;
}

static void end_context(void *argument)
{
    const struct sighting *sighting = argument;
    loom_follow_context(sighting->marker, sighting->call->sp, sighting->call->link, false);
}

static void leave_at(struct loom_marker *marker, size_t depth)
{
    loom_shadow_stack_cut(marker, depth - 1);
    /* The C library goes on to the next context by itself. */
    if (marker->calls[depth - 1].link)
        loom_aside_at_cost(marker, end_context,
                           &(struct sighting){marker, &marker->calls[depth - 1]});
}

static void find_call(void *argument)
{
    struct loom_marker *marker = ((const struct sighting *)argument)->marker;
    const struct loom_call *end = ((const struct sighting *)argument)->call;
    struct loom_parked next;
    size_t depth = loom_unpark(end->sp, depth_for_exit, end, &next);
    if (depth)
        notice_switch(marker, &next, depth);
    if ((depth = depth_of_function(marker, end)))
        leave_at(marker, depth);
    else
        loom_correct_catch(marker, end->key);
}

void loom_frames_leave(struct loom_marker *marker, const struct loom_call *end)
{
    struct loom_parked own = {.calls = marker->calls, .count = marker->depth};
    size_t depth = depth_for_exit(&own, end);
    if (!depth && !loom_has_parked())
        depth = depth_of_function(marker, end);
    if (depth)
        leave_at(marker, depth);
    else if (loom_tracing() && (loom_has_parked() || marker->guesses.count))
        loom_aside_at_cost(marker, find_call, &(struct sighting){marker, end});
}

static void leave_below(void *argument)
{
    struct loom_marker *marker = ((const struct sighting *)argument)->marker;
    uintptr_t sp = ((const struct sighting *)argument)->call->sp;
    if (loom_frames_reach(marker, marker->calls[marker->depth - 1].sp, sp))
        loom_shadow_stack_cut(marker, loom_frames_above(marker, sp));
}

void loom_frames_leave_below(struct loom_marker *marker, uintptr_t sp)
{
    loom_aside_at_cost(marker, leave_below,
                       &(struct sighting){marker, &(struct loom_call){.sp = sp}});
}
