/* A call tree: one node for each path of calls and regions that a thread took. */
#ifndef LOOM_CALLS_TREE_H
#define LOOM_CALLS_TREE_H

#include "workload/base/map.h"
#include "workload/record/marks.h"

/* Node 0 is the root, which stands for no function. A parent comes before its children. As a child
 * or a sibling, 0 is none. */
struct loom_node {
    uint32_t name;
    bool is_call;
    uint32_t parent;
    uint32_t first_child; /* the newest */
    uint32_t next_sibling;
    uint64_t visits;
};

/* Ready for use when zeroed, but for `width`. */
struct loom_tree {
    size_t width; /* of a mark: the time, and a reading */
    struct loom_list nodes;
    struct loom_bytes own; /* see the two functions below */
    struct loom_map children;
    uint64_t overhead_ns; /* what to take from the times that come now: see overhead.h */
    uint32_t current;
    bool is_out_of_memory;
};

/* Takes a step that came from a nester, at the time and reading `now`. */
void loom_tree_take(struct loom_tree *tree, const struct loom_step *step, const uint64_t *now);

/* The `width` sums of a node, without those of its children. */
static inline uint64_t *loom_tree_own(const struct loom_tree *tree, size_t node)
{
    return (uint64_t *)(void *)tree->own.data + (node + 1) * tree->width;
}

/* The time, less the overhead, and the reading of the last step. */
static inline uint64_t *loom_tree_last(const struct loom_tree *tree)
{
    return (uint64_t *)(void *)tree->own.data;
}

void loom_tree_free(struct loom_tree *tree);

#endif
