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

/* Falling back to user mode does not change this. */
static unsigned asked_modes(const struct loom_event *event)
{
    return event->modes_chosen ? event->modes : LOOM_MODE_ALL;
}

bool loom_members_share(struct loom_member one, struct loom_member other)
{
    const struct loom_event *a = one.event;
    const struct loom_event *b = other.event;
    const struct perf_event_attr *x = &one.source->attr;
    const struct perf_event_attr *y = &other.source->attr;
    return (a->is_preset || b->is_preset) && x->type == y->type && x->config == y->config &&
           x->config1 == y->config1 && x->config2 == y->config2 && x->precise_ip == y->precise_ip &&
           a->modes_chosen == b->modes_chosen && asked_modes(a) == asked_modes(b) &&
           a->host_only == b->host_only && a->guest_only == b->guest_only && !a->ignores_modes &&
           !b->ignores_modes;
}

/* The member that counts for one of the group's users, or NULL if there is none yet. */
static struct loom_member *counter_of(const struct loom_planned_group *group,
                                      struct loom_member user)
{
    LOOM_EACH(struct loom_member, earlier, group->users) {
        if (earlier->source == user.source)
            break;
        if (loom_members_share(*earlier, user))
            return counter_of(group, *earlier);
    }
    LOOM_EACH(struct loom_member, member, group->members)
        if (member->source == user.source)
            return member;
    return NULL;
}

static bool append(struct loom_list *members, struct loom_member member)
{
    struct loom_member *slot = loom_list_add(members, sizeof *slot);
    if (slot)
        *slot = member;
    return slot != NULL;
}

static bool add_user(struct loom_planned_group *group, struct loom_member user)
{
    return append(&group->users, user) &&
           (counter_of(group, user) || append(&group->members, user));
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
            if (add_members && (source->weight || group->hardware.source == source) &&
                !add_user(group, member))
                return false;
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
        LOOM_EACH(struct loom_member, user, group->users) {
            if (user->source == member.source) {
                seat->member = (size_t)(counter_of(group, *user) -
                                        (const struct loom_member *)group->members.items);
                return true;
            }
        }
        seat->member = 0;
        if (!member.source->weight && loom_event_is_usable(member.event) &&
            is_hardware_home(group, member))
            return true;
    }
    return false;
}

int64_t loom_plan_weight(const struct loom_planned_group *group, const struct loom_member *member,
                         const struct loom_event *event)
{
    int64_t weight = 0;
    LOOM_EACH(struct loom_member, user, group->users)
        if (user->event == event && counter_of(group, *user) == member)
            weight += user->source->weight;
    return weight;
}

void loom_plan_share_modes(const struct loom_list *groups)
{
    LOOM_EACH(struct loom_planned_group, group, *groups) {
        LOOM_EACH(struct loom_member, user, group->users) {
            if (counter_of(group, *user)->event->user_only) {
                user->event->modes = LOOM_MODE_USER;
                user->event->user_only = true;
            }
        }
    }
}

void loom_plan_free(struct loom_list *groups)
{
    LOOM_EACH(struct loom_planned_group, group, *groups) {
        loom_list_free(&group->members);
        loom_list_free(&group->users);
    }
    loom_list_free(groups);
}
