/* One thread's counts so far, scaled as the sampler's rows are. */
#ifndef LOOM_EXPORT_THREAD_COUNTS_H
#define LOOM_EXPORT_THREAD_COUNTS_H

#include "workload/analysis/rows/table.h"

/* Ready for use when zeroed. */
struct loom_thread_counts {
    struct loom_list formulas; /* one for each column */
    uint64_t time_ns;
};

/* Takes the time and the reading of a moment. False if out of memory. */
bool loom_thread_counts_take(struct loom_thread_counts *totals, const struct loom_run *run,
                             struct loom_table *table, const uint64_t *now);

/* LOOM_MISSING if the column was not counted since the reading before. */
static inline int64_t loom_thread_counts_count(const struct loom_thread_counts *totals,
                                               size_t column)
{
    const struct loom_formula *formula = LOOM_AT(struct loom_formula, totals->formulas, column);
    return formula->terms.count && formula->is_counted ? (int64_t)formula->count : LOOM_MISSING;
}

void loom_thread_counts_free(struct loom_thread_counts *totals);

#endif
