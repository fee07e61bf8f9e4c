#include "workload/counters/plan.h"

#include <string.h>

static bool same_place(const struct loom_planned_group *group, struct loom_member member)
{
    const char *a = group->cpus;
    const char *b = member.source->cpus;
    return group->machine_wide == member.event->machine_wide &&
           (a && b ? strcmp(a, b) == 0 : a == b);
}

static struct loom_planned_group *add_group(struct loom_list *groups, struct loom_member member)
{
    struct loom_planned_group *group = loom_list_add(groups, sizeof *group);
    if (!group)
        return NULL;
    group->cpus = member.source->cpus;
    group->machine_wide = member.event->machine_wide;
    if (member.source->kind != LOOM_SOURCE_SOFTWARE)
        group->hardware = member;
    return group;
}

static bool is_hardware_home(const struct loom_planned_group *group, struct loom_member member)
{
    return group->hardware.event && group->hardware.event->group == member.event->group &&
           group->hardware.source->pmu == member.source->pmu && same_place(group, member);
}

static struct loom_planned_group *hardware_home(struct loom_list *groups, struct loom_member member)
{
    LOOM_EACH(struct loom_planned_group, group, *groups)
        if (is_hardware_home(group, member))
            return group;
    return add_group(groups, member);
}

static struct loom_planned_group *software_home(struct loom_list *groups, struct loom_member member)
{
    struct loom_planned_group *shared = NULL;
    LOOM_EACH(struct loom_planned_group, group, *groups) {
        if (!same_place(group, member))
            continue;
        /* The group of one kind of core would hide from it the time spent on the other. */
        if (group->hardware.event && group->hardware.event->group == member.event->group &&
            !group->hardware.source->pmu)
            return group;
        if (!group->hardware.event)
            shared = group;
    }
    return shared ? shared : add_group(groups, member);
}

static bool place(const struct loom_list *events, struct loom_list *groups, bool add_members)
{
    LOOM_EACH(struct loom_event, event, *events) {
        LOOM_EACH(struct loom_source, source, event->sources) {
            struct loom_member member = {event, source};
            bool is_software = source->kind == LOOM_SOURCE_SOFTWARE;
            if (!loom_event_is_usable(event) || (is_software && !add_members))
                continue;
            struct loom_planned_group *group =
                is_software ? software_home(groups, member) : hardware_home(groups, member);
            if (!group)
                return false;
            /* Any member gives the group's running time, so that takes no second counter. */
            if (add_members && (source->weight || group->hardware.source == source)) {
                struct loom_member *slot = loom_list_add(&group->members, sizeof *slot);
                if (!slot)
                    return false;
                *slot = member;
            }
        }
    }
    return true;
}

bool loom_plan(const struct loom_list *events, struct loom_list *groups)
{
    /* The hardware groups come first, so that a software event finds the one that it belongs to. */
    return place(events, groups, false) && place(events, groups, true);
}

bool loom_plan_find(const struct loom_list *groups, struct loom_member member,
                    struct loom_seat *seat)
{
    for (seat->group = 0; seat->group < groups->count; seat->group++) {
        const struct loom_planned_group *group =
            LOOM_AT(struct loom_planned_group, *groups, seat->group);
        for (seat->member = 0; seat->member < group->members.count; seat->member++)
            if (LOOM_AT(struct loom_member, group->members, seat->member)->source == member.source)
                return true;
        seat->member = 0;
        if (!member.source->weight && loom_event_is_usable(member.event) &&
            is_hardware_home(group, member))
            return true;
    }
    return false;
}

void loom_plan_free(struct loom_list *groups)
{
    LOOM_EACH(struct loom_planned_group, group, *groups)
        loom_list_free(&group->members);
    loom_list_free(groups);
}
