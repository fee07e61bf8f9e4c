#include "workload/sampler/ticker.h"

#include <errno.h>
#include <sched.h>
#include <sys/timerfd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"

/* Below this period, going to sleep and waking up takes too much of it. */
#define SPIN_BELOW (50 * LOOM_MICROSECOND)

/* Up to this one, it does where waking up is slow, as on a busy hypervisor. */
#define MAY_SPIN_UP_TO (100 * LOOM_MICROSECOND)

/* While spinning, the descriptors are looked at this often. */
#define POLL_INTERVAL (200 * LOOM_MICROSECOND)

#define WIDEST_GRID (2500 * LOOM_MICROSECOND)

#define SPIN_WINDOW (100 * LOOM_MILLISECOND)
#define SPIN_PAUSE (900 * LOOM_MILLISECOND)

int loom_ticker_open(struct loom_ticker *ticker, uint64_t period)
{
    cpu_set_t allowed;
    bool has_one_cpu =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < 2;
    *ticker = (struct loom_ticker){
        /* Unlike the timeout of poll(), a timerfd gets no slack. */
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
        .period = period,
        .may_spin = period && period <= MAY_SPIN_UP_TO && !has_one_cpu,
        .needs_spin = period < SPIN_BELOW,
    };
    return ticker->timer < 0 ? -errno : 0;
}

void loom_ticker_set_period(struct loom_ticker *ticker, uint64_t period)
{
    ticker->period = period;
    ticker->tick = (loom_now() - ticker->start) / period;
    ticker->may_spin = false;
    ticker->phase = 0;
}

uint64_t loom_ticker_due(const struct loom_ticker *ticker)
{
    return ticker->period
               ? ticker->start + (ticker->tick + 1) * ticker->period + ticker->phase + ticker->shift
               : LOOM_NEVER;
}

void loom_ticker_join_grid(struct loom_ticker *ticker)
{
    uint64_t step = ticker->period / 4 < WIDEST_GRID ? ticker->period / 4 : WIDEST_GRID;
    if (ticker->period >= LOOM_MILLISECOND)
        ticker->phase = step - 1 - (ticker->start - 1) % step;
}

void loom_ticker_shift(struct loom_ticker *ticker)
{
    uint64_t step = (ticker->period < LOOM_MILLISECOND ? ticker->period : LOOM_MILLISECOND) / 4;
    ticker->shift = (ticker->shift + step) % (3 * step);
}

/* A spinning thread that gets less than three quarters of the time has no core to itself. */
static bool core_is_free(struct loom_ticker *ticker, uint64_t now)
{
    if (now < ticker->sleep_until)
        return false;
    uint64_t elapsed = now - ticker->window_start;
    if (elapsed < SPIN_WINDOW)
        return true;
    uint64_t cpu_time = loom_clock(CLOCK_THREAD_CPUTIME_ID);
    bool was_spinning = ticker->window_start > ticker->sleep_until;
    if (was_spinning && cpu_time - ticker->window_cpu_time < elapsed / 4 * 3)
        ticker->sleep_until = now + SPIN_PAUSE;
    ticker->window_start = now;
    ticker->window_cpu_time = cpu_time;
    return now >= ticker->sleep_until;
}

static bool others_are_ready(struct pollfd *watched, size_t count, int timeout)
{
    return poll(watched, count, timeout) > (watched[0].revents != 0);
}

static bool spin_until(struct loom_ticker *ticker, struct pollfd *watched, size_t count,
                       uint64_t now, uint64_t until)
{
    if (now - ticker->polled_at >= POLL_INTERVAL) {
        ticker->polled_at = now;
        if (others_are_ready(watched, count, 0))
            return false;
    }
    while (loom_now() < until) {}
    return true;
}

static bool sleep_until(const struct loom_ticker *ticker, struct pollfd *watched, size_t count,
                        uint64_t until)
{
    struct itimerspec alarm = {0};
    if (until != LOOM_NEVER)
        alarm.it_value =
            (struct timespec){(time_t)(until / LOOM_SECOND), (long)(until % LOOM_SECOND)};
    timerfd_settime(ticker->timer, TFD_TIMER_ABSTIME, &alarm, NULL);
    return !others_are_ready(watched, count, -1);
}

bool loom_ticker_wait(struct loom_ticker *ticker, struct pollfd *watched, size_t count,
                      uint64_t deadline)
{
    uint64_t due = loom_ticker_due(ticker);
    uint64_t until = due < deadline ? due : deadline;
    uint64_t now = loom_now();
    watched[0] = (struct pollfd){ticker->timer, POLLIN};
    for (size_t i = 1; i < count; i++)
        watched[i].revents = 0;

    bool spins =
        now >= until || (ticker->may_spin && ticker->needs_spin && core_is_free(ticker, now));
    if (!(spins ? spin_until(ticker, watched, count, now, until)
                : sleep_until(ticker, watched, count, until)))
        return false;
    now = loom_now();
    if (!ticker->period || now < due || now >= deadline)
        return false;
    uint64_t tick = (now - ticker->start) / ticker->period;
    /* The ticks before the first pass during the exec, and say nothing about sleeping. */
    ticker->missed += ticker->tick ? tick - ticker->tick - 1 : 0;
    ticker->needs_spin |= ticker->missed > tick / 100 + 5;
    ticker->tick = tick;
    return true;
}

void loom_ticker_close(struct loom_ticker *ticker)
{
    loom_close(&ticker->timer);
}
