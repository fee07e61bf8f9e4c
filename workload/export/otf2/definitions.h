/* What the events of a trace refer to. Each thing's id is its place in its list. */
#ifndef LOOM_EXPORT_OTF2_DEFINITIONS_H
#define LOOM_EXPORT_OTF2_DEFINITIONS_H

#include "workload/export/otf2/archive.h"

struct loom_otf2_process {
    uint64_t pid; /* 0 for a cgroup or the machine */
    size_t host;
};

struct loom_otf2_location {
    size_t process;
    uint32_t tid; /* 0 for the sampler's */
    uint64_t events;
};

/* Ready for use when zeroed. */
struct loom_definitions {
    struct loom_lexicon hosts;
    struct loom_list processes;
    struct loom_list locations;
    struct loom_lexicon regions;
    struct loom_lexicon parameters; /* the kind is the OTF2_ParameterType */
    struct loom_lexicon metrics;
    uint64_t first_ns;
    uint64_t last_ns; /* 0 while there is no event */
};

/* These three return an id, or LOOM_ABSENT if out of memory. */
size_t loom_definitions_add_process(struct loom_definitions *all, const char *host, uint64_t pid);
size_t loom_definitions_add_location(struct loom_definitions *all, size_t process, uint32_t tid);
size_t loom_definitions_add_metric(struct loom_definitions *all, const struct loom_run *run,
                                   size_t column, bool is_sampled);

/* The id by which the sampler's events name a metric, once all metrics have been added. */
static inline OTF2_MetricRef loom_sampled_metric(const struct loom_definitions *all, size_t metric,
                                                 size_t first_sampled)
{
    return (OTF2_MetricRef)(all->metrics.labels.count + metric - first_sampled);
}

void loom_definitions_write(const struct loom_definitions *all, struct loom_archive *archive,
                            const struct loom_header *clock);

void loom_definitions_free(struct loom_definitions *all);

#endif
