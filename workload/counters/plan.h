/* Decides which kernel groups count a list of events. It opens nothing. */
#ifndef LOOM_COUNTERS_PLAN_H
#define LOOM_COUNTERS_PLAN_H

#include "workload/events/event.h"

struct loom_member {
    struct loom_event *event;
    const struct loom_source *source;
};

struct loom_planned_group {
    struct loom_list members; /* in the order given */
    struct loom_list users;   /* the members, and among them those that share one's counter */
    const char *cpus;         /* NULL if it follows the target */
    bool machine_wide;        /* on those CPUs it counts everything, not one cgroup */
    /* The first member that needs a counter. NULL for a group of software events. */
    struct loom_member hardware;
};

/* Fills `groups` from the usable ones of `events`, from which it borrows.
 *
 * The hardware events of a user's group stay together, as far as they share a PMU. Software events
 * in such a group stay with them, so that both cover the same time. All other software events
 * share one group, because each read of a group interrupts the target. */
bool loom_plan(const struct loom_list *events, struct loom_list *groups);

/* Whether one counter does for both in a group. As in PAPI, it does for equal parts of presets.
 * An event that the user names twice is counted twice. */
bool loom_members_share(struct loom_member one, struct loom_member other);

/* The sum of the weights with which the group's `member` counts towards `event`. */
int64_t loom_plan_weight(const struct loom_planned_group *group, const struct loom_member *member,
                         const struct loom_event *event);

/* After the members are opened: whoever shares a counter that fell back to user mode has too. */
void loom_plan_share_modes(const struct loom_list *groups);

struct loom_seat {
    size_t group;
    size_t member;
};

/* Where a source is counted; false if nowhere. One of weight 0 may get another's seat. */
bool loom_plan_find(const struct loom_list *groups, struct loom_member member,
                    struct loom_seat *seat);

void loom_plan_free(struct loom_list *groups);

#endif
