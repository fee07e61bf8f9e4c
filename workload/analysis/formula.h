/* Makes one column's values out of rows of raw readings. */
#ifndef LOOM_ANALYSIS_FORMULA_H
#define LOOM_ANALYSIS_FORMULA_H

#include "workload/record/records.h"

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
};

/* Returns 0, -ENOMEM, or -EBADMSG if an operand is not in `groups`. */
int loom_formula_build(struct loom_formula *formula, const struct loom_column *column,
                       const struct loom_list *groups);

void loom_formula_advance(struct loom_formula *formula, const uint64_t *row, bool last);
void loom_formula_free(struct loom_formula *formula);

#endif
