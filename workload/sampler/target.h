/* Whose events are counted (a program that we start, a running process, a cgroup or the machine),
 * and what ends the measurement: the program if there is one, or else the process, or a stop. */
#ifndef LOOM_SAMPLER_TARGET_H
#define LOOM_SAMPLER_TARGET_H

#include "workload/counters/counters.h"
#include "workload/sampler/request.h"
#include "workload/selection/selection.h"

/* Closed when zeroed. */
struct loom_target {
    const struct loom_request *request;
    struct loom_launch launch;
    struct loom_subject subject;
    struct loom_list thread_names; /* of the subject's threads, if they are wanted */
    int process;                   /* a pidfd */
    bool is_over;                  /* there is nothing to wait for */
};

/* Finds the target, or forks it, and opens the events on it. Close it in either case. */
int loom_target_open(struct loom_target *target, const struct loom_request *request,
                     const int stdio[3], struct loom_selection *selection,
                     struct loom_counters *counters, struct loom_error *error);

/* Starts the counters and the program. */
int loom_target_start(struct loom_target *target, const struct loom_counters *counters,
                      uint64_t *start_ns, struct loom_error *error);

/* The process that is measured, or else the program, or 0. */
int loom_target_pid(const struct loom_target *target);

/* A descriptor that is readable when there is news of the target, or -1. */
int loom_target_watch(const struct loom_target *target);

/* Takes that news: a loss, which it appends to `out`, or the end, which sets `is_over`. */
int loom_target_listen(struct loom_target *target, struct loom_bytes *out,
                       struct loom_error *error);

/* These two act only on a program that we started. A process that we attached to runs on. */
void loom_target_signal(const struct loom_target *target, int signal);
void loom_target_stop(struct loom_target *target, uint64_t grace_ns);

void loom_target_close(struct loom_target *target, bool spare_orphans);

#endif
