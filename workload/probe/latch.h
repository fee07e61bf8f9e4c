/* A lock that a signal handler may jump out of at any instruction, since one word says who has it.
 * Free when zeroed. */
#ifndef LOOM_PROBE_LATCH_H
#define LOOM_PROBE_LATCH_H

#include <stdatomic.h>
#include <stdint.h>

struct loom_latch {
    _Atomic uint32_t word;
};

/* A thread has one at a time. */
void loom_latch_take(struct loom_latch *latch);
void loom_latch_release(struct loom_latch *latch);

/* For a thread that was anywhere in these two, or between them, or outside. */
void loom_latch_give_up(void);

#endif
