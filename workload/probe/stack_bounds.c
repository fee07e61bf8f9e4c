#include "workload/probe/stack_bounds.h"

#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/probe/mappings.h"

#define USUAL_BYTES ((uintptr_t)8 << 20)
#define MOST_BYTES ((uintptr_t)64 << 30)

/* pthread_getattr_np() would call the program's malloc(). The kernel puts its random bytes at the
 * top of the first stack, and glibc a thread's descriptor at the top of the others. */
static struct loom_span find_own(void)
{
    if (syscall(SYS_gettid) == getpid()) {
        struct rlimit limit = {USUAL_BYTES};
        getrlimit(RLIMIT_STACK, &limit);
        uintptr_t size = limit.rlim_cur < MOST_BYTES ? limit.rlim_cur : MOST_BYTES;
        return (struct loom_span){getauxval(AT_RANDOM) - size, size};
    }
    struct loom_own_mapping mapping;
    uintptr_t top = (uintptr_t)pthread_self();
    uintptr_t start = loom_own_mapping_find(top, &mapping) ? mapping.start : top - USUAL_BYTES;
    return (struct loom_span){start, top - start};
}

bool loom_is_on_own_stack(struct loom_stack_bounds *bounds, uintptr_t address)
{
    if (!bounds->own.size)
        bounds->own = find_own();
    return loom_span_has(bounds->own, address);
}

/* With SS_AUTODISARM, it seems to be off just while a handler is on it. */
bool loom_is_on_signal_stack(struct loom_stack_bounds *bounds, uintptr_t address)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE))
        bounds->for_signals = (struct loom_span){(uintptr_t)stack.ss_sp, stack.ss_size};
    return loom_span_has(bounds->for_signals, address);
}
