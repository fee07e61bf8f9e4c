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

struct loom_seat {
    size_t group;
    size_t member;
};

/* Where a source is counted; false if nowhere. One of weight 0 may get another's seat. */
bool loom_plan_find(const struct loom_list *groups, struct loom_member member,
                    struct loom_seat *seat);

void loom_plan_free(struct loom_list *groups);

#endif
