/* What the events of a trace refer to. Each thing's id is its place in its list. The first
 * processes, and the first locations, are the ranks and their main threads. */
#ifndef LOOM_EXPORT_OTF2_DEFINITIONS_H
#define LOOM_EXPORT_OTF2_DEFINITIONS_H

#include "workload/export/otf2/communicators.h"
#include "workload/export/otf2/contexts.h"

struct loom_otf2_process {
    uint64_t pid; /* 0 for a cgroup or the machine */
    size_t host;  /* LOOM_ABSENT for a rank that is absent */
    int32_t folder_rank;
};

struct loom_otf2_location {
    size_t process;
    uint32_t tid; /* 0 for the sampler's, and for that of a rank until it is used */
    uint64_t events;
};

/* Ready for use when zeroed, but for the contexts. */
struct loom_definitions {
    uint32_t ranks;
    struct loom_label_ids hosts;
    struct loom_list processes;
    struct loom_map by_pid; /* the folder's latest process with each, apart from the ranks */
    struct loom_list locations;
    struct loom_label_ids regions;
    struct loom_label_ids parameters; /* the kind is the OTF2_ParameterType */
    struct loom_label_ids members;    /* of metrics. Each id is that of its class. */
    struct loom_list metrics;         /* classes and instances */
    struct loom_otf2_communicators communicators;
    struct loom_contexts contexts;
    uint64_t first_ns;
    uint64_t last_ns; /* 0 while there is no event */
};

/* Comes first. False if out of memory. */
bool loom_definitions_add_ranks(struct loom_definitions *all, uint32_t count);

/* These three return an id, or LOOM_ABSENT if out of memory or if they were given that as the
 * process. All processes that have one rank are one. */
size_t loom_definitions_add_process(struct loom_definitions *all, const char *host, uint64_t pid,
                                    int32_t rank, int32_t folder_rank);
size_t loom_definitions_add_location(struct loom_definitions *all, size_t process, uint64_t pid,
                                     uint32_t tid);
/* `sampler` is the location that records it, or LOOM_ABSENT if threads do. */
size_t loom_definitions_add_metric(struct loom_definitions *all, const struct loom_run *run,
                                   size_t column, size_t sampler);

/* Of an event. */
void loom_definitions_note_time(struct loom_definitions *all, uint64_t time);

void loom_definitions_write(const struct loom_definitions *all, struct loom_archive *archive);

void loom_definitions_free(struct loom_definitions *all);

#endif
