/* Makes one column's values out of rows of raw readings. */
#ifndef LOOM_ANALYSIS_ROWS_FORMULA_H
#define LOOM_ANALYSIS_ROWS_FORMULA_H

#include "workload/analysis/rows/facts.h"

/* In place of the count of an interval in which the event was not counted. */
#define LOOM_MISSING INT64_MIN

/* Ready for loom_formula_build() when zeroed. Its figures are cumulative. */
struct loom_formula {
    struct loom_list terms;
    uint64_t count; /* in two's complement, because a weight may be negative */
    uint64_t raw;
    uint64_t running;
    uint64_t lost;
    bool is_counted; /* in the last interval */
    bool starts_at_exec;
};

/* Returns 0, -ENOMEM, or -EBADMSG if an operand is not in the run's groups. */
int loom_formula_build(struct loom_formula *formula, const struct loom_column *column,
                       const struct loom_run *run);

void loom_formula_advance(struct loom_formula *formula, const uint64_t *row, bool last);
/* If the column is just one field in all the rows from `first` to `last`, with nothing to add up or
 * to scale, returns the index of that field. Otherwise returns 0. */
size_t loom_formula_plain_field(const struct loom_formula *formula, const uint64_t *first,
                                const uint64_t *last);

struct loom_total loom_formula_total(const struct loom_formula *formula, bool was_counted,
                                     uint64_t count);

/* What `row` comes to as the only one. The formula stays as it is. */
struct loom_total loom_formula_once(const struct loom_formula *formula, const uint64_t *row);

void loom_formula_free(struct loom_formula *formula);

#endif
