/* What the keeper does for a recording: it serves the probes of its descendants, and notices those
 * that are missing. */
#ifndef LOOM_LAUNCH_STEWARD_H
#define LOOM_LAUNCH_STEWARD_H

#include <poll.h>

#include "workload/launch/absentees.h"
#include "workload/record/broker.h"

#define LOOM_STEWARD_WATCHED 2

/* Idle when zeroed. */
struct loom_steward {
    struct loom_broker *broker;
    struct loom_census census;
    struct loom_absentees absentees;
    uint64_t rest_until; /* so that a program which starts much wakes us no more often */
};

/* For the program `pid`, before its exec. It borrows the others. */
void loom_steward_open(struct loom_steward *steward, int pid, bool is_counted,
                       const struct loom_probe_settings *settings, struct loom_losses *losses);

/* Fills `watched`, and returns the time by which it has to attend again. */
uint64_t loom_steward_watch(const struct loom_steward *steward,
                            struct pollfd watched[LOOM_STEWARD_WATCHED]);

void loom_steward_attend(struct loom_steward *steward);

/* The recording is about to end. Afterwards it serves on, and reports nothing. */
void loom_steward_finish(struct loom_steward *steward);

#endif
