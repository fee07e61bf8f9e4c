#include "workload/counters/counters.h"

#include <errno.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/counters/fit.h"

/* An event was left out, so the plan has changed. */
#define PLAN_AGAIN 1

struct opening {
    struct loom_counters *counters;
    struct loom_machine *machine;
    int pid;
    struct loom_error *error;
};

static int diagnose(const struct opening *opening, const struct loom_planned_group *planned,
                    size_t failed, int code)
{
    const struct loom_member *member = LOOM_AT(struct loom_member, planned->members, failed);
    if (loom_is_exhaustion(code))
        return loom_fail_system(opening->error, code, "open the events");
    if (code == ESRCH)
        return loom_fail(opening->error, LOOM_FAULT_LAUNCH, code,
                         "The target was killed before it could start.");
    if ((code == EINVAL || code == ENOSPC) && failed > 0 &&
        member->source->kind != LOOM_SOURCE_SOFTWARE &&
        loom_source_try(member->event, member->source) == 0)
        return loom_fit_refuse(planned, opening->error);
    loom_event_explain(member->event, member->source, opening->machine, code);
    return PLAN_AGAIN;
}

static int open_replica(const struct opening *opening, const struct loom_planned_group *planned,
                        struct loom_site site)
{
    struct loom_replica *replica = loom_list_add(&opening->counters->replicas, sizeof *replica);
    if (!replica)
        return loom_fail_memory(opening->error);
    replica->offset = opening->counters->width;
    replica->is_software = !planned->hardware.source;
    replica->starts_at_exec = !planned->cpus;
    struct perf_event_attr options = {
        .disabled = 1,
        .inherit = !planned->cpus,
        .enable_on_exec = replica->starts_at_exec,
    };
    int status = loom_group_open(&replica->group, planned->members.items, planned->members.count,
                                 &options, site);
    return status < 0 ? diagnose(opening, planned, replica->group.size, -status) : 0;
}

static int open_planned(const struct opening *opening, const struct loom_planned_group *planned)
{
    if (!planned->cpus)
        return open_replica(opening, planned, (struct loom_site){.pid = opening->pid, .cpu = -1});

    struct loom_list cpus = {0};
    int status = 0;
    if (!loom_parse_ranges(planned->cpus, &cpus))
        status = loom_fail(opening->error, LOOM_FAULT_SYSTEM, EINVAL,
                           "The kernel's list of CPUs, '%s', can't be read.", planned->cpus);
    LOOM_EACH(int, cpu, cpus)
        if (status == 0)
            status = open_replica(opening, planned, (struct loom_site){.pid = -1, .cpu = *cpu});
    loom_list_free(&cpus);
    return status;
}

int loom_counters_open(struct loom_counters *counters, struct loom_list *events,
                       struct loom_machine *machine, int pid, struct loom_error *error)
{
    struct opening opening = {counters, machine, pid, error};
    int status;
    do {
        loom_counters_close(counters);
        status = loom_plan(events, &counters->plan) ? 0 : loom_fail_memory(error);
        LOOM_EACH(struct loom_planned_group, planned, counters->plan) {
            if (status == 0)
                status = open_planned(&opening, planned);
            counters->width += 2 + planned->members.count;
        }
    } while (status == PLAN_AGAIN);

    LOOM_EACH(struct loom_planned_group, planned, counters->plan)
        if (status == 0)
            status = loom_fit_check(planned, error);
    return status;
}

void loom_counters_start(const struct loom_counters *counters)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        if (!replica->starts_at_exec)
            loom_group_enable(&replica->group, true);
}

int loom_counters_read(struct loom_counters *counters, uint64_t *reading)
{
    memset(reading, 0, counters->width * sizeof *reading);
    LOOM_EACH(struct loom_replica, replica, counters->replicas) {
        /* A CPU that went offline keeps its last reading. */
        int status = loom_group_read(&replica->group);
        if (status < 0 && status != -ENODEV)
            return status;
        const uint64_t *buffer = replica->group.buffer;
        uint64_t *sum = reading + replica->offset;
        sum[0] += buffer[LOOM_READ_ENABLED];
        if (!replica->is_software && buffer[LOOM_READ_ENABLED] > buffer[LOOM_READ_RUNNING])
            sum[1] += buffer[LOOM_READ_ENABLED] - buffer[LOOM_READ_RUNNING];
        for (size_t i = 0; i < replica->group.size; i++)
            sum[2 + i] += buffer[LOOM_READ_VALUES + i];
    }
    return 0;
}

void loom_counters_close(struct loom_counters *counters)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        loom_group_close(&replica->group);
    loom_list_free(&counters->replicas);
    loom_plan_free(&counters->plan);
    counters->width = 0;
}
