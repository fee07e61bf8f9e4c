#include "workload/probe/latch.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/probe/thread.h"

/* What the thread has, or is just taking or releasing. */
static LOOM_THREAD_LOCAL struct loom_latch *volatile own_latch;

static uint32_t own_number(void)
{
    static _Atomic uint32_t count;
    static LOOM_THREAD_LOCAL volatile uint32_t number;
    if (!number)
        number = count++ % FUTEX_TID_MASK + 1;
    return number;
}

static void futex(struct loom_latch *latch, int operation, uint32_t value)
{
    int saved = errno;
    syscall(SYS_futex, &latch->word, operation, value, NULL, NULL, 0);
    errno = saved;
}

void loom_latch_take(struct loom_latch *latch)
{
    uint32_t word = own_number();
    own_latch = latch;
    for (uint32_t seen = 0; !atomic_compare_exchange_strong(&latch->word, &seen, word); seen = 0)
        if (atomic_compare_exchange_strong(&latch->word, &seen, seen | FUTEX_WAITERS)) {
            futex(latch, FUTEX_WAIT_PRIVATE, seen | FUTEX_WAITERS);
            /* Others may be asleep too. */
            word |= FUTEX_WAITERS;
        }
}

void loom_latch_release(struct loom_latch *latch)
{
    if (atomic_exchange(&latch->word, 0) & FUTEX_WAITERS)
        futex(latch, FUTEX_WAKE_PRIVATE, 1);
    own_latch = NULL;
}

/* It may have been about to wake a thread, or have been woken in place of one. */
void loom_latch_give_up(void)
{
    struct loom_latch *latch = own_latch;
    if (!latch)
        return;
    own_latch = NULL;
    if ((atomic_load(&latch->word) & FUTEX_TID_MASK) == own_number())
        atomic_store(&latch->word, 0);
    futex(latch, FUTEX_WAKE_PRIVATE, INT_MAX);
}
