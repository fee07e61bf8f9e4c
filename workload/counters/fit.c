#include "workload/counters/fit.h"

#include <errno.h>

#include "workload/base/clock.h"
#include "workload/base/text.h"
#include "workload/counters/group.h"

/* Of this thread's CPU time: enough turns of the kernel's rotation, at any tick rate, for a group
 * that only has to wait for other users of the PMU. */
#define PATIENCE (60 * LOOM_MILLISECOND)

static size_t count_hardware(const struct loom_member *members, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += members[i].source->kind != LOOM_SOURCE_SOFTWARE;
    return count;
}

/* Writes the members as perf does, starting a new group after every `room` hardware events. */
static void spell(const struct loom_planned_group *group, size_t room, char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    LOOM_EACH(struct loom_member, member, group->members) {
        bool is_hardware = member->source->kind != LOOM_SOURCE_SOFTWARE;
        bool starts_next = is_hardware && used == room;
        used = (starts_next ? 0 : used) + is_hardware;
        const char *separator = starts_next ? "},{" : ",";
        loom_append(text, size, "%s%s", text[0] ? separator : "{", member->event->name);
    }
    loom_append(text, size, "}");
}

static int too_large(const struct loom_planned_group *group, size_t fitting, const char *cause,
                     struct loom_error *error)
{
    char split[1200];
    size_t room = count_hardware(group->members.items, fitting);
    spell(group, room ? room : 1, split, sizeof split);
    return loom_fail(error, LOOM_FAULT_UNSUPPORTED, ENOSPC,
                     "Group %u is too large: its %zu hardware events must count at the same time, "
                     "and only the first %zu fit %s Split it into groups that take turns: %s",
                     group->hardware.event->group + 1,
                     count_hardware(group->members.items, group->members.count), room, cause,
                     split);
}

int loom_fit_refused(const struct loom_planned_group *group, size_t accepted,
                     struct loom_error *error)
{
    return too_large(group, accepted, "the PMU's counters.", error);
}

static bool never_runs(const struct loom_member *members, size_t size)
{
    struct loom_group trial;
    bool never = false;
    if (loom_group_open(&trial, members, size, &(struct perf_event_attr){.disabled = 1},
                        (struct loom_site){.pid = 0, .cpu = -1}) == 0) {
        loom_group_enable(&trial, true);
        while (!never && loom_group_read(&trial) == 0 && !trial.buffer[LOOM_READ_RUNNING])
            never = trial.buffer[LOOM_READ_ENABLED] > PATIENCE;
    }
    loom_group_close(&trial);
    return never;
}

int loom_fit_check(const struct loom_planned_group *group, struct loom_error *error)
{
    const struct loom_member *members = group->members.items;
    size_t fitting = group->members.count;
    /* A thread can try out only a PMU that all CPUs have. */
    if (!group->hardware.source || group->hardware.source->pmu ||
        count_hardware(members, fitting) < 2)
        return 0;
    while (count_hardware(members, fitting) && never_runs(members, fitting))
        fitting--;
    if (fitting == group->members.count)
        return 0;
    if (count_hardware(members, fitting) == 0)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EBUSY,
                         "Group %u would never run: other programs hold every counter of the PMU. "
                         "End those programs first.",
                         group->hardware.event->group + 1);
    return too_large(group, fitting,
                     "the counters that are free, so it would never run. Another user of the PMU "
                     "holds the rest; if that is the NMI watchdog, `sudo sysctl "
                     "kernel.nmi_watchdog=0` frees one.",
                     error);
}
