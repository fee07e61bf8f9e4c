#include "workload/counters/counters.h"

#include <errno.h>
#include <string.h>

#include "workload/base/process.h"
#include "workload/base/text.h"
#include "workload/counters/fit.h"

/* An event was left out, so the plan has changed. */
#define PLAN_AGAIN 1

struct opening {
    struct loom_counters *counters;
    struct loom_machine *machine; /* NULL for a copy */
    const struct loom_subject *subject;
    struct loom_error *error;
};

static int diagnose(const struct opening *opening, const struct loom_planned_group *planned,
                    size_t failed, int code)
{
    const struct loom_member *member = LOOM_AT(struct loom_member, planned->members, failed);
    if (loom_is_exhaustion(code) || !opening->machine)
        return loom_fail_system(opening->error, code, "open the events");
    if (code == ESRCH)
        return loom_fail_killed_early(opening->error);
    bool is_software = member->source->kind == LOOM_SOURCE_SOFTWARE;
    bool is_attached = !planned->cpus && !opening->subject->starts_at_exec;
    /* A thread may end between the leader and a member, and some kernels then give ENODEV. */
    if (code == ENODEV && is_attached && failed > 0 &&
        loom_source_try(member->event, member->source) == 0)
        return -EAGAIN;
    bool may_be_the_group = failed > 0 && (code == EINVAL || (code == ENOSPC && !is_software));
    /* Alone, an event shows whether a lack of permission is behind its EINVAL. */
    int alone = may_be_the_group ? -loom_source_try(member->event, member->source) : code;
    if (alone == EACCES || alone == EPERM)
        code = alone;
    if (alone == 0) {
        /* The kernel may swap the counters of a running thread with those of one that it has just
         * started, and the leader is then no longer on the thread that the member is opened on. */
        if (is_attached)
            return loom_fit_check(planned, opening->error) < 0 ? -opening->error->code : -EAGAIN;
        if (!is_software)
            return loom_fit_refuse(planned, opening->error);
    }
    loom_event_explain(member->event, member->source, opening->machine, code);
    return PLAN_AGAIN;
}

/* Sets inherit_thread, which the headers of Linux before 5.13 have no name for. */
static void leave_out_children(struct perf_event_attr *attr)
{
    uint64_t flags;
    char *place = (char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof flags;
    memcpy(&flags, place, sizeof flags);
    flags |= UINT64_C(1) << 35;
    memcpy(place, &flags, sizeof flags);
}

bool loom_can_leave_out_children(void)
{
    struct loom_event event = {.modes = LOOM_MODE_USER};
    struct loom_source source = {
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .inherit = 1}};
    leave_out_children(&source.attr);
    return loom_source_try(&event, &source) != -EINVAL;
}

static int open_replica(const struct opening *opening, const struct loom_planned_group *planned,
                        struct loom_site site)
{
    struct loom_replica *replica = loom_list_add(&opening->counters->replicas, sizeof *replica);
    if (!replica)
        return loom_fail_memory(opening->error);
    replica->offset = opening->counters->width;
    replica->is_software = !planned->hardware.source;
    replica->thread = planned->cpus ? 0 : site.pid;
    replica->starts_at_exec = !planned->cpus && opening->subject->starts_at_exec;
    enum loom_heirs heirs = opening->subject->heirs;
    bool is_direct = heirs == LOOM_HEIRS_NONE && loom_may_read_directly(planned);
    struct perf_event_attr options = {
        .disabled = 1,
        .inherit = !planned->cpus && heirs != LOOM_HEIRS_NONE,
        .enable_on_exec = replica->starts_at_exec,
        .config1 = is_direct * LOOM_DIRECT_CONFIG1,
    };
    if (options.inherit && heirs == LOOM_HEIRS_THREADS)
        leave_out_children(&options);
    int status = loom_group_open(&replica->group, planned->members.items, planned->members.count,
                                 &options, site);
    if (status == -ESRCH && !replica->starts_at_exec) {
        loom_group_close(&replica->group);
        opening->counters->replicas.count--;
        return 0;
    }
    if (status == 0 && is_direct)
        loom_direct_open(&replica->direct, &replica->group);
    return status < 0 ? diagnose(opening, planned, replica->group.size, -status) : 0;
}

static int open_on_threads(const struct opening *opening, const struct loom_planned_group *planned)
{
    size_t before = opening->counters->replicas.count;
    int status = 0;
    LOOM_EACH(int, thread, opening->subject->threads)
        if (status == 0)
            status = open_replica(opening, planned, (struct loom_site){.pid = *thread, .cpu = -1});
    if (status == 0 && opening->counters->replicas.count == before)
        return loom_fail(opening->error, LOOM_FAULT_ARGUMENT, ESRCH, "The target has ended.");
    return status;
}

