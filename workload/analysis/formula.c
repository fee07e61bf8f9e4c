#include "workload/analysis/formula.h"

#include <errno.h>

#include "workload/counters/scaling.h"
#include "workload/record/rows.h"

/* Where in a row one counter is. */
struct part {
    size_t group;
    size_t value;
    bool counts;
};

struct term {
    uint64_t id;
    int64_t weight;
    struct loom_list parts;
    struct loom_scaler scaler;
};

static struct term *term_of(struct loom_formula *formula, uint64_t id)
{
    LOOM_EACH(struct term, term, formula->terms)
        if (term->id == id)
            return term;
    struct term *added = loom_list_add(&formula->terms, sizeof *added);
    if (added)
        added->id = id;
    return added;
}

int loom_formula_build(struct loom_formula *formula, const struct loom_column *column,
                       const struct loom_list *groups)
{
    const struct loom_group_shape *shapes = groups->items;
    if (column->operands.count > LOOM_MAX_ROW_WIDTH)
        return -EBADMSG;
    LOOM_EACH(struct loom_operand, operand, column->operands) {
        if (operand->group >= groups->count || operand->member >= shapes[operand->group].size)
            return -EBADMSG;
        size_t offset = LOOM_ROW_GROUPS;
        for (size_t i = 0; i < operand->group; i++)
            offset += LOOM_GROUP_VALUES + shapes[i].size;

        struct term *term = term_of(formula, operand->term);
        struct part *part = term ? loom_list_add(&term->parts, sizeof *part) : NULL;
        if (!part)
            return -ENOMEM;
        *part =
            (struct part){offset, offset + LOOM_GROUP_VALUES + operand->member, operand->weight};
        if (operand->weight)
            term->weight = operand->weight;
    }
    return 0;
}

static struct loom_reading read_term(const struct term *term, const uint64_t *row)
{
    struct loom_reading whole = {.enabled = UINT64_MAX};
    LOOM_EACH(struct part, part, term->parts) {
        uint64_t enabled = row[part->group + LOOM_GROUP_ENABLED];
        uint64_t running = enabled - row[part->group + LOOM_GROUP_WAITING];
        loom_reading_join(
            &whole, (struct loom_reading){part->counts ? row[part->value] : 0, enabled, running});
    }
    return whole;
}

void loom_formula_advance(struct loom_formula *formula, const uint64_t *row, bool last)
{
    struct loom_formula next = {.terms = formula->terms, .is_counted = true};
    LOOM_EACH(struct term, term, next.terms) {
        struct loom_reading reading = read_term(term, row);
        /* A counter that was never enabled saw nothing, which is not to say that nothing happened.
         */
        next.is_counted &= loom_scaler_advance(&term->scaler, reading, last) && reading.enabled > 0;
        next.count += (uint64_t)term->weight * loom_scaler_total(&term->scaler);
        next.raw += (uint64_t)term->weight * term->scaler.value;
        next.running += term->scaler.running;
        next.lost += term->scaler.lost;
    }
    *formula = next;
}

void loom_formula_free(struct loom_formula *formula)
{
    LOOM_EACH(struct term, term, formula->terms)
        loom_list_free(&term->parts);
    loom_list_free(&formula->terms);
}
