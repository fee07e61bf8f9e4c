#include "workload/calls/nester.h"

/* A program that never ends its regions would otherwise make each return slower than the last. */
#define MOST_RESUMED_REGIONS 32

static struct loom_nested *entries(const struct loom_nester *nester)
{
    return (struct loom_nested *)(void *)nester->stack.data;
}

static size_t depth(const struct loom_nester *nester)
{
    return nester->stack.size / sizeof(struct loom_nested);
}

static size_t open_entries(const struct loom_nester *nester, uint32_t name)
{
    size_t count = loom_map_get(&nester->open_regions, name);
    return count == LOOM_ABSENT ? 0 : count;
}

static bool push(struct loom_nester *nester, struct loom_nested entry)
{
    if (nester->stack.capacity - nester->stack.size < sizeof entry &&
        !loom_bytes_reserve(&nester->stack, sizeof entry))
        return false;
    entries(nester)[depth(nester)] = entry;
    nester->stack.size += sizeof entry;
    nester->calls += entry.is_call;
    return entry.is_call ||
           loom_map_set(&nester->open_regions, entry.name, open_entries(nester, entry.name) + 1);
}

static void pop(struct loom_nester *nester, loom_emitter *emit, void *context)
{
    nester->stack.size -= sizeof(struct loom_nested);
    struct loom_nested entry = entries(nester)[depth(nester)];
    nester->calls -= entry.is_call;
    if (!entry.is_call)
        loom_map_place(&nester->open_regions, entry.name)->value_plus_one--;
    emit(context,
         &(struct loom_step){entry.is_call ? LOOM_MARK_RETURN : LOOM_MARK_END, entry.name});
}

static bool closes(const struct loom_step *step, struct loom_nested entry)
{
    if (step->kind == LOOM_MARK_RETURN)
        return entry.is_call;
    return !entry.is_call && (step->name == LOOM_INNERMOST || step->name == entry.name);
}

static bool leave(struct loom_nester *nester, const struct loom_step *step, loom_emitter *emit,
                  void *context)
{
    size_t count = depth(nester);
    size_t candidates = step->kind == LOOM_MARK_RETURN ? nester->calls
                        : step->name == LOOM_INNERMOST ? count - nester->calls
                                                       : open_entries(nester, step->name);
    if (!candidates)
        return true;
    do
        pop(nester, emit, context);
    while (!closes(step, entries(nester)[depth(nester)]));

    /* Those that were in the way still lie above the stack's end. */
    bool has_room = true;
    size_t regions = 0;
    for (size_t i = depth(nester) + 1; i < count && has_room; i++) {
        struct loom_nested entry = entries(nester)[i];
        if (!entry.is_call && ++regions > MOST_RESUMED_REGIONS)
            continue;
        has_room = push(nester, entry);
        emit(context, &(struct loom_step){entry.is_call ? LOOM_MARK_RESUMED_CALL : LOOM_MARK_RESUME,
                                          entry.name});
    }
    return has_room;
}

bool loom_nester_take(struct loom_nester *nester, const struct loom_step *step, loom_emitter *emit,
                      void *context)
{
    switch (step->kind) {
    case LOOM_MARK_END:
    case LOOM_MARK_CHECKED_END:
    case LOOM_MARK_RETURN:
        return leave(nester, step, emit, context);
    case LOOM_MARK_CUT:
        loom_nester_close(nester, emit, context);
        return true;
    default:
        if (step->kind <= LOOM_MARK_RESUMED_CALL &&
            !push(nester, (struct loom_nested){step->name, loom_is_of_call(step->kind)}))
            return false;
        emit(context, step);
        return true;
    }
}

void loom_nester_close(struct loom_nester *nester, loom_emitter *emit, void *context)
{
    while (depth(nester))
        pop(nester, emit, context);
}

void loom_nester_free(struct loom_nester *nester)
{
    loom_bytes_free(&nester->stack);
    loom_map_free(&nester->open_regions);
    nester->calls = 0;
}
