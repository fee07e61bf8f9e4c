/* The native calls of the stacks on which no thread is running, as those of coroutines. Any thread
 * may resume one. Whoever calls these is aside, and holds its marker. */
#ifndef LOOM_PROBE_PARKED_H
#define LOOM_PROBE_PARKED_H

#include "workload/probe/thread.h"

struct loom_parked {
    uintptr_t sp;            /* when it was left */
    struct loom_call *calls; /* the outermost first */
    size_t count;
    unsigned epoch; /* of their tags */
};

/* Whether any stack is parked. Anyone may ask. */
bool loom_has_parked(void);

/* In a fork that has not waited for the other threads. Forgets all if one was changing them. */
void loom_parked_inherit(void);

/* Keeps a copy of `calls`. */
void loom_park(uintptr_t sp, const struct loom_call *calls, size_t count);

/* Of the stacks that were left near `sp`, takes out the nearest for which `depth` is not 0, and
 * returns that depth. The caller then frees `found->calls`. */
size_t loom_unpark(uintptr_t sp,
                   size_t (*depth)(const struct loom_parked *stack, const void *context),
                   const void *context, struct loom_parked *found);

#endif
