#include "workload/export/html/sampled.h"

struct stack {
    uint32_t path;
    uint64_t weight; /* these two are of the current slice */
    uint64_t samples;
};

static uint32_t function_of(const struct loom_stack_table *table, uint32_t stack)
{
    uint32_t place = LOOM_AT(struct loom_stack, table->stacks, stack)->place;
    return (uint32_t)LOOM_NAMED(loom_place, table, places, place)->function;
}

static uint32_t callers_of(const struct loom_stack_table *table, uint32_t stack)
{
    return LOOM_AT(struct loom_stack, table->stacks, stack)->callers;
}

/* Stack 0 is one that damage has lost, and so is its function. */
static void find_paths(struct loom_sampled *sampled, const struct loom_stack_table *table)
{
    struct loom_exporter *exporter = sampled->ledger->exporter;
    for (uint32_t id = (uint32_t)sampled->stacks.count; id < table->stacks.count; id++) {
        struct stack *stack = loom_exporter_slot(exporter, &sampled->stacks, id, sizeof *stack);
        if (!stack)
            return;
        uint32_t callers = callers_of(table, id);
        uint32_t parent = callers ? LOOM_AT(struct stack, sampled->stacks, callers)->path : 0;
        stack->path = loom_bounded_child(&sampled->paths, parent, function_of(table, id));
    }
    loom_exporter_slot(exporter, &sampled->rounds, table->names.functions.count, sizeof(uint64_t));
}

static void enter_stack(struct loom_sampled *sampled, uint32_t id, uint64_t time_ns)
{
    struct loom_ledger *ledger = sampled->ledger;
    const struct loom_stack_table *table = ledger->exporter->stacks.table;
    struct stack *stack = LOOM_AT(struct stack, sampled->stacks, id);
    enum loom_book book = LOOM_BOOK_SAMPLED_PATHS;
    loom_ledger_add(ledger, book, stack->path, LOOM_OWN, time_ns, stack->weight);
    loom_ledger_add(ledger, book, stack->path, LOOM_TIMES, time_ns, stack->samples);
    book = LOOM_BOOK_SAMPLED_FUNCTIONS;
    loom_ledger_add(ledger, book, function_of(table, id), LOOM_OWN, time_ns, stack->weight);
    loom_ledger_add(ledger, book, function_of(table, id), LOOM_TIMES, time_ns, stack->samples);
    sampled->round++;
    do {
        uint32_t function = function_of(table, id);
        uint64_t *round = LOOM_AT(uint64_t, sampled->rounds, function);
        if (*round != sampled->round)
            loom_ledger_add(ledger, book, function, LOOM_TOTAL, time_ns, stack->weight);
        *round = sampled->round;
    } while ((id = callers_of(table, id)));
    stack->weight = stack->samples = 0;
}

static void enter_pending(struct loom_sampled *sampled, uint64_t time_ns)
{
    const uint32_t *ids = (const void *)sampled->pending.data;
    for (size_t i = 0; i < sampled->pending.size / sizeof *ids; i++)
        enter_stack(sampled, ids[i], time_ns);
    sampled->pending.size = 0;
}

static uint64_t slice_of(const struct loom_ledger *ledger, uint64_t time_ns)
{
    return loom_axis_has(&ledger->axis, time_ns)
               ? (time_ns - ledger->axis.start_ns) / loom_ledger_slice_ns(ledger)
               : UINT64_MAX;
}

/* A stack's frames are walked once for each slice that has it, and not for each sample. */
void loom_sampled_take(struct loom_sampled *sampled)
{
    struct loom_exporter *exporter = sampled->ledger->exporter;
    find_paths(sampled, exporter->stacks.table);
    uint64_t first_ns = 0;
    LOOM_EACH(struct loom_stack_sample, sample, exporter->stacks.samples) {
        if (exporter->error.code)
            return;
        if (slice_of(sampled->ledger, sample->time_ns) != slice_of(sampled->ledger, first_ns)) {
            enter_pending(sampled, first_ns);
            first_ns = sample->time_ns;
        }
        struct stack *stack = LOOM_AT(struct stack, sampled->stacks, sample->stack);
        if (stack->samples++ == 0)
            loom_bytes_append(&sampled->pending, &sample->stack, sizeof sample->stack);
        stack->weight += sample->weight;
    }
    if (loom_exporter_require(exporter, !sampled->pending.failed))
        enter_pending(sampled, first_ns);
}

void loom_sampled_free(struct loom_sampled *sampled)
{
    loom_trie_free(&sampled->paths);
    loom_list_free(&sampled->stacks);
    loom_bytes_free(&sampled->pending);
    loom_list_free(&sampled->rounds);
}
