/* The kernel's rings, one for each CPU, read as one stream in the order of time. */
#ifndef LOOM_STACKS_RINGS_H
#define LOOM_STACKS_RINGS_H

#include "workload/base/ring.h"
#include "workload/record/records.h"

struct loom_cpu_ring {
    int cpu;
    int fd; /* an event of our own that never counts, and so outlasts every thread */
    struct loom_ring ring;
    const struct perf_event_header *next; /* taken from the ring, and not yet due */
    uint64_t next_ns;
    bool was_busy; /* it has had records since this was cleared */
};

/* Makes rings as large as the allowance of locked memory leaves them, and chooses `ring_bytes` and
 * `bytes` of the settings to match. `cpus` is a range list. */
int loom_rings_open(struct loom_list *rings, const char *cpus, struct loom_stack_settings *settings,
                    struct loom_error *error);

/* Makes rings of one page, which wake their reader at each record. */
bool loom_rings_open_eager(struct loom_list *rings, const char *cpus);

/* Passes on the records from before `until_ns`, which is the kernel's time before this call. A
 * mapping is then known before any sample in it, on whichever CPUs the two were. */
void loom_rings_drain(struct loom_list *rings, uint64_t until_ns,
                      void (*take)(void *context, const struct perf_event_header *record),
                      void *context);

#endif
