/* One sample as the kernel wrote it. */
#ifndef LOOM_STACKS_SAMPLE_H
#define LOOM_STACKS_SAMPLE_H

#include <linux/perf_event.h>

#include "workload/stacks/registers.h"

/* With a frequency, it has PERF_SAMPLE_PERIOD too. With a period, that would make the kernel sample
 * every single software event. */
#define LOOM_SAMPLE_TYPE                                                                           \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |          \
     PERF_SAMPLE_STACK_USER)

struct loom_chain {
    const uint64_t *addresses; /* the innermost first */
    size_t count;
};

/* It borrows from the record. */
struct loom_sample {
    int pid;
    int tid;
    uint64_t time_ns;
    uint64_t weight;
    struct loom_chain kernel;
    struct loom_chain user; /* by frame pointers */
    uint64_t abi;           /* of the registers; none for a kernel thread */
    struct loom_context context;
    bool is_copy_full; /* the stack may go on beyond it */
};

/* `period` is 0 for a frequency. False if the record is malformed. */
bool loom_sample_parse(const struct perf_event_header *record, uint64_t period,
                       struct loom_sample *sample);

/* Of a record of any type. */
uint64_t loom_record_time(const struct perf_event_header *record);

#endif
