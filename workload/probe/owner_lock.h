/* A lock that a signal handler may jump out of at any instruction, since one word says who has it.
 * Free when zeroed. */
#ifndef LOOM_PROBE_OWNER_LOCK_H
#define LOOM_PROBE_OWNER_LOCK_H

#include <stdatomic.h>
#include <stdint.h>

struct loom_owner_lock {
    _Atomic uint32_t word;
};

/* A thread has one at a time. */
void loom_owner_lock_take(struct loom_owner_lock *lock);
void loom_owner_lock_release(struct loom_owner_lock *lock);

/* For a thread that was anywhere in these two, or between them, or outside. */
void loom_owner_lock_give_up(void);

#endif