static int open_on_cpus(const struct opening *opening, const struct loom_planned_group *planned)
{
    struct loom_site site = {.pid = -1};
    if (!planned->machine_wide)
        site = (struct loom_site){.pid = opening->subject->cgroup, .flags = PERF_FLAG_PID_CGROUP};
    struct loom_list cpus = {0};
    int status = 0;
    if (!loom_parse_ranges(planned->cpus, &cpus))
        status = loom_fail(opening->error, LOOM_FAULT_SYSTEM, EINVAL,
                           "The kernel's list of CPUs, '%s', can't be read.", planned->cpus);
    LOOM_EACH(int, cpu, cpus) {
        site.cpu = *cpu;
        if (status == 0)
            status = open_replica(opening, planned, site);
    }
    loom_list_free(&cpus);
    return status;
}

static int open_plan(const struct opening *opening, const struct loom_list *plan)
{
    int status = 0;
    LOOM_EACH(struct loom_planned_group, planned, *plan) {
        if (status == 0)
            status = (planned->cpus ? open_on_cpus : open_on_threads)(opening, planned);
        opening->counters->width += 2 + planned->members.count;
    }
    return status;
}

int loom_counters_copy(struct loom_counters *copy, const struct loom_counters *model,
                       const struct loom_subject *subject, struct loom_error *error)
{
    return open_plan(&(struct opening){copy, NULL, subject, error}, &model->plan);
}

int loom_counters_open(struct loom_counters *counters, struct loom_list *events,
                       struct loom_machine *machine, const struct loom_subject *subject,
                       struct loom_error *error)
{
    struct opening opening = {counters, machine, subject, error};
    int status;
    do {
        loom_counters_close(counters);
        status = loom_plan(events, &counters->plan) ? 0 : loom_fail_memory(error);
        if (status == 0)
            status = open_plan(&opening, &counters->plan);
    } while (status == PLAN_AGAIN);
    loom_plan_share_modes(&counters->plan);

    LOOM_EACH(struct loom_planned_group, planned, counters->plan)
        if (status == 0 && !subject->is_known_to_fit)
            status = loom_fit_check(planned, error);
    return status;
}

void loom_counters_start(const struct loom_counters *counters)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        if (!replica->starts_at_exec)
            loom_group_enable(&replica->group, true);
}

static void add_replica(const struct loom_replica *replica, uint64_t *reading)
{
    const uint64_t *buffer = replica->group.buffer;
    uint64_t *sum = reading + replica->offset;
    sum[0] += buffer[LOOM_READ_ENABLED];
    if (!replica->is_software && buffer[LOOM_READ_ENABLED] > buffer[LOOM_READ_RUNNING])
        sum[1] += buffer[LOOM_READ_ENABLED] - buffer[LOOM_READ_RUNNING];
    for (size_t i = 0; i < replica->group.size; i++)
        sum[2 + i] += buffer[LOOM_READ_VALUES + i];
}

void loom_counters_sum(const struct loom_counters *counters, uint64_t *reading)
{
    memset(reading, 0, counters->width * sizeof *reading);
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        add_replica(replica, reading);
}

int loom_counters_read(struct loom_counters *counters, uint64_t *reading)
{
    int status = loom_counters_fetch(counters, false);
    loom_counters_sum(counters, reading);
    return status;
}

bool loom_reading_went_back(const struct loom_list *plan, const uint64_t *reading,
                            const uint64_t *before)
{
    LOOM_EACH(struct loom_planned_group, group, *plan) {
        size_t width = 2 + group->members.count;
        for (size_t i = 2; i < width; i++)
            if (reading[i] < before[i])
                return true;
        reading += width;
        before += width;
    }
    return false;
}

void loom_counters_disown(const struct loom_counters *counters, uint64_t *reading)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        if (replica->starts_at_exec)
            reading[replica->offset] = reading[replica->offset + 1] = 0;
}

void loom_counters_share(const struct loom_counters *counters, int thread, uint64_t *reading)
{
    memset(reading, 0, counters->width * sizeof *reading);
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        if (replica->thread == thread)
            add_replica(replica, reading);
}

void loom_counters_close(struct loom_counters *counters)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas) {
        loom_direct_close(&replica->direct);
        loom_group_close(&replica->group);
    }
    loom_list_free(&counters->replicas);
    loom_plan_free(&counters->plan);
    counters->width = 0;
}
