#include "workload/probe/stopwatch.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/probe/aside.h"

/* That gives a rate. Each of its ends may be off by about DOUBT. */
#define SHORTEST_INTERVAL (16 * LOOM_MICROSECOND)
#define DOUBT 30

static atomic_bool has_asked;
static atomic_bool counter_is_steady;

/* The kernel has checked that it runs evenly, and alike on all CPUs. */
static void ask_kernel(void *unused)
{
    (void)unused;
    char name[32];
    loom_read_text(AT_FDCWD, name, sizeof name,
                   "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    counter_is_steady = strcmp(name, "tsc") == 0 || strcmp(name, "arch_sys_counter") == 0;
    has_asked = true;
}

uint64_t loom_stopwatch_set(struct loom_stopwatch *watch)
{
    if (!has_asked)
        loom_aside(ask_kernel, NULL);
    uint64_t before = loom_now();
    uint64_t passed = before - watch->time;
    if (!counter_is_steady || (!watch->reach && passed < SHORTEST_INTERVAL))
        return before;
    uint64_t cycles = loom_cycles();
    uint64_t after = loom_now();
    /* The thread was interrupted, so the cycles belong to no known time. */
    if (after - before > 300)
        return after;

    uint64_t now = before + (after - before) / 2;
    uint64_t cycles_passed = cycles - watch->cycles;
    passed = now - watch->time;
    /* Over a longer time, the machine may have been suspended. */
    if (passed >= SHORTEST_INTERVAL / 2 && passed < LOOM_SECOND && cycles_passed) {
        uint64_t rate = (passed << 32) / cycles_passed;
        /* One odd interval must not put the next out. */
        uint64_t leeway = (rate >> 10) + rate * 4 * DOUBT / passed;
        bool agrees = rate && rate - watch->rate + leeway < 2 * leeway;
        /* A rate holds for little longer than it was measured over. */
        uint64_t reach_ns = 2 * passed < LOOM_MILLISECOND ? 2 * passed : LOOM_MILLISECOND;
        watch->reach = agrees ? (reach_ns << 32) / rate : 0;
        watch->rate = rate;
    }
    watch->cycles = cycles;
    watch->time = now;
    return now;
}

void loom_stopwatch_hurry(struct loom_stopwatch *watch)
{
    loom_stopwatch_set(watch);
    for (int tries = 0; counter_is_steady && !watch->reach && tries < 10000; tries++)
        loom_stopwatch_set(watch);
    if (watch->reach)
        watch->reach = (LOOM_SECOND << 32) / watch->rate;
}
