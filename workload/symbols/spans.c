#include "workload/symbols/spans.h"

#include <stdlib.h>

#include "workload/base/map.h"

void loom_spans_add(struct loom_list *spans, uint64_t start, uint64_t end, size_t value)
{
    struct loom_span *span = start < end ? loom_list_add(spans, sizeof *span) : NULL;
    if (span)
        *span = (struct loom_span){start, end, value, LOOM_ABSENT};
}

static int compare_spans(const void *left, const void *right)
{
    const struct loom_span *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value < b->value) - (a->value > b->value);
}

void loom_spans_sort(struct loom_list *spans)
{
    struct loom_span *all = spans->items;
    if (spans->count > 1)
        qsort(all, spans->count, sizeof *all, compare_spans);
    for (size_t i = 1; i < spans->count; i++) {
        size_t outer = i - 1;
        while (outer != LOOM_ABSENT && all[outer].end <= all[i].end)
            outer = all[outer].outer;
        all[i].outer = outer;
    }
}

const struct loom_span *loom_spans_find(const struct loom_list *spans, uint64_t address)
{
    const struct loom_span *all = spans->items;
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t at = low ? low - 1 : LOOM_ABSENT; at != LOOM_ABSENT; at = all[at].outer)
        if (address < all[at].end)
            return &all[at];
    return NULL;
}
