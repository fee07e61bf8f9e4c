/* What a recorder says of the processes that it measures. See docs/format.md. */
#ifndef LOOM_RECORD_FAMILY_RECORDS_H
#define LOOM_RECORD_FAMILY_RECORDS_H

#include "workload/record/records.h"

/* Ends the stream of a process that did not end it itself. Both times are 0 if unknown. */
struct loom_gone {
    uint64_t monotonic_ns;
    uint64_t clock;       /* as in a header */
    uint64_t realtime_ns; /* for a process on another clock */
};

/* Something that is missing from the measurement. */
struct loom_loss {
    char *message;
    uint64_t is_notice; /* only for whoever is watching: it may pass, or is stored elsewhere */
    uint64_t unseen_ns; /* CPU time that the counters lack */
};

/* Some of the probes' streams that the folder had at the end. */
struct loom_inventory {
    struct loom_list stems;
};

extern const struct loom_schema loom_gone_schema;
extern const struct loom_schema loom_loss_schema;
extern const struct loom_schema loom_inventory_schema;

#endif
