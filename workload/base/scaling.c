#include "workload/base/scaling.h"

/* Keeps the conversion to an integer defined, whatever the readings. */
#define LARGEST_ESTIMATE 0x1p62

/* How long a group usually stays on the PMU when groups take turns. */
#define TURN_NS UINT64_C(4000000)

/* A turn starts and ends in the kernel, so a sliver of one says little about the target. Stretched
 * over a long gap, it would put the total out by the whole gap. */
static bool gives_rate(uint64_t running, uint64_t gap, uint64_t enough)
{
    return running >= enough || 8 * running >= gap;
}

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

    /* The past fades with running time, so that the period has no say in how much is kept. */
    double kept = (double)TURN_NS / ((double)TURN_NS + (double)ran);
    scaler->recent_value = scaler->recent_value * kept + (double)counted;
    scaler->recent_running = scaler->recent_running * kept + (double)ran;

    if (lost && gives_rate(ran, lost, TURN_NS / 4))
        scaler->added += (double)counted * (double)lost / (double)ran;
    else
        scaler->unfilled += lost;
    if (scaler->unfilled && scaler->running &&
        (last || (ran && gives_rate(scaler->running, scaler->unfilled, TURN_NS)))) {
        scaler->added += scaler->recent_value * (double)scaler->unfilled / scaler->recent_running;
        scaler->unfilled = 0;
    }
    return ran || scaler->unfilled == 0 || (lost == 0 && scaler->running > 0);
}

uint64_t loom_scaler_total(const struct loom_scaler *scaler)
{
    double added = scaler->added < LARGEST_ESTIMATE ? scaler->added : LARGEST_ESTIMATE;
    return scaler->value + (uint64_t)(int64_t)(added + 0.5);
}
