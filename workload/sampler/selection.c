#include "workload/sampler/selection.h"

#include <errno.h>
#include <stdio.h>

#include "workload/base/text.h"
#include "workload/record/rows.h"

static bool lists_cpu(const char *list, int cpu)
{
    struct loom_list cpus = {0};
    bool found = false;
    loom_parse_ranges(list, &cpus);
    LOOM_EACH(int, listed, cpus)
        found |= *listed == cpu;
    loom_list_free(&cpus);
    return found;
}

/* Adds the part of `whole` that is on one CPU, if it has one. */
static bool add_part(struct loom_selection *selection, const struct loom_event *whole, int cpu,
                     const char *cpu_name)
{
    struct loom_event part = *whole;
    part.sources = (struct loom_list){0};
    part.cpu = cpu;
    bool has_room = true;
    LOOM_EACH(struct loom_source, source, whole->sources) {
        if (!has_room || !lists_cpu(source->cpus, cpu))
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

static int add(struct loom_selection *selection, const struct loom_request *request,
               const struct loom_wanted *wanted, struct loom_error *error)
{
    enum loom_scope scope = request->system_wide ? LOOM_SCOPE_MACHINE
                            : request->cgroup    ? LOOM_SCOPE_CGROUP
                                                 : LOOM_SCOPE_THREADS;
    struct loom_event event;
    int status = loom_event_resolve_in(&event, &selection->machine, wanted->name, scope, error);
    event.group = (unsigned)wanted->group;
    if (status == 0 && request->per_cpu && loom_event_is_usable(&event)) {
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

int loom_selection_make(struct loom_selection *selection, const struct loom_request *request,
                        struct loom_error *error)
{
    int status = 0;
    loom_machine_init(&selection->machine, "/sys");
    LOOM_EACH(struct loom_wanted, wanted, request->events)
        if (status == 0)
            status = add(selection, request, wanted, error);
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
