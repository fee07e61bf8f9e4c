#include "workload/counters/fit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/clock.h"
#include "workload/base/text.h"
#include "workload/counters/group.h"

/* Of this thread's CPU time: enough turns of the kernel's rotation, at any tick rate, for a group
 * that only has to wait for other users of the PMU. */
#define PATIENCE (60 * LOOM_MILLISECOND)

enum verdict { FITS, REFUSED, NEVER_RUNS };

struct split {
    char text[1200]; /* the parts, as perf writes groups */
    size_t first;    /* hardware events in the first part */
    size_t fewest;   /* in any part that had no room for more */
    size_t parts;
    bool counters_are_held;
};

static bool is_hardware(const struct loom_member *member)
{
    return member->source->kind != LOOM_SOURCE_SOFTWARE;
}

/* Whether it needs a counter that none of the members before it has. */
static bool needs_counter(const struct loom_member *members, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (loom_members_share(members[i], members[index]))
            return false;
    return is_hardware(&members[index]);
}

static size_t count_hardware(const struct loom_member *members, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += needs_counter(members, i);
    return count;
}

static bool never_runs(struct loom_group *trial)
{
    loom_group_enable(trial, true);
    while (loom_group_read(trial) == 0 && !trial->buffer[LOOM_READ_RUNNING])
        if (trial->buffer[LOOM_READ_ENABLED] > PATIENCE)
            return true;
    return false;
}

/* Tries the hardware events among `members` as one group. A trial that can't be made passes. */
static enum verdict try_out(const struct loom_member *members, size_t size)
{
    /* Arm's driver leaves a disabled leader out of its check, unless an exec is to enable it. */
    static const struct perf_event_attr options = {.disabled = 1, .enable_on_exec = 1};
    struct loom_member *hardware = calloc(size, sizeof *hardware);
    size_t count = 0;
    for (size_t i = 0; hardware && i < size; i++)
        if (needs_counter(members, i))
            hardware[count++] = members[i];

    enum verdict verdict = FITS;
    if (count) {
        const struct loom_source *source = hardware->source;
        struct loom_site site = {.pid = 0, .cpu = -1};
        if (source->pmu && source->cpus)
            site = (struct loom_site){.pid = -1, .cpu = (int)strtol(source->cpus, NULL, 10)};
        struct loom_group trial;
        int status = loom_group_open(&trial, hardware, count, &options, site);
        if (status == -EINVAL || status == -ENOSPC)
            verdict = REFUSED;
        /* A thread is sure to be counted only by a PMU that all CPUs have. */
        else if (status == 0 && !source->pmu && never_runs(&trial))
            verdict = NEVER_RUNS;
        loom_group_close(&trial);
    }
    free(hardware);
    return verdict;
}

/* How many of `members` make the longest group that runs. Each event is tried, because some have a
 * counter of their own and some can use only a few. The sources of one event stay together. */
static size_t longest_part(const struct loom_member *members, size_t size, struct split *split)
{
    size_t length = 0;
    for (size_t end = 1; end <= size; end++) {
        if (end < size && members[end].event == members[end - 1].event)
            continue;
        enum verdict verdict = is_hardware(&members[end - 1]) ? try_out(members, end) : FITS;
        split->counters_are_held |= verdict == NEVER_RUNS;
        if (verdict != FITS)
            break;
        length = end;
    }
    return length;
}

static void spell_part(const struct loom_member *members, size_t size, struct split *split)
{
    const char *opening = split->parts ? ",{" : "{";
    for (size_t i = 0; i < size; i++)
        if (i == 0 || members[i].event != members[i - 1].event)
            loom_append(split->text, sizeof split->text, "%s%s", i ? "," : opening,
                        members[i].event->name);
    loom_append(split->text, sizeof split->text, "}");
}

/* Returns NULL, or the event that does not run even alone. */
static const struct loom_event *find_split(const struct loom_planned_group *group,
                                           struct split *split)
{
    const struct loom_member *members = group->users.items;
    *split = (struct split){.fewest = SIZE_MAX};
    for (size_t left = group->users.count; left; split->parts++) {
        size_t length = longest_part(members, left, split);
        size_t hardware = count_hardware(members, length);
        if (!hardware)
            return members[length].event;
        if (!split->parts)
            split->first = hardware;
        if (length < left && hardware < split->fewest)
            split->fewest = hardware;
        spell_part(members, length, split);
        members += length;
        left -= length;
    }
    return NULL;
}

int loom_fit_refuse(const struct loom_planned_group *group, struct loom_error *error)
{
    struct split split;
    unsigned number = group->hardware.event->group + 1;
    const struct loom_event *misfit = find_split(group, &split);
    if (misfit && split.counters_are_held)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EBUSY,
                         "Group %u would never run: other programs hold every counter of the PMU "
                         "that could count %s. End those programs first.",
                         number, misfit->name);
    if (misfit)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, ENOSPC,
                         "Group %u would never run: the PMU can't count all that makes up %s at "
                         "the same time. Leave that event out.",
                         number, misfit->name);
    if (split.parts == 1)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EINVAL,
                         "The kernel can't count the events of group %u together. Give each a "
                         "group of its own.",
                         number);

    if (strlen(split.text) == sizeof split.text - 1) {
        split.text[0] = '\0';
        loom_append(split.text, sizeof split.text, "at most %zu hardware events in each.",
                    split.fewest);
    }
    return loom_fail(error, LOOM_FAULT_UNSUPPORTED, ENOSPC,
                     "Group %u is too large: its %zu hardware events must count at the same time, "
                     "and only the first %zu fit %s Split it into groups that take turns: %s",
                     number, count_hardware(group->users.items, group->users.count), split.first,
                     split.counters_are_held
                         ? "the counters that are free, so it would never run. Another user of the "
                           "PMU holds the rest; if that is the NMI watchdog, `sudo sysctl "
                           "kernel.nmi_watchdog=0` frees one."
                         : "the PMU's counters.",
                     split.text);
}

bool loom_fit_together(const struct loom_member *members, size_t size)
{
    return try_out(members, size) == FITS;
}

int loom_fit_check(const struct loom_planned_group *group, struct loom_error *error)
{
    const struct loom_member *members = group->users.items;
    size_t size = group->users.count;
    if (count_hardware(members, size) < 2 || loom_fit_together(members, size))
        return 0;
    return loom_fit_refuse(group, error);
}
