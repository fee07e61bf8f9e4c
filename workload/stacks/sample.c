#include "workload/stacks/sample.h"

struct words {
    const uint64_t *at;
    size_t left;
    bool has_failed;
};

static const uint64_t *take(struct words *words, uint64_t count)
{
    words->has_failed |= count > words->left;
    if (words->has_failed)
        return NULL;
    words->at += count;
    words->left -= count;
    return words->at - count;
}

static uint64_t take_one(struct words *words)
{
    const uint64_t *word = take(words, 1);
    return word ? *word : 0;
}

/* A marker says whose addresses follow. A guest's are of no use here. */
static void split_chain(const uint64_t *chain, size_t count, struct loom_sample *sample)
{
    struct loom_chain *part = NULL;
    for (size_t i = 0; i < count; i++) {
        if (chain[i] >= (uint64_t)PERF_CONTEXT_MAX) {
            part = chain[i] == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
                   : chain[i] == (uint64_t)PERF_CONTEXT_USER ? &sample->user
                                                             : NULL;
            if (part)
                *part = (struct loom_chain){chain + i + 1};
        } else if (part) {
            part->count++;
        }
    }
}

bool loom_sample_parse(const struct perf_event_header *record, uint64_t period,
                       struct loom_sample *sample)
{
    struct words words = {(const void *)(record + 1), record->size / 8U - (record->size >= 8)};
    *sample = (struct loom_sample){0};
    uint64_t ids = take_one(&words);
    sample->pid = (int)(uint32_t)ids;
    sample->tid = (int)(uint32_t)(ids >> 32);
    sample->time_ns = take_one(&words);
    sample->weight = period ? period : take_one(&words);
    uint64_t count = take_one(&words);
    const uint64_t *chain = take(&words, count);
    if (chain)
        split_chain(chain, count, sample);

    struct loom_context *context = &sample->context;
    sample->abi = take_one(&words);
    const uint64_t *registers = sample->abi ? take(&words, LOOM_REGISTERS) : NULL;
    for (size_t i = 0; registers && i < LOOM_REGISTERS; i++)
        context->registers[LOOM_DWARF_NUMBER(i)] = registers[i];
    uint64_t room = take_one(&words);
    context->stack = (const uint8_t *)take(&words, room / 8);
    context->stack_start = context->registers[LOOM_SP];
    context->stack_size = room ? take_one(&words) : 0;
    sample->is_copy_full = room && context->stack_size == room;
    return !words.has_failed && context->stack_size <= room / 8 * 8;
}

/* Other records than samples end with the thread's ids and the time. */
uint64_t loom_record_time(const struct perf_event_header *record)
{
    const uint64_t *words = (const void *)record;
    return words[record->type == PERF_RECORD_SAMPLE ? 2 : record->size / 8 - 1];
}
