/* Puts the sampled stacks of a digest into its ledger. */
#ifndef LOOM_EXPORT_HTML_SAMPLED_H
#define LOOM_EXPORT_HTML_SAMPLED_H

#include "workload/export/html/pruning.h"

/* Ready for use when zeroed, but for `ledger` and the exporter of `paths`. The ids in the ledger,
 * and the keys of the paths, are those of the functions in the exporter's table. */
struct loom_sampled {
    struct loom_ledger *ledger;
    struct loom_trie paths;
    struct loom_list stacks;
    struct loom_bytes pending; /* uint32_t: the stacks that have samples in the current slice */
    struct loom_list rounds;   /* uint64_t: for each function, the last round that met it */
    uint64_t round;
};

/* Takes those of the exporter's folder. */
void loom_sampled_take(struct loom_sampled *sampled);

void loom_sampled_free(struct loom_sampled *sampled);

#endif
