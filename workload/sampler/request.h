/* What to measure. */
#ifndef LOOM_SAMPLER_REQUEST_H
#define LOOM_SAMPLER_REQUEST_H

#include "workload/base/clock.h"
#include "workload/events/event.h"
#include "workload/launch/launch.h"
#include "workload/record/records.h"

#define LOOM_MAX_EVENTS 256
#define LOOM_SHORTEST_PERIOD_NS 10000
#define LOOM_LONGEST_TIME_NS 1000000000000000000ULL

struct loom_request {
    struct loom_program program; /* to start, unless it has no arguments */
    /* What to count instead of that program: at most one of these three. */
    uint64_t pid;
    char *cgroup;
    uint64_t system_wide;
    uint64_t per_thread;     /* of `pid` */
    uint64_t per_cpu;        /* of the other two */
    uint64_t is_one_of_many; /* a job of the service */
    struct loom_list events; /* struct loom_wanted */
    uint64_t period_ns;      /* 0 for the final row alone */
    uint64_t timeout_ns;     /* 0 for none */
    uint64_t strict;         /* fail unless every event can be counted */
    uint64_t every;          /* instead of a period: a row after this many of the event `trigger` */
    uint64_t trigger;
    struct loom_probe_settings probe;
    struct loom_stack_settings stacks;
    char *unwinder; /* the path of perfloom-stacks, if they are wanted */
};

extern const struct loom_schema loom_request_schema;

static inline enum loom_scope loom_request_scope(const struct loom_request *request)
{
    return request->system_wide ? LOOM_SCOPE_MACHINE
           : request->cgroup    ? LOOM_SCOPE_CGROUP
                                : LOOM_SCOPE_THREADS;
}

/* Refuses a request that is incomplete or beyond the limits. */
int loom_request_check(const struct loom_request *request, struct loom_error *error);

#endif
