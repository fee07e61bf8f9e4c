/* Puts the times of several hosts, or time namespaces, on one clock. */
#ifndef LOOM_ANALYSIS_MARKS_ALIGNMENT_H
#define LOOM_ANALYSIS_MARKS_ALIGNMENT_H

#include "workload/base/containers.h"
#include "workload/base/schema.h"

/* When zeroed, it changes nothing. */
struct loom_alignment {
    uint64_t clock; /* as in a header */
    uint64_t local_ns;
    int64_t offset_ns; /* what to add at `local_ns` */
    double drift;      /* what that gains in a nanosecond */
};

struct loom_alignments {
    struct loom_list items;
};

extern const struct loom_schema loom_alignment_schema;
extern const struct loom_schema loom_alignments_schema;

/* A zeroed one if the clock has none. */
struct loom_alignment loom_alignment_of(const struct loom_alignments *all, uint64_t clock);

static inline uint64_t loom_align(const struct loom_alignment *alignment, uint64_t time_ns)
{
    double gain = (double)(int64_t)(time_ns - alignment->local_ns) * alignment->drift;
    return time_ns + (uint64_t)alignment->offset_ns + (uint64_t)(int64_t)gain;
}

#endif
