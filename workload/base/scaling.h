/* Turns the raw readings of a counter that was not always on the PMU into a running estimate. */
#ifndef LOOM_BASE_SCALING_H
#define LOOM_BASE_SCALING_H

#include <stdbool.h>
#include <stdint.h>

/* Cumulative, as the kernel gives them. */
struct loom_reading {
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
};

/* Adds a reading of the same threads, taken on another kind of core. Both were enabled for the same
 * time, and each ran for a part of it. The later read saw a little more of that time, so the
 * smaller figure is the one that the running times cover. */
static inline void loom_reading_join(struct loom_reading *whole, struct loom_reading part)
{
    whole->value += part.value;
    whole->running += part.running;
    if (part.enabled < whole->enabled)
        whole->enabled = part.enabled;
}

/* Ready for use when zeroed. */
struct loom_scaler {
    uint64_t value;
    uint64_t running;
    uint64_t lost;     /* time enabled but not running */
    uint64_t unfilled; /* the part of `lost` for which nothing has been added yet */
    double added;      /* the estimate for the rest of it */
    double recent_value;
    double recent_running;
};

/* Takes the next reading. Returns false if the target ran in this interval and the counter did not.
 * Such a gap is filled at the rate around it, when the counter next runs or at the `last` reading.
 * A gap at the start stays open until the counter has run for long enough to have a rate. */
bool loom_scaler_advance(struct loom_scaler *scaler, struct loom_reading reading, bool last);

/* Never less than before, and equal to the raw value while no time was lost. */
uint64_t loom_scaler_total(const struct loom_scaler *scaler);

#endif
