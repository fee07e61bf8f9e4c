/* One thread's CLOCK_MONOTONIC, at the cost of reading the cycle counter. It looks at the real
 * clock once a millisecond, at first more often, and in between goes on at the rate that it last
 * saw. */
#ifndef LOOM_PROBE_STOPWATCH_H
#define LOOM_PROBE_STOPWATCH_H

#include "workload/probe/probe.h"

/* Ready for use when zeroed. */
struct loom_stopwatch {
    uint64_t cycles; /* at `time` */
    uint64_t time;
    uint64_t reach; /* the cycles for which `rate` may be used; 0 while there is none */
    uint64_t rate;  /* nanoseconds a cycle, times 2^32 */
};

static inline uint64_t loom_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t cycles;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#endif
}

uint64_t loom_stopwatch_set(struct loom_stopwatch *watch);

/* Waits some microseconds for a new one to have a rough rate, and lets that hold for a second. */
void loom_stopwatch_hurry(struct loom_stopwatch *watch);

/* It may be a few tens of nanoseconds off, and so may go back by as much. */
static inline uint64_t loom_stopwatch_read(struct loom_stopwatch *watch)
{
    uint64_t passed = LOOM_MOSTLY(watch->reach) ? loom_cycles() - watch->cycles : 0;
    return LOOM_MOSTLY(passed < watch->reach) ? watch->time + (passed * watch->rate >> 32)
                                              : loom_stopwatch_set(watch);
}

#endif
