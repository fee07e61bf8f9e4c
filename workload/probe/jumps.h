/* What the shadow stack does when we are told that the thread goes on elsewhere: by a longjmp(), in
 * another context, or in an exception's handler. So the calls that it leaves end at that moment,
 * even if no hook follows for long. Whoever calls these is aside, and holds its marker. */
#ifndef LOOM_PROBE_JUMPS_H
#define LOOM_PROBE_JUMPS_H

#include <ucontext.h>

#include "workload/probe/thread.h"

/* `from` and `to` are stack pointers. */
void loom_follow_jump(struct loom_marker *marker, uintptr_t from, uintptr_t to);

uintptr_t loom_context_sp(const ucontext_t *context);

/* `will_return` says that the present context is saved. */
void loom_follow_context(struct loom_marker *marker, uintptr_t from, const ucontext_t *to,
                         bool will_return);

/* The handler's code is at `address`. */
void loom_follow_catch(struct loom_marker *marker, const void *exception, uintptr_t sp,
                       uintptr_t address);

/* `function` has returned, and was not in the shadow stack. A catch may have been misjudged. */
void loom_correct_catch(struct loom_marker *marker, const void *function);

#endif
