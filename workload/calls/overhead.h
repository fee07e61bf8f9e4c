/* Works out how much of one thread's time so far was the tracer's. Whoever adds up times takes that
 * from the clock first. It never gains more than the clock does, so no time becomes negative, and
 * own times still add up to totals. */
#ifndef LOOM_CALLS_OVERHEAD_H
#define LOOM_CALLS_OVERHEAD_H

#include "workload/record/marks.h"

/* A price is a mean, so what a call was too short to pay stays owed, but no more than this. Beyond
 * that the price is wrong, and must not eat into later work or sleep. */
#define LOOM_MOST_DEBT_PS 2000000

/* A call that is open. */
struct loom_debtor {
    uint32_t debt_ps;
    uint8_t type;
    uint8_t levels; /* of the calls inside it so far, up to LOOM_DEEP */
};

/* Ready for use when zeroed. */
struct loom_overhead {
    uint64_t ns;        /* that the marks so far have in them */
    uint64_t folded_ns; /* that was taken out before they were written */
    struct loom_price prices[LOOM_CALL_TYPES];
    uint64_t last_ns;
    struct loom_debtor innermost;
    struct loom_bytes callers; /* the debtors around it. If it has failed, memory ran out. */
};

/* Returns what the step adds to the debt. */
uint64_t loom_overhead_take_note(struct loom_overhead *overhead, const struct loom_step *step);

static inline void loom_overhead_enter(struct loom_overhead *overhead, unsigned type)
{
    struct loom_bytes *callers = &overhead->callers;
    size_t size = sizeof overhead->innermost;
    if (callers->capacity - callers->size >= size || loom_bytes_reserve(callers, size)) {
        *(struct loom_debtor *)(void *)(callers->data + callers->size) = overhead->innermost;
        callers->size += size;
    }
    overhead->innermost = (struct loom_debtor){overhead->prices[type].callee_ps, (uint8_t)type};
}

/* The caller takes over what is still owed. */
static inline void loom_overhead_leave(struct loom_overhead *overhead)
{
    struct loom_debtor callee = overhead->innermost;
    overhead->callers.size -= sizeof callee;
    struct loom_debtor caller =
        *(struct loom_debtor *)(void *)(overhead->callers.data + overhead->callers.size);
    bool was_deep = callee.levels == LOOM_DEEP;
    caller.debt_ps += callee.debt_ps + (was_deep ? overhead->prices[callee.type].unwinding_ps : 0);
    if (callee.levels >= caller.levels)
        caller.levels = was_deep ? LOOM_DEEP : callee.levels + 1;
    overhead->innermost = caller;
}

/* Takes each step of a decoder, at the time `now_ns`. `type` is that of the step's name. */
static inline void loom_overhead_take(struct loom_overhead *overhead, const struct loom_step *step,
                                      unsigned type, uint64_t now_ns)
{
    uint64_t debt_ps = overhead->innermost.debt_ps;
    if (step->kind == LOOM_MARK_CALL)
        debt_ps += overhead->prices[type].caller_ps;
    else if (step->kind == LOOM_MARK_LATER)
        debt_ps += loom_overhead_take_note(overhead, step);

    uint64_t gain_ns = now_ns > overhead->last_ns ? now_ns - overhead->last_ns : 0;
    uint64_t paid_ns = debt_ps / 1000 < gain_ns ? debt_ps / 1000 : gain_ns;
    overhead->last_ns += gain_ns;
    overhead->ns += paid_ns;
    debt_ps -= 1000 * paid_ns;
    overhead->innermost.debt_ps =
        debt_ps < LOOM_MOST_DEBT_PS ? (uint32_t)debt_ps : LOOM_MOST_DEBT_PS;

    if (step->kind == LOOM_MARK_CALL)
        loom_overhead_enter(overhead, type);
    else if (step->kind == LOOM_MARK_RESUMED_CALL)
        loom_overhead_enter(overhead, LOOM_CALL_NO_TYPE);
    else if (step->kind == LOOM_MARK_RETURN && overhead->callers.size)
        loom_overhead_leave(overhead);
}

/* No further marks follow from those so far. The sums and the prices stay. */
void loom_overhead_rest(struct loom_overhead *overhead);

#endif
