/* Ranges of addresses, which may nest or overlap, in a list that is sorted once and then searched.
 */
#ifndef LOOM_SYMBOLS_SPANS_H
#define LOOM_SYMBOLS_SPANS_H

#include "workload/base/containers.h"

struct loom_span {
    uint64_t start;
    uint64_t end;
    size_t value;
    size_t outer; /* the index of the nearest earlier span that ends later, or LOOM_ABSENT */
};

/* An empty range is left out, and so is one for which there is no memory. */
void loom_spans_add(struct loom_list *spans, uint64_t start, uint64_t end, size_t value);

void loom_spans_sort(struct loom_list *spans);

/* The innermost span that holds `address`, or NULL. Of equal spans, the lowest value wins. */
const struct loom_span *loom_spans_find(const struct loom_list *spans, uint64_t address);

#endif
