#include "workload/probe/preemption.h"

#include <errno.h>
#include <sys/resource.h>

#include "workload/base/clock.h"

/* Shorter than most turns of another thread, so the first mark after one settles it. */
#define PERIOD (LOOM_MILLISECOND / 2)

/* At most what losing the CPU and getting it back adds to a thread's CPU time. */
#define SWITCH (50 * LOOM_MICROSECOND)

static uint64_t share_of(const struct loom_preemption *before, const struct loom_preemption *now,
                         uint64_t last_mark_ns)
{
    uint64_t elapsed_ns = now->time_ns - before->time_ns;
    uint64_t ran_ns = now->cpu_ns - before->cpu_ns;
    /* Waiting that is no longer than the timed work may have been in that. */
    if (!before->time_ns || now->sleeps != before->sleeps ||
        elapsed_ns <= ran_ns + before->timed_ns)
        return 0;
    /* The switch is neither's work, and came after the last mark. */
    uint64_t worked_ns = ran_ns > SWITCH ? ran_ns - SWITCH : 0;
    if (last_mark_ns - before->time_ns > worked_ns)
        worked_ns =
            last_mark_ns - before->time_ns < ran_ns ? last_mark_ns - before->time_ns : ran_ns;
    if (worked_ns <= before->timed_ns)
        return 0;
    double share = (double)before->priced_ps / 1000 / (double)(worked_ns - before->timed_ns);
    return (uint64_t)((share < 1 ? share : 1) * (double)(elapsed_ns - ran_ns));
}

uint64_t loom_preemption_settle(struct loom_preemption *preemption, uint64_t last_mark_ns)
{
    int saved = errno;
    struct rusage usage;
    struct timespec cpu;
    struct loom_preemption now = {.due_ns = UINT64_MAX};
    uint64_t share_ns = 0;
    /* The clock comes first: the kernel often takes the CPU away as these two return. */
    uint64_t time_ns = loom_now();
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) == 0 &&
        getrusage(RUSAGE_THREAD, &usage) == 0) {
        now = (struct loom_preemption){
            .due_ns = time_ns + PERIOD,
            .time_ns = time_ns,
            .cpu_ns = (uint64_t)cpu.tv_sec * LOOM_SECOND + (uint64_t)cpu.tv_nsec,
            .sleeps = usage.ru_nvcsw,
        };
        share_ns = share_of(preemption, &now, last_mark_ns);
    }
    *preemption = now;
    errno = saved;
    return share_ns;
}
