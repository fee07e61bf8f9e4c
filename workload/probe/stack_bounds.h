/* Which of a thread's stacks an address is on. Whoever calls these is that thread, and aside. */
#ifndef LOOM_PROBE_STACK_BOUNDS_H
#define LOOM_PROBE_STACK_BOUNDS_H

#include <stdbool.h>
#include <stdint.h>

struct loom_span {
    uintptr_t start;
    uintptr_t size;
};

/* What has been found out so far. Ready for use when zeroed. */
struct loom_stack_bounds {
    struct loom_span own;
    struct loom_span for_signals;
};

static inline bool loom_span_has(struct loom_span span, uintptr_t address)
{
    return address - span.start < span.size;
}

/* The one that the thread began on. */
bool loom_is_on_own_stack(struct loom_stack_bounds *bounds, uintptr_t address);

/* Asks the kernel, and updates `for_signals`. */
bool loom_is_on_signal_stack(struct loom_stack_bounds *bounds, uintptr_t address);

#endif
