/* Keeps the native calls of a thread's shadow stack true to its real stack. A function may be left
 * without its exit hook, and a thread may switch stacks. Mostly we are told so (jumps.h). Otherwise
 * it shows at the next hook, by the stack pointer and the return address.
 *
 * All this concerns only the native calls above the innermost Python function. The thread holds its
 * marker. */
#ifndef LOOM_PROBE_FRAMES_H
#define LOOM_PROBE_FRAMES_H

#include "workload/probe/parked.h"
#include "workload/probe/shadow_stack.h"

/* Two frames that are closer than this are on one stack. */
#define LOOM_NEAR 8192

/* On x86, a return address lies just below the caller's stack pointer. On arm64, it may be
 * anywhere in the callee's frame, and be signed. */
#if defined(__x86_64__)
#define LOOM_SEES_RETURN_ADDRESSES true
#else
#define LOOM_SEES_RETURN_ADDRESSES false
#endif

static inline uintptr_t loom_stack_word(uintptr_t address)
{
    return *(const uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Whether `top` has plainly called the function. No guard page fits between the two. */
static inline bool loom_is_callee(const struct loom_call *top, uintptr_t sp, uintptr_t caller)
{
    return top->sp - sp - 1 < 4096 &&
           (!LOOM_SEES_RETURN_ADDRESSES || loom_stack_word(top->sp - sizeof caller) == caller);
}

/* Whether the function is inlined in the frame of the call at `depth`. Otherwise that frame is
 * gone, or this very call of it was left. `is_own_code` says that `site` is in the function's own.
 */
static inline bool loom_is_inlined(const struct loom_marker *marker, size_t depth,
                                   const void *function, uintptr_t caller, uintptr_t site,
                                   bool is_own_code)
{
    const struct loom_call *call = &marker->calls[depth - 1];
    if (call->caller != caller)
        return false;
    while (call->site != site && call > marker->calls && call[-1].sp == call->sp)
        call--;
    return call->site != site && (!is_own_code || call->key == function);
}

/* Leaves the calls that `call` shows to be gone, and then pushes it. */
void loom_frames_enter(struct loom_marker *marker, struct loom_call *call, bool is_own_code);

/* `end` is what an exit hook has seen. */
void loom_frames_leave(struct loom_marker *marker, const struct loom_call *end);

/* For a Python function that is entered at `sp`, above the innermost call. */
void loom_frames_leave_below(struct loom_marker *marker, uintptr_t sp);

/* The rest is for those who are aside. */

/* The depth from which on all calls are native. */
size_t loom_frames_base(const struct loom_marker *marker);

/* How many calls stay if the stack is unwound to `sp`. */
size_t loom_frames_above(const struct loom_marker *marker, uintptr_t sp);

/* Whether `to` is further up the stack that the thread is on at `from`. */
bool loom_frames_reach(struct loom_marker *marker, uintptr_t from, uintptr_t to);

/* Leaves the calls on the signal stack that are gone once the thread is at `sp`. */
void loom_frames_leave_handlers(struct loom_marker *marker, uintptr_t sp);

/* Parks the calls, which were left at `sp`. Then resumes the first `depth` of `next`, which it
 * frees. */
void loom_frames_switch(struct loom_marker *marker, uintptr_t sp, const struct loom_parked *next,
                        size_t depth);

#endif
