/* The sampler's side of perfloom-stacks, the process that samples, unwinds and names call stacks.
 * Apart, it can't delay a tick, and a binary that crashes elfutils ends only the stacks.
 *
 * Its standard input is a socket with a record stream each way. It gets an order, and answers with
 * the settings that it chose, or a failure. One further byte starts it, which it answers likewise
 * if the target was running. The end of its input makes it send its last records and exit. */
#ifndef LOOM_SAMPLER_UNWINDER_H
#define LOOM_SAMPLER_UNWINDER_H

#include "workload/sampler/request.h"

enum { LOOM_UNWINDER_ORDER = 256, LOOM_UNWINDER_READY };

struct loom_stack_order {
    struct loom_stack_settings settings;
    uint64_t pid; /* or else the cgroup, or else the whole machine */
    uint64_t starts_at_exec;
    char *cgroup;
};

extern const struct loom_schema loom_stack_order_schema;

/* Closed when zeroed. */
struct loom_unwinder {
    int pid; /* 0 once it has ended */
    int socket;
    struct loom_reader in;
    struct loom_stack_settings settings;
    struct loom_stack_tally tally;
    uint64_t give_up_at; /* LOOM_NEVER until it has been asked to end */
};

/* Does nothing unless the request has stacks. `launched` is the program at its gate, if that is the
 * target. Close the unwinder whatever the result. */
int loom_unwinder_open(struct loom_unwinder *unwinder, const struct loom_request *request,
                       int launched, struct loom_error *error);

/* It `waits` unless the target was launched, whose exec has started the sampling. */
int loom_unwinder_start(struct loom_unwinder *unwinder, bool waits, struct loom_error *error);

/* Appends the records that have arrived to `out`. If the process has died, or has been silent up to
 * `give_up_at`, the last of them is a tally that says so. */
void loom_unwinder_relay(struct loom_unwinder *unwinder, struct loom_bytes *out);

/* Asks for the end. Relay until `pid` is 0. */
void loom_unwinder_stop(struct loom_unwinder *unwinder);

void loom_unwinder_close(struct loom_unwinder *unwinder);

#endif
