#include "workload/analysis/rows/formula.h"

#include <errno.h>

#include "workload/base/scaling.h"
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
                       const struct loom_run *run)
{
    const struct loom_list *groups = &run->groups;
    formula->starts_at_exec = !run->pid && !run->cgroup && !run->system_wide;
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

static inline void add_term(struct loom_formula *sum, const struct term *term,
                            struct loom_scaler *scaler, const uint64_t *row, bool last)
{
    struct loom_reading reading = read_term(term, row);
    /* A thread that we attached to may just have slept. A program has run at least up to its first
     * instruction, so for it this says that the kernel removed the counter. */
    sum->is_counted &=
        loom_scaler_advance(scaler, reading, last) && (reading.enabled > 0 || !sum->starts_at_exec);
    sum->count += (uint64_t)term->weight * loom_scaler_total(scaler);
    sum->raw += (uint64_t)term->weight * scaler->value;
    sum->running += scaler->running;
    sum->lost += scaler->lost;
}

static struct loom_formula empty_sum(const struct loom_formula *formula)
{
    return (struct loom_formula){
        .terms = formula->terms, .is_counted = true, .starts_at_exec = formula->starts_at_exec};
}

void loom_formula_advance(struct loom_formula *formula, const uint64_t *row, bool last)
{
    struct loom_formula sum = empty_sum(formula);
    LOOM_EACH(struct term, term, sum.terms)
        add_term(&sum, term, &term->scaler, row, last);
    *formula = sum;
}

size_t loom_formula_plain_field(const struct loom_formula *formula, const uint64_t *first,
                                const uint64_t *last)
{
    const struct term *term = formula->terms.items;
    if (formula->terms.count != 1 || term->parts.count != 1 || term->weight != 1 || formula->lost)
        return 0;
    /* Time waiting never shrinks, so the last row speaks for all. */
    const struct part *part = term->parts.items;
    bool was_enabled =
        first[part->group + LOOM_GROUP_ENABLED] && last[part->group + LOOM_GROUP_ENABLED];
    return !last[part->group + LOOM_GROUP_WAITING] && (was_enabled || !formula->starts_at_exec)
               ? part->value
               : 0;
}

struct loom_total loom_formula_total(const struct loom_formula *formula, bool was_counted,
                                     uint64_t count)
{
    enum loom_status status = formula->lost ? LOOM_STATUS_ESTIMATED : LOOM_STATUS_EXACT;
    if (!formula->terms.count)
        status = LOOM_STATUS_UNSUPPORTED;
    else if (!was_counted)
        status = LOOM_STATUS_NOT_COUNTED;
    return (struct loom_total){status, (int64_t)count, (int64_t)formula->raw, formula->running,
                               formula->lost};
}

struct loom_total loom_formula_once(const struct loom_formula *formula, const uint64_t *row)
{
    struct loom_formula sum = empty_sum(formula);
    LOOM_EACH(struct term, term, sum.terms)
        add_term(&sum, term, &(struct loom_scaler){0}, row, true);
    return loom_formula_total(&sum, sum.is_counted, sum.count);
}

void loom_formula_free(struct loom_formula *formula)
{
    LOOM_EACH(struct term, term, formula->terms)
        loom_list_free(&term->parts);
    loom_list_free(&formula->terms);
}
