/* Waits for the ticks of a fixed period. Tick N falls due at start + N * period, so lateness never
 * adds up. */
#ifndef LOOM_SAMPLER_TICKER_H
#define LOOM_SAMPLER_TICKER_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct loom_ticker {
    int timer;
    uint64_t start;
    uint64_t period; /* 0 for no ticks */
    uint64_t tick;   /* the last one that was taken */
    uint64_t phase;
    uint64_t shift;
    uint64_t missed;

    bool may_spin;
    bool needs_spin;
    uint64_t polled_at;
    uint64_t window_start; /* of the time over which the spinning is judged */
    uint64_t window_cpu_time;
    uint64_t sleep_until; /* spinning would take a core that another thread wants */
};

/* Returns 0 or -errno. Close the ticker in either case. */
int loom_ticker_open(struct loom_ticker *ticker, uint64_t period);

/* Goes on with another period, at which it never spins. */
void loom_ticker_set_period(struct loom_ticker *ticker, uint64_t period);

/* Delays all ticks alike, onto a grid of the clock. Tickers that do so wake up together, and waking
 * an idle CPU is most of what a tick costs. Call it once `start` is set. */
void loom_ticker_join_grid(struct loom_ticker *ticker);

/* Makes the ticks come a little later within their period, or again on time. */
void loom_ticker_shift(struct loom_ticker *ticker);

/* When the next tick falls due. */
uint64_t loom_ticker_due(const struct loom_ticker *ticker);

/* Returns true when a tick is due, and sets `tick` to the latest such. Returns false at `deadline`,
 * or when one of `watched` is ready. The first of `watched` is the ticker's own, for it to fill. */
bool loom_ticker_wait(struct loom_ticker *ticker, struct pollfd *watched, size_t count,
                      uint64_t deadline);

void loom_ticker_close(struct loom_ticker *ticker);

#endif
