#include "workload/selection/selection.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/record/rows.h"

/* Adds the part of `whole` that is on one CPU, if it has one. */
static bool add_part(struct loom_selection *selection, const struct loom_event *whole, int cpu,
                     const char *cpu_name)
{
    struct loom_event part = *whole;
    part.sources = (struct loom_list){0};
    part.cpu = cpu;
    bool has_room = true;
    LOOM_EACH(struct loom_source, source, whole->sources) {
        if (!has_room || !loom_ranges_have(source->cpus, cpu))
            continue;
        struct loom_source *slot = loom_list_add(&part.sources, sizeof *slot);
        has_room = slot != NULL;
        if (slot) {
            *slot = *source;
            slot->cpus = cpu_name;
        }
    }
    if (has_room && !part.sources.count)
        return true;
    struct loom_event *slot = has_room ? loom_list_add(&selection->events, sizeof *slot) : NULL;
    if (slot)
        *slot = part;
    else
        loom_event_free(&part);
    return slot != NULL;
}

static int split_by_cpu(struct loom_selection *selection, const struct loom_event *whole,
                        struct loom_error *error)
{
    struct loom_list cpus = {0};
    const char *online = loom_machine_online_cpus(&selection->machine);
    bool has_room = online && loom_parse_ranges(online, &cpus);
    for (size_t i = 0; has_room && i < cpus.count; i++) {
        char name[16];
        int cpu = *LOOM_AT(int, cpus, i);
        snprintf(name, sizeof name, "%d", cpu);
        has_room = (i < selection->cpu_names.count ||
                    loom_strings_add(&selection->cpu_names, name, sizeof name)) &&
                   add_part(selection, whole, cpu, *LOOM_AT(char *, selection->cpu_names, i));
    }
    loom_list_free(&cpus);
    if (selection->events.count > LOOM_MAX_ROW_WIDTH / 4)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, E2BIG,
                         "These events on each CPU make more than the limit of %d columns. Count "
                         "fewer events.",
                         LOOM_MAX_ROW_WIDTH / 4);
    return has_room ? 0 : loom_fail_memory(error);
}

static int add(struct loom_selection *selection, const struct loom_wanted *wanted,
               enum loom_scope scope, bool per_cpu, struct loom_error *error)
{
    struct loom_event event;
    int status = loom_event_resolve_in(&event, &selection->machine, wanted->name, scope, error);
    event.group = (unsigned)wanted->group;
    if (status == 0 && per_cpu && loom_event_is_usable(&event)) {
        status = split_by_cpu(selection, &event, error);
    } else if (status == 0) {
        struct loom_event *slot = loom_list_add(&selection->events, sizeof *slot);
        if (slot) {
            *slot = event;
            return 0;
        }
        status = loom_fail_memory(error);
    }
    loom_event_free(&event);
    return status;
}

int loom_selection_make(struct loom_selection *selection, const struct loom_list *events,
                        enum loom_scope scope, bool per_cpu, struct loom_error *error)
{
    int status = 0;
    loom_machine_init(&selection->machine, "/sys");
    LOOM_EACH(struct loom_wanted, wanted, *events)
        if (status == 0)
            status = add(selection, wanted, scope, per_cpu, error);
    return status;
}

void loom_selection_free(struct loom_selection *selection)
{
    LOOM_EACH(struct loom_event, event, selection->events)
        loom_event_free(event);
    loom_list_free(&selection->events);
    loom_strings_free(&selection->cpu_names);
    loom_machine_free(&selection->machine);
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
