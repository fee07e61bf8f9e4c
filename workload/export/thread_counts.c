#include "workload/export/thread_counts.h"

#include <string.h>

#include "workload/record/rows.h"

bool loom_odometer_take(struct loom_odometer *odometer, const struct loom_run *run,
                        struct loom_table *table, const uint64_t *now)
{
    /* An end that closes several entries shows its reading once for each. */
    if (odometer->formulas.count && odometer->time_ns == now[0])
        return true;
    odometer->time_ns = now[0];
    for (size_t i = odometer->formulas.count; i < run->columns.count; i++) {
        struct loom_formula *formula = loom_list_add(&odometer->formulas, sizeof *formula);
        if (!formula ||
            loom_formula_build(formula, LOOM_AT(struct loom_column, run->columns, i), run) < 0)
            return false;
    }
    memcpy(table->row + LOOM_ROW_GROUPS, now + 1, (table->width - LOOM_ROW_GROUPS) * sizeof *now);
    LOOM_EACH(struct loom_formula, formula, odometer->formulas)
        loom_formula_advance(formula, table->row, false);
    return true;
}

void loom_odometer_free(struct loom_odometer *odometer)
{
    LOOM_EACH(struct loom_formula, formula, odometer->formulas)
        loom_formula_free(formula);
    loom_list_free(&odometer->formulas);
}
