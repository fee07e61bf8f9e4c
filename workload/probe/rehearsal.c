#include "workload/probe/rehearsal.h"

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

struct loom_rehearsal {
    struct loom_marker *real;
    sigset_t signals;
    loom_tag tag;
    struct loom_marker marker;
    struct loom_session session;
    _Alignas(struct loom_lane) uint8_t lane[sizeof(struct loom_lane) + sizeof(uint64_t)];
    struct loom_slot slot;
    atomic_uchar named[LOOM_MAX_LABELS / 8 + 1];
};

static struct loom_lane *lane_of(struct loom_rehearsal *rehearsal)
{
    return (struct loom_lane *)(void *)rehearsal->lane;
}

static void empty_lane(struct loom_rehearsal *rehearsal)
{
    struct loom_lane *lane = lane_of(rehearsal);
    lane->at = rehearsal->slot.marks;
    lane->until_review = lane->until_pace = INT32_MAX;
    lane->owed_ps = 0;
    lane->preemption.due_ns = UINT64_MAX;
}

/* It is mapped, since few of its pages are ever touched. */
struct loom_rehearsal *loom_rehearsal_begin(uint64_t stack)
{
    unsigned probes = atomic_load(&loom_tracing_probes);
    struct loom_rehearsal *rehearsal = probes
                                           ? mmap(NULL, sizeof *rehearsal, PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                           : MAP_FAILED;
    if (rehearsal == MAP_FAILED)
        return NULL;
    struct loom_lane *lane = lane_of(rehearsal);
    rehearsal->tag = 1 << 8 | 1U << loom_lowest(probes);
    rehearsal->named[0] = UINT8_MAX;
    rehearsal->session.named = rehearsal->named;
    lane->session = &rehearsal->session;
    lane->slot = &rehearsal->slot;
    lane->limit = rehearsal->slot.marks + sizeof rehearsal->slot.marks / 2;
    empty_lane(rehearsal);
    loom_stopwatch_hurry(&lane->watch);

    struct loom_marker *marker = &rehearsal->marker;
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        marker->lanes[i] = lane;
    marker->epoch = atomic_load(&loom_stack_epoch);
    marker->stack = stack;

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &rehearsal->signals);
    rehearsal->real = loom_own_marker();
    marker->generation = *loom_generation;
    loom_this_thread.marker = marker;
    return rehearsal;
}

void loom_rehearsal_end(struct loom_rehearsal *rehearsal)
{
    loom_this_thread.marker = rehearsal->real;
    loom_marker_clear(&rehearsal->marker);
    pthread_sigmask(SIG_SETMASK, &rehearsal->signals, NULL);
    munmap(rehearsal, sizeof *rehearsal);
}

loom_tag loom_rehearsal_tag(const struct loom_rehearsal *rehearsal)
{
    return rehearsal->tag;
}

static uint64_t time_inside_calls(struct loom_rehearsal *rehearsal)
{
    uint64_t now = 0;
    uint64_t inside = 0;
    struct loom_decoder decoder = {1, .now = &now};
    const uint8_t *marks = rehearsal->slot.marks;
    loom_decoder_begin(&decoder, marks, (size_t)(lane_of(rehearsal)->at - marks));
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
bool loom_rehearsal_time(struct loom_rehearsal *rehearsal, loom_exercise *exercise, void *context,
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
        float unit = LOOM_REHEARSED_CALLS * loom_pace();
        empty_lane(rehearsal);
        start = loom_now();
        if (!exercise(context, true) || unit <= 0)
            return false;
        added[round] = ((float)(loom_now() - start) - plain_ns) / unit;
        plain[round] = plain_ns / unit;
        inside[round] = (float)time_inside_calls(rehearsal) / unit;
    }
    *timing =
        (struct loom_timing){median(plain + WARM_ROUNDS), IN_EARNEST * median(added + WARM_ROUNDS),
                             median(inside + WARM_ROUNDS)};
    return true;
}
