#include "workload/counters/scaling.h"

/* Keeps the conversion to an integer defined, whatever the readings. */
#define LARGEST_ESTIMATE 0x1p62

bool loom_scaler_advance(struct loom_scaler *scaler, struct loom_reading reading, bool last)
{
    uint64_t counted = reading.value > scaler->value ? reading.value - scaler->value : 0;
    uint64_t ran = reading.running > scaler->running ? reading.running - scaler->running : 0;
    scaler->value += counted;
    scaler->running += ran;
    uint64_t lost_so_far =
        reading.enabled > reading.running ? reading.enabled - reading.running : 0;
    uint64_t lost = lost_so_far > scaler->lost ? lost_so_far - scaler->lost : 0;
    scaler->lost += lost;

    if (ran) {
        /* An interval beside a gap may hold only a sliver of running time, too little for a rate
         * of its own, so the earlier ones weigh in, each half as much as the next. */
        scaler->recent_value = scaler->recent_value / 2 + (double)counted;
        scaler->recent_running = scaler->recent_running / 2 + (double)ran;
        if (lost)
            scaler->added += (double)counted * (double)lost / (double)ran;
    } else {
        scaler->unfilled += lost;
    }
    if (scaler->unfilled && scaler->running && (ran || last)) {
        scaler->added += scaler->recent_value * (double)scaler->unfilled / scaler->recent_running;
        scaler->unfilled = 0;
    }
    return scaler->unfilled == 0 || (lost == 0 && scaler->running > 0);
}

uint64_t loom_scaler_total(const struct loom_scaler *scaler)
{
    double added = scaler->added < LARGEST_ESTIMATE ? scaler->added : LARGEST_ESTIMATE;
    return scaler->value + (uint64_t)(int64_t)(added + 0.5);
}
