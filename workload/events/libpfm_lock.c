#include "workload/events/libpfm_lock.h"

static pthread_mutex_t own = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t *in_use = &own;

pthread_mutex_t *loom_libpfm_lock(void)
{
    return in_use;
}

void loom_libpfm_use_lock(pthread_mutex_t *other)
{
    in_use = other;
}

static void before_fork(void)
{
    pthread_mutex_lock(&own);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&own);
}

void loom_libpfm_forget_holder(void)
{
    own = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

/* Before the probe registers its handlers, so that a fork takes the probe's locks first. */
__attribute__((constructor(101))) static void follow_forks(void)
{
    pthread_atfork(before_fork, in_parent, loom_libpfm_forget_holder);
}
