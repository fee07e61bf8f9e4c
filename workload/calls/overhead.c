#include "workload/calls/overhead.h"

static uint32_t get_price(struct loom_cursor *in)
{
    uint64_t price = loom_varint_get(in);
    return price <= LOOM_MOST_PRICE_PS ? (uint32_t)price : 0;
}

uint64_t loom_overhead_take_note(struct loom_overhead *overhead, const struct loom_step *step)
{
    const uint8_t *bytes = (const uint8_t *)step->text;
    struct loom_cursor in = {bytes, bytes + step->value, false};
    if (step->name == LOOM_NOTE_SPENT) {
        uint64_t spent_ns = loom_varint_get(&in);
        return spent_ns < UINT64_MAX / 2000 ? 1000 * spent_ns : 0;
    }
    if (step->name == LOOM_NOTE_TAKEN_OUT)
        overhead->folded_ns += loom_varint_get(&in);
    for (size_t type = 1; step->name == LOOM_NOTE_PRICES && type < LOOM_CALL_TYPES; type++) {
        overhead->prices[type].callee_ps = get_price(&in);
        overhead->prices[type].caller_ps = get_price(&in);
        overhead->prices[type].unwinding_ps = get_price(&in);
    }
    return 0;
}

void loom_overhead_rest(struct loom_overhead *overhead)
{
    loom_bytes_free(&overhead->callers);
    overhead->innermost = (struct loom_debtor){0};
}
