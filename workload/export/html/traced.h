/* Puts the regions, calls and MPI calls of a digest into its lanes and its ledger. As in a report,
 * regions and calls are nested apart from each other, and a recursion counts once in a total. */
#ifndef LOOM_EXPORT_HTML_TRACED_H
#define LOOM_EXPORT_HTML_TRACED_H

#include "workload/export/html/lanes.h"
#include "workload/export/html/pruning.h"
#include "workload/export/label_ids.h"

enum { LOOM_LANES_REGIONS, LOOM_LANES_CALLS, LOOM_LANES_MPI, LOOM_LANE_KINDS };

struct loom_traced {
    struct loom_ledger *ledger;
    bool has_calls;
    struct loom_label_ids
        label_ids; /* its places are the ids in the ledger, and the keys of `paths` */
    struct loom_trie paths;
    struct loom_lanes lanes[LOOM_LANE_KINDS];

    /* Of the process. */
    struct loom_lane_owner owner;
    uint32_t rank_place;     /* among the ranks that are present */
    struct loom_list places; /* uint32_t: plus one, for each label as a region and as a function */
    struct loom_list threads;
};

void loom_traced_init(struct loom_traced *traced, struct loom_ledger *ledger, bool has_calls);

void loom_traced_begin_process(struct loom_traced *traced, const struct loom_header *header,
                               const struct loom_run *run);
void loom_traced_take(struct loom_traced *traced, const struct loom_moment *moment);
void loom_traced_end_process(struct loom_traced *traced);

void loom_traced_free(struct loom_traced *traced);

#endif
