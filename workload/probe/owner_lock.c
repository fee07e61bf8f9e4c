#include "workload/probe/owner_lock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/probe/thread.h"

/* What the thread has, or is just taking or releasing. */
static LOOM_THREAD_LOCAL struct loom_owner_lock *volatile own_lock;

static uint32_t own_number(void)
{
    static _Atomic uint32_t count;
    static LOOM_THREAD_LOCAL volatile uint32_t number;
    if (!number)
        number = count++ % FUTEX_TID_MASK + 1;
    return number;
}

static void futex(struct loom_owner_lock *lock, int operation, uint32_t value)
{
    int saved = errno;
    syscall(SYS_futex, &lock->word, operation, value, NULL, NULL, 0);
    errno = saved;
}

void loom_owner_lock_take(struct loom_owner_lock *lock)
{
    uint32_t word = own_number();
    own_lock = lock;
    for (uint32_t seen = 0; !atomic_compare_exchange_strong(&lock->word, &seen, word); seen = 0)
        if (atomic_compare_exchange_strong(&lock->word, &seen, seen | FUTEX_WAITERS)) {
            futex(lock, FUTEX_WAIT_PRIVATE, seen | FUTEX_WAITERS);
            /* Others may be asleep too. */
            word |= FUTEX_WAITERS;
        }
}

void loom_owner_lock_release(struct loom_owner_lock *lock)
{
    if (atomic_exchange(&lock->word, 0) & FUTEX_WAITERS)
        futex(lock, FUTEX_WAKE_PRIVATE, 1);
    own_lock = NULL;
}

/* It may have been about to wake a thread, or have been woken in place of one. */
void loom_owner_lock_give_up(void)
{
    struct loom_owner_lock *lock = own_lock;
    if (!lock)
        return;
    own_lock = NULL;
    if ((atomic_load(&lock->word) & FUTEX_TID_MASK) == own_number())
        atomic_store(&lock->word, 0);
    futex(lock, FUTEX_WAKE_PRIVATE, INT_MAX);
}
