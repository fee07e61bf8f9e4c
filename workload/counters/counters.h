/* All the open counters of one measurement. */
#ifndef LOOM_COUNTERS_COUNTERS_H
#define LOOM_COUNTERS_COUNTERS_H

#include "workload/counters/group.h"

/* A planned group, opened once for the target or once on each of its CPUs. */
struct loom_replica {
    struct loom_group group;
    size_t offset; /* of its planned group in a reading */
    bool is_software;
    bool starts_at_exec;
};

/* Ready for loom_counters_open() when zeroed. */
struct loom_counters {
    struct loom_list plan;
    struct loom_list replicas;
    size_t width; /* of a reading */
};

/* Opens `events` on `pid`, which has yet to exec, and on all that it starts. An event that the
 * kernel refuses gets a reason and is left out. It borrows the events. Close it in either case. */
int loom_counters_open(struct loom_counters *counters, struct loom_list *events,
                       struct loom_machine *machine, int pid, struct loom_error *error);

/* Starts the groups that the target's exec does not start. */
void loom_counters_start(const struct loom_counters *counters);

/* For each planned group: time enabled, time waiting for the PMU, and each member's value. Returns
 * 0, or -errno; -ECHILD passes, and means that a thread was just starting or ending. */
int loom_counters_read(struct loom_counters *counters, uint64_t *reading);

void loom_counters_close(struct loom_counters *counters);

#endif
