/* What the keeper does for a recording: it serves the probes of its descendants, and notices those
 * that are missing. */
#ifndef LOOM_LAUNCH_SUPERVISOR_H
#define LOOM_LAUNCH_SUPERVISOR_H

#include <poll.h>

#include "workload/launch/missing_processes.h"
#include "workload/record/broker.h"

#define LOOM_SUPERVISOR_WATCHED 2

/* Idle when zeroed. */
struct loom_supervisor {
    struct loom_broker *broker;
    struct loom_census census;
    struct loom_missing_processes missing;
    uint64_t rest_until; /* so that a program which starts much wakes us no more often */
};

/* For the program `pid`, before its exec. It borrows the others. */
void loom_supervisor_open(struct loom_supervisor *supervisor, int pid, bool is_counted,
                          const struct loom_probe_settings *settings, struct loom_losses *losses);

/* Fills `watched`, and returns the time by which it has to attend again. */
uint64_t loom_supervisor_watch(const struct loom_supervisor *supervisor,
                               struct pollfd watched[LOOM_SUPERVISOR_WATCHED]);

void loom_supervisor_attend(struct loom_supervisor *supervisor);

/* The recording is about to end. Afterwards it serves on, and reports nothing. */
void loom_supervisor_finish(struct loom_supervisor *supervisor);

#endif
