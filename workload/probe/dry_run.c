#include "workload/probe/dry_run.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "workload/probe/costs.h"
#include "workload/probe/thread.h"

/* The first rounds warm the caches up, and let Python specialise the code. */
#define WARM_ROUNDS 2
#define ROUNDS 9

/* The median of such short rounds is spared the interrupts and the cold caches of a real run. */
#define IN_EARNEST 1.05F

struct loom_dry_run {
    struct loom_marker *real;
    sigset_t signals;
    loom_tag tag;
    struct loom_marker marker;
    struct loom_session session;
    _Alignas(struct loom_lane) uint8_t lane[sizeof(struct loom_lane) + sizeof(uint64_t)];
    struct loom_slot slot;
    atomic_uchar named[LOOM_MAX_LABELS / 8 + 1];
};

static struct loom_lane *lane_of(struct loom_dry_run *dry_run)
{
    return (struct loom_lane *)(void *)dry_run->lane;
}

static void empty_lane(struct loom_dry_run *dry_run)
{
    struct loom_lane *lane = lane_of(dry_run);
    lane->at = dry_run->slot.marks;
    lane->until_review = lane->until_pace = INT32_MAX;
    lane->owed_ps = 0;
    lane->preemption.due_ns = UINT64_MAX;
}

/* It is mapped, since few of its pages are ever touched. */
struct loom_dry_run *loom_dry_run_begin(uint64_t stack)
{
    unsigned probes = atomic_load(&loom_tracing_probes);
    struct loom_dry_run *dry_run = probes ? mmap(NULL, sizeof *dry_run, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                          : MAP_FAILED;
    if (dry_run == MAP_FAILED)
        return NULL;
    struct loom_lane *lane = lane_of(dry_run);
    dry_run->tag = 1 << 8 | 1U << loom_lowest(probes);
    dry_run->named[0] = UINT8_MAX;
    dry_run->session.named = dry_run->named;
    lane->session = &dry_run->session;
    lane->slot = &dry_run->slot;
    lane->limit = dry_run->slot.marks + sizeof dry_run->slot.marks / 2;
    empty_lane(dry_run);
    loom_stopwatch_hurry(&lane->watch);

    struct loom_marker *marker = &dry_run->marker;
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        marker->lanes[i] = lane;
    marker->epoch = atomic_load(&loom_stack_epoch);
    marker->stack = stack;

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &dry_run->signals);
    dry_run->real = loom_own_marker();
    marker->generation = *loom_generation;
    loom_this_thread.marker = marker;
    return dry_run;
}

void loom_dry_run_end(struct loom_dry_run *dry_run)
{
    loom_this_thread.marker = dry_run->real;
    loom_marker_clear(&dry_run->marker);
    pthread_sigmask(SIG_SETMASK, &dry_run->signals, NULL);
    munmap(dry_run, sizeof *dry_run);
}

loom_tag loom_dry_run_tag(const struct loom_dry_run *dry_run)
{
    return dry_run->tag;
}

static uint64_t time_inside_calls(struct loom_dry_run *dry_run)
{
    uint64_t now = 0;
    uint64_t inside = 0;
    struct loom_decoder decoder = {1, .now = &now};
    const uint8_t *marks = dry_run->slot.marks;
    loom_decoder_begin(&decoder, marks, (size_t)(lane_of(dry_run)->at - marks));
    struct loom_step step;
    for (uint64_t before = 0; loom_decoder_next(&decoder, &step); before = now)
        inside += step.kind == LOOM_MARK_RETURN ? now - before : 0;
    return inside;
}

static float median(float values[ROUNDS])
{
    for (size_t i = 1; i < ROUNDS; i++)
        for (size_t j = i; j && values[j] < values[j - 1]; j--) {
            float larger = values[j - 1];
            values[j - 1] = values[j];
            values[j] = larger;
        }
    return values[ROUNDS / 2] > 0 ? values[ROUNDS / 2] : 0;
}

/* A round takes microseconds, so few are interrupted, and the pace holds for all of one. */
bool loom_dry_run_time(struct loom_dry_run *dry_run, loom_exercise *exercise, void *context,
                       struct loom_timing *timing)
{
    float plain[WARM_ROUNDS + ROUNDS];
    float added[WARM_ROUNDS + ROUNDS];
    float inside[WARM_ROUNDS + ROUNDS];
    for (size_t round = 0; round < WARM_ROUNDS + ROUNDS; round++) {
        uint64_t start = loom_now();
        if (!exercise(context, false))
            return false;
        float plain_ns = (float)(loom_now() - start);
        float unit = LOOM_DRY_RUN_CALLS * loom_pace();
        empty_lane(dry_run);
        start = loom_now();
        if (!exercise(context, true) || unit <= 0)
            return false;
        added[round] = ((float)(loom_now() - start) - plain_ns) / unit;
        plain[round] = plain_ns / unit;
        inside[round] = (float)time_inside_calls(dry_run) / unit;
    }
    *timing =
        (struct loom_timing){median(plain + WARM_ROUNDS), IN_EARNEST * median(added + WARM_ROUNDS),
                             median(inside + WARM_ROUNDS)};
    return true;
}
