/* Whether a group of hardware events fits the PMU, and how to split one that does not. */
#ifndef LOOM_COUNTERS_FIT_H
#define LOOM_COUNTERS_FIT_H

#include "workload/counters/plan.h"

/* The kernel accepts a group that would fit an empty PMU. If some counters are taken for good (the
 * NMI watchdog takes one), that group never runs. This finds out by running it on the calling
 * thread. Returns 0 or -errno. */
int loom_fit_check(const struct loom_planned_group *group, struct loom_error *error);

/* Whether the hardware events among `members` can all be on the PMU at once. */
bool loom_fit_together(const struct loom_member *members, size_t size);

/* Fails for a group that does not fit, and suggests a split of which it has tried each part. */
int loom_fit_refuse(const struct loom_planned_group *group, struct loom_error *error);

#endif
