#include "workload/export/thread_counts.h"

#include <string.h>

#include "workload/record/rows.h"

bool loom_thread_counts_take(struct loom_thread_counts *totals, const struct loom_run *run,
                             struct loom_table *table, const uint64_t *now)
{
    /* An end that closes several entries shows its reading once for each. */
    if (totals->formulas.count && totals->time_ns == now[0])
        return true;
    totals->time_ns = now[0];
    for (size_t i = totals->formulas.count; i < run->columns.count; i++) {
        struct loom_formula *formula = loom_list_add(&totals->formulas, sizeof *formula);
        if (!formula ||
            loom_formula_build(formula, LOOM_AT(struct loom_column, run->columns, i), run) < 0)
            return false;
    }
    memcpy(table->row + LOOM_ROW_GROUPS, now + 1, (table->width - LOOM_ROW_GROUPS) * sizeof *now);
    LOOM_EACH(struct loom_formula, formula, totals->formulas)
        loom_formula_advance(formula, table->row, false);
    return true;
}

void loom_thread_counts_free(struct loom_thread_counts *totals)
{
    LOOM_EACH(struct loom_formula, formula, totals->formulas)
        loom_formula_free(formula);
    loom_list_free(&totals->formulas);
}
