/* The samples of a subset as a tree of functions, which is what a flame graph draws. */
#ifndef LOOM_ANALYSIS_STACKS_STACK_TREE_H
#define LOOM_ANALYSIS_STACKS_STACK_TREE_H

#include "workload/analysis/stacks/id_map.h"
#include "workload/analysis/stacks/subset.h"

/* A function under one chain of callers. Function 0 stands for what damage has lost. */
struct loom_branch {
    uint64_t parent; /* a lower index */
    uint64_t function;
    uint64_t is_called; /* at least once it was not inlined */
    uint64_t own_weight;
    uint64_t own_count;
    uint64_t total_weight;
    uint64_t total_count;
};

struct loom_branches {
    struct loom_list items; /* the first is the root, which is no function */
};

/* The samples of one stack. */
struct loom_leaf {
    size_t branch;
    uint32_t place; /* in the function of that branch */
    uint64_t weight;
    uint64_t count;
};

/* Ready for use when zeroed. */
struct loom_stack_tree {
    struct loom_branches branches;
    struct loom_list leaves;
    struct loom_id_map leaves_by_stack;
    struct loom_map by_parent_and_function;
};

extern const struct loom_schema loom_branch_schema;
extern const struct loom_schema loom_branches_schema;

/* With `folds_inlined`, an inlined function is part of the line that calls it. False if out of
 * memory. */
bool loom_stack_tree_build(struct loom_stack_tree *tree, const struct loom_subset *subset,
                           bool folds_inlined);

/* The index of a branch, which it adds if need be. LOOM_ABSENT if out of memory. */
size_t loom_stack_tree_child(struct loom_stack_tree *tree, size_t parent, uint64_t function);

void loom_stack_tree_free(struct loom_stack_tree *tree);

#endif
