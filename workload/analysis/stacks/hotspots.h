/* What the samples of a subset say about each function. However often a function, or a call of one
 * by another, is on a stack, the sample counts once in its total. */
#ifndef LOOM_ANALYSIS_STACKS_HOTSPOTS_H
#define LOOM_ANALYSIS_STACKS_HOTSPOTS_H

#include "workload/analysis/stacks/stack_tree.h"

/* The calls of one function by another. Its figures are the callee's. */
struct loom_edge {
    uint64_t function; /* at the other end */
    uint64_t own_weight;
    uint64_t own_count;
    uint64_t total_weight;
    uint64_t outermost_count; /* the part of `own_count` that is not within such a call */
};

/* Of one function, in no order. */
struct loom_relations {
    struct loom_list callers; /* struct loom_edge */
    struct loom_list callees;
    struct loom_list lines;   /* struct loom_amount, of files, for its own samples */
    uint64_t outermost_count; /* the part of its own count that is not within itself */
};

struct loom_placed_sample {
    uint64_t time_ns;
    uint64_t weight;
    uint64_t task;
    uint64_t branch; /* in the tree */
};

struct loom_placed_samples {
    struct loom_list items;
};

extern const struct loom_schema loom_relations_schema;
extern const struct loom_schema loom_placed_samples_schema;

struct loom_hotspots;

/* It borrows `subset`, and takes time for its samples and their stacks alone. */
struct loom_hotspots *loom_hotspots_new(const struct loom_subset *subset, bool folds_inlined,
                                        struct loom_error *error);

/* Accepts NULL. */
void loom_hotspots_free(struct loom_hotspots *hotspots);

/* For each function the sum of its branches, with no parent and no root, in no order. */
const struct loom_branches *loom_hotspots_functions(const struct loom_hotspots *hotspots);

const struct loom_branches *loom_hotspots_tree(const struct loom_hotspots *hotspots);

/* The next three fill a zeroed struct, which the caller clears. */
int loom_hotspots_relate(const struct loom_hotspots *hotspots, uint64_t function,
                         struct loom_relations *relations, struct loom_error *error);

/* The tree upside down: the root is the function's outermost call, and a branch's children are its
 * callers. Its own weight is that of the stacks that start with it, and its own count is that of
 * the function under these callers. What is lighter or deeper than the limits is left out. */
int loom_hotspots_callers(const struct loom_hotspots *hotspots, uint64_t function, size_t depth,
                          uint64_t least_weight, struct loom_branches *callers,
                          struct loom_error *error);

/* Up to `most` of the samples, from the one with the index `first`. */
int loom_hotspots_place(const struct loom_hotspots *hotspots, size_t first, size_t most,
                        struct loom_placed_samples *samples, struct loom_error *error);

#endif
