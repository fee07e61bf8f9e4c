#include "workload/selection/columns.h"

#include "workload/counters/plan.h"

static char *unless_empty(char *text)
{
    return text[0] ? text : NULL;
}

/* The column borrows its texts from the event. */
static bool describe_column(struct loom_column *column, struct loom_event *event,
                            const struct loom_list *plan)
{
    *column = (struct loom_column){
        .name = event->name,
        .generic = (char *)event->generic,
        .unit = unless_empty(event->unit),
        .reason = unless_empty(event->reason),
        .note = unless_empty(event->note),
        .scale = event->scale,
        .modes = event->ignores_modes ? LOOM_MODE_ALL : event->modes,
        .flags = (event->user_only ? LOOM_COLUMN_USER_ONLY : 0) |
                 (event->machine_wide ? LOOM_COLUMN_MACHINE_WIDE : 0) |
                 (event->raw_code ? LOOM_COLUMN_RAW_CODE : 0) |
                 (event->cpu >= 0 ? LOOM_COLUMN_PER_CPU : 0),
        .cpu = event->cpu >= 0 ? (uint64_t)event->cpu : 0,
        .group = event->group,
    };
    LOOM_EACH(struct loom_source, source, event->sources) {
        struct loom_seat seat;
        if (!loom_plan_find(plan, (struct loom_member){event, source}, &seat))
            continue;
        struct loom_operand *operand = loom_list_add(&column->operands, sizeof *operand);
        if (!operand)
            return false;
        *operand = (struct loom_operand){seat.group, seat.member, source->term, source->weight};
    }
    return true;
}

void loom_put_run(struct loom_bytes *out, struct loom_run run, const struct loom_list *events,
                  const struct loom_list *plan)
{
    LOOM_EACH(struct loom_event, event, *events) {
        struct loom_column *column = loom_list_add(&run.columns, sizeof *column);
        out->failed |= !column || !describe_column(column, event, plan);
    }
    LOOM_EACH(struct loom_planned_group, group, *plan) {
        struct loom_group_shape *shape = loom_list_add(&run.groups, sizeof *shape);
        out->failed |= !shape;
        if (shape)
            shape->size = group->members.count;
    }
    loom_put_record(out, LOOM_RECORD_RUN, &loom_run_schema, &run);

    LOOM_EACH(struct loom_column, column, run.columns)
        loom_list_free(&column->operands);
    loom_list_free(&run.columns);
    loom_list_free(&run.groups);
}
