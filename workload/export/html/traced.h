/* Puts the regions, calls and MPI calls of a digest into its lanes and its slices. As in a report,
 * regions and calls are nested apart from each other. */
#ifndef LOOM_EXPORT_HTML_TRACED_H
#define LOOM_EXPORT_HTML_TRACED_H

#include "workload/analysis/stacks/call_paths.h"
#include "workload/export/html/lanes.h"
#include "workload/export/html/slices.h"

/* The regions, or the calls. */
struct loom_nest {
    struct loom_profile_sums *sums;
    bool with_paths;
    struct loom_profile *profile; /* with the samples that are not in `sums` yet */
    struct loom_call_paths *paths;
    struct loom_visitor *visitor; /* of those */
};

struct loom_traced {
    struct loom_slices *slices;
    struct loom_nest regions;
    struct loom_nest calls;
    struct loom_lanes region_lanes;
    struct loom_lanes call_lanes;
    struct loom_lanes mpi_lanes;

    /* Of the process. */
    struct loom_lane_owner owner;
    uint32_t rank_place; /* among the ranks that are present */
    bool has_times;      /* those of a call tree are made up */
    struct loom_list threads;
};

extern const struct loom_schema loom_traced_schema;

/* Failures go to the exporter. Free it whatever the result. */
void loom_traced_init(struct loom_traced *traced, struct loom_slices *slices, bool has_calls);

void loom_traced_begin_process(struct loom_traced *traced, const struct loom_header *header,
                               const struct loom_run *run);
void loom_traced_take(struct loom_traced *traced, const struct loom_moment *moment);
void loom_traced_end_process(struct loom_traced *traced);

/* Gives the rest to the slices, and prunes its sums there. */
void loom_traced_finish(struct loom_traced *traced);

void loom_traced_free(struct loom_traced *traced);

#endif
