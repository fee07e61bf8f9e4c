#ifndef LOOM_BASE_CLOCK_H
#define LOOM_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define LOOM_MICROSECOND UINT64_C(1000)
#define LOOM_MILLISECOND UINT64_C(1000000)
#define LOOM_SECOND UINT64_C(1000000000)
#define LOOM_NEVER UINT64_MAX

static inline uint64_t loom_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * LOOM_SECOND + (uint64_t)now.tv_nsec;
}

/* The clock of every time in the record stream, in nanoseconds. */
static inline uint64_t loom_now(void)
{
    return loom_clock(CLOCK_MONOTONIC);
}

/* The timeout with which poll() returns at `deadline` or just after it. */
static inline int loom_poll_timeout(uint64_t deadline)
{
    if (deadline == LOOM_NEVER)
        return -1;
    uint64_t now = loom_now();
    uint64_t milliseconds = deadline > now ? (deadline - now) / LOOM_MILLISECOND + 1 : 0;
    return milliseconds > INT32_MAX ? INT32_MAX : (int)milliseconds;
}

#endif
