#include "workload/sampler/describe.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/text.h"
#include "workload/record/records.h"
#include "workload/sampler/attach.h"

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
    for (size_t group = 0; group < plan->count; group++) {
        const struct loom_list *members =
            &LOOM_AT(struct loom_planned_group, *plan, group)->members;
        for (size_t i = 0; i < members->count; i++) {
            const struct loom_member *member = LOOM_AT(struct loom_member, *members, i);
            if (member->event != event)
                continue;
            struct loom_operand *operand = loom_list_add(&column->operands, sizeof *operand);
            if (!operand)
                return false;
            *operand =
                (struct loom_operand){group, i, member->source->term, member->source->weight};
        }
    }
    return true;
}

void loom_describe_run(struct loom_bytes *out, const struct loom_request *request,
                       const struct loom_list *events, const struct loom_counters *counters)
{
    char here[PATH_MAX];
    const struct loom_program *program = &request->program;
    struct loom_run run = {
        .argv = program->argv,
        .cwd = program->cwd ? program->cwd : getcwd(here, sizeof here),
        .period_ns = request->period_ns,
        .every = request->every,
        .trigger = request->trigger,
        .pid = request->pid,
        .cgroup = request->cgroup,
        .system_wide = request->system_wide,
    };
    if (request->pid)
        loom_read_command((int)request->pid, &run.pid_argv);
    LOOM_EACH(struct loom_event, event, *events) {
        struct loom_column *column = loom_list_add(&run.columns, sizeof *column);
        out->failed |= !column || !describe_column(column, event, &counters->plan);
    }
    LOOM_EACH(struct loom_planned_group, group, counters->plan) {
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
    loom_strings_free(&run.pid_argv);
}

void loom_describe_threads(struct loom_bytes *out, const struct loom_target *target,
                           const struct loom_counters *counters)
{
    _Static_assert(sizeof(struct loom_number) == sizeof(uint64_t), "a reading is a list of them");
    uint64_t *reading =
        target->thread_names.count ? calloc(counters->width, sizeof *reading) : NULL;
    for (size_t i = 0; reading && i < target->thread_names.count; i++) {
        int tid = *LOOM_AT(int, target->subject.threads, i);
        loom_counters_share(counters, tid, reading);
        struct loom_thread thread = {
            (uint64_t)tid, *LOOM_AT(char *, target->thread_names, i), {reading, counters->width}};
        loom_put_record(out, LOOM_RECORD_THREAD, &loom_thread_schema, &thread);
    }
    free(reading);
}

/* Appends one sentence for all events that share `first`'s reason, unless an earlier one has it. */
static void append_refusal(char *text, size_t size, const struct loom_list *events,
                           const struct loom_event *first)
{
    char names[400] = "";
    LOOM_EACH(struct loom_event, event, *events) {
        if (strcmp(event->reason, first->reason) != 0)
            continue;
        if (event < first)
            return;
        if (event == first || event->cpu < 0 || strcmp(event->name, event[-1].name) != 0)
            loom_append(names, sizeof names, "%s%s", names[0] ? ", " : "", event->name);
    }
    loom_append(text, size, "%sCannot count %s: %s", text[0] ? "\n" : "", names, first->reason);
}

int loom_require_events(const struct loom_list *events, bool strict, struct loom_error *error)
{
    char refusals[sizeof error->message] = "";
    bool any_usable = false;
    LOOM_EACH(struct loom_event, event, *events) {
        any_usable |= loom_event_is_usable(event);
        if (!loom_event_is_usable(event))
            append_refusal(refusals, sizeof refusals, events, event);
    }
    if (any_usable && !(strict && refusals[0]))
        return 0;
    return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EOPNOTSUPP, "%s", refusals);
}
