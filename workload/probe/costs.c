#include "workload/probe/costs.h"

#include "workload/probe/aside.h"
#include "workload/probe/thread.h"

/* How many marks, or calls that make none, a pace holds for. */
#define REVIEW_PERIOD 4096

/* In paces: about what a further probe adds to a call, what timing a reading adds to a mark, and
 * what the code after a system call loses to the CPU's predictors. */
#define FURTHER_LANE 0.1F
#define AROUND_READING 0.1F
#define AFTER_SYSTEM_CALL 0.1F

static struct {
    _Atomic float callee, caller, unwinding, skipped;
} costs[LOOM_CALL_TYPES];

/* Like the hooks, the work is many short steps that hardly wait for each other, and some looks at
 * the clock. So it slows down as they do when the core has another thread to run. */
__attribute__((noinline)) static void take_step(volatile uint64_t *cells, uint64_t seed)
{
#pragma GCC unroll 16
    for (unsigned i = 0; i < 16; i++) {
        uint64_t value = cells[i];
        if (value == seed)
            cells[i] = 0;
        cells[16 + i] = (value ^ seed) + (value >> 3) + i;
    }
}

static uint64_t time_pace(void)
{
    uint64_t cells[32] = {0};
    uint64_t start = loom_now();
    uint64_t now = start;
    for (unsigned round = 0; round < 4; round++) {
        for (unsigned i = 0; i < 7; i++)
            take_step(cells, now);
        now = loom_now();
    }
    return now - start;
}

/* The median, since an interrupt or a cold cache spoils one try. */
float loom_pace(void)
{
    uint64_t first = time_pace();
    uint64_t second = time_pace();
    uint64_t third = time_pace();
    uint64_t low = first < second ? first : second;
    uint64_t high = first + second - low;
    return (float)(third < low ? low : third > high ? high : third);
}

static uint32_t picoseconds(const struct loom_lane *lane, float paces)
{
    float time = 1000 * paces * lane->pace;
    return time > 0 && time < (float)LOOM_MOST_PRICE_PS ? (uint32_t)time : 0;
}

static void update_pace(struct loom_lane *lane)
{
    uint64_t start = loom_now();
    float pace = loom_pace();
    /* No sharing of a core explains more. */
    lane->pace = lane->pace > 0 && pace > 3 * lane->pace ? 1.5F * lane->pace : pace;
    loom_lane_owe(lane, loom_now() - start);
}

void loom_costs_review(struct loom_lane *lane)
{
    lane->until_review = REVIEW_PERIOD;
    if (!lane->is_traced)
        return;
    update_pace(lane);
    uint8_t *length =
        loom_lane_start(lane, loom_mark_head(LOOM_MARK_LATER, LOOM_NOTE_PRICES), lane->time);
    uint8_t *at = length + 1;
    for (size_t type = 1; type < LOOM_CALL_TYPES; type++) {
        at = loom_varint_put(at, picoseconds(lane, costs[type].callee));
        at = loom_varint_put(at, picoseconds(lane, costs[type].caller));
        at = loom_varint_put(at, picoseconds(lane, costs[type].unwinding));
        lane->prices_ps[type] = picoseconds(lane, costs[type].callee + costs[type].caller);
    }
    *length = (uint8_t)(at - length - 1);
    loom_lane_commit(lane, at);
}

static unsigned active_probes(void)
{
    return atomic_load_explicit(&loom_active_probes, memory_order_relaxed) &
           ((1U << LOOM_MAX_PROBES) - 1);
}

void loom_costs_set(enum loom_call_type type, struct loom_cost cost)
{
    costs[type].callee = cost.callee;
    costs[type].caller = cost.caller;
    costs[type].unwinding = cost.unwinding;
    costs[type].skipped = cost.skipped;
    struct loom_marker *marker = loom_own_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    for (unsigned bits = active_probes(); bits; bits &= bits - 1)
        if (marker->lanes[loom_lowest(bits)])
            marker->lanes[loom_lowest(bits)]->until_review = 0;
    loom_marker_release(marker);
}

static inline void owe(struct loom_lane *lane, float paces)
{
    if (--lane->until_pace < 0) {
        lane->until_pace = REVIEW_PERIOD;
        update_pace(lane);
    }
    uint32_t price_ps = picoseconds(lane, paces);
    lane->owed_ps += price_ps;
    lane->preemption.priced_ps += price_ps;
}

void loom_costs_skip(enum loom_call_type type)
{
    struct loom_marker *marker = loom_own_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    float paces = atomic_load_explicit(&costs[type].skipped, memory_order_relaxed);
    for (unsigned bits = active_probes(); bits; bits &= bits - 1)
        if (marker->lanes[loom_lowest(bits)])
            owe(marker->lanes[loom_lowest(bits)], paces);
    loom_marker_release(marker);
}

struct loom_effort loom_effort_begin(void)
{
    const struct loom_marker *marker = loom_own_marker();
    return (struct loom_effort){loom_now(), marker ? marker->effort_ns : 0};
}

static void owe_effort(struct loom_marker *marker, struct loom_effort effort)
{
    uint64_t whole_ns = effort.earlier_ns + loom_now() - effort.start_ns;
    uint64_t spent_ns = whole_ns > marker->effort_ns ? whole_ns - marker->effort_ns : 0;
    marker->effort_ns = whole_ns;
    for (unsigned bits = active_probes(); bits; bits &= bits - 1)
        if (marker->lanes[loom_lowest(bits)])
            loom_lane_owe(marker->lanes[loom_lowest(bits)], spent_ns);
}

void loom_effort_end(struct loom_effort effort)
{
    struct loom_marker *marker = loom_own_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    owe_effort(marker, effort);
    loom_marker_release(marker);
}

void loom_aside_at_cost(struct loom_marker *marker, void (*work)(void *argument), void *argument)
{
    struct loom_effort effort = loom_effort_begin();
    loom_aside(work, argument);
    owe_effort(marker, effort);
}

void loom_costs_owe_reading(struct loom_lane *lane, uint32_t name, uint64_t start_ns)
{
    if (!lane->is_traced)
        return;
    uint64_t time_ns = loom_now() - start_ns;
    loom_lane_owe(lane, time_ns);
    lane->preemption.priced_ps += lane->prices_ps[loom_call_types[name]];
    /* Registers are read in less. */
    bool was_system_call = (float)time_ns > lane->pace / 2;
    owe(lane, AROUND_READING + (was_system_call ? AFTER_SYSTEM_CALL : 0));
}

void loom_costs_share(struct loom_marker *marker, unsigned lanes, uint32_t name)
{
    unsigned type = loom_call_types[name];
    float further = lanes ? FURTHER_LANE * (float)(__builtin_popcount(lanes) - 1) : 0;
    float whole = costs[type].callee + costs[type].caller + further;
    for (unsigned bits = active_probes(); bits; bits &= bits - 1)
        if (marker->lanes[loom_lowest(bits)])
            owe(marker->lanes[loom_lowest(bits)],
                lanes & 1U << loom_lowest(bits) ? further : whole);
}
