#include "workload/analysis/stacks/stack_tree.h"

#include "workload/base/keyed.h"

/* clang-format off */
LOOM_SCHEMA(loom_branch,
    LOOM_FIELD(1, UNSIGNED, loom_branch, parent),
    LOOM_FIELD(2, UNSIGNED, loom_branch, function),
    LOOM_FIELD(3, UNSIGNED, loom_branch, is_called),
    LOOM_FIELD(4, UNSIGNED, loom_branch, own_weight),
    LOOM_FIELD(5, UNSIGNED, loom_branch, own_count),
    LOOM_FIELD(6, UNSIGNED, loom_branch, total_weight),
    LOOM_FIELD(7, UNSIGNED, loom_branch, total_count));

LOOM_SCHEMA(loom_branches,
    LOOM_TABLE(1, loom_branch, loom_branches, items));
/* clang-format on */

struct builder {
    struct loom_stack_tree *tree;
    const struct loom_stack_table *table;
    bool folds_inlined;
    struct loom_id_map known; /* from a stack to its branch, with its place in the low half */
    struct loom_bytes unknown;
};

static struct loom_branch *branch_at(const struct loom_stack_tree *tree, size_t index)
{
    return LOOM_AT(struct loom_branch, tree->branches.items, index);
}

size_t loom_stack_tree_child(struct loom_stack_tree *tree, size_t parent, uint64_t function)
{
    struct loom_list *branches = &tree->branches.items;
    void *child = loom_keyed_item(&tree->by_parent_and_function, (uint64_t)parent << 32 | function,
                                  branches, sizeof(struct loom_branch));
    if (!child)
        return LOOM_ABSENT;
    size_t index = (size_t)((struct loom_branch *)child - branch_at(tree, 0));
    branch_at(tree, index)->parent = parent;
    branch_at(tree, index)->function = function;
    return index;
}

static bool can_hold_code(const struct builder *builder, size_t branch)
{
    uint64_t id = branch_at(builder->tree, branch)->function;
    return id && LOOM_AT(struct loom_function, builder->table->names.functions, id)->code !=
                     LOOM_CODE_CUT;
}

/* Takes the value in `known` of a stack's callers, and returns its own, or LOOM_ABSENT. */
static size_t descend(struct builder *builder, size_t callers, uint32_t stack)
{
    uint32_t id = LOOM_AT(struct loom_stack, builder->table->stacks, stack)->place;
    const struct loom_place *place = LOOM_AT(struct loom_place, builder->table->names.places, id);
    if (place->is_inlined && builder->folds_inlined && can_hold_code(builder, callers >> 32))
        return callers;
    size_t branch = loom_stack_tree_child(builder->tree, callers >> 32, place->function);
    if (branch == LOOM_ABSENT)
        return LOOM_ABSENT;
    branch_at(builder->tree, branch)->is_called |= !place->is_inlined;
    return branch << 32 | id;
}

static bool place_leaf(struct builder *builder, struct loom_leaf *leaf, uint32_t stack)
{
    size_t found = stack ? 0 : descend(builder, 0, 0);
    for (; stack; stack = LOOM_AT(struct loom_stack, builder->table->stacks, stack)->callers) {
        size_t known = loom_id_map_get(&builder->known, stack);
        if (known != LOOM_ABSENT) {
            found = known;
            break;
        }
        loom_bytes_append(&builder->unknown, &stack, sizeof stack);
    }
    const uint32_t *unknown = (const void *)builder->unknown.data;
    for (size_t i = builder->unknown.size / sizeof *unknown; i-- && found != LOOM_ABSENT;) {
        found = descend(builder, found, unknown[i]);
        if (found != LOOM_ABSENT && !loom_id_map_set(&builder->known, unknown[i], found))
            return false;
    }
    builder->unknown.size = 0;
    *leaf = (struct loom_leaf){found >> 32, (uint32_t)found};
    return found != LOOM_ABSENT && !builder->unknown.failed;
}

static bool gather_leaves(struct builder *builder, struct loom_list samples)
{
    struct loom_stack_tree *tree = builder->tree;
    LOOM_EACH(const struct loom_stack_sample *, sample, samples) {
        struct loom_leaf *leaf =
            loom_id_map_item(&tree->leaves_by_stack, (*sample)->stack, &tree->leaves, sizeof *leaf);
        if (!leaf || (!leaf->branch && !place_leaf(builder, leaf, (*sample)->stack)))
            return false;
        leaf->weight += (*sample)->weight;
        leaf->count += (*sample)->count;
    }
    return true;
}

bool loom_stack_tree_build(struct loom_stack_tree *tree, const struct loom_subset *subset,
                           bool folds_inlined)
{
    struct builder builder = {tree, loom_subset_table(subset), folds_inlined};
    bool has_room = loom_list_add(&tree->branches.items, sizeof(struct loom_branch)) &&
                    gather_leaves(&builder, loom_subset_samples(subset));
    loom_id_map_free(&builder.known);
    loom_bytes_free(&builder.unknown);
    loom_map_free(&tree->by_parent_and_function);
    if (!has_room)
        return false;
    LOOM_EACH(struct loom_leaf, leaf, tree->leaves) {
        struct loom_branch *branch = branch_at(tree, leaf->branch);
        branch->total_weight = branch->own_weight += leaf->weight;
        branch->total_count = branch->own_count += leaf->count;
    }
    for (size_t i = tree->branches.items.count - 1; i; i--) {
        const struct loom_branch *branch = branch_at(tree, i);
        branch_at(tree, branch->parent)->total_weight += branch->total_weight;
        branch_at(tree, branch->parent)->total_count += branch->total_count;
    }
    return true;
}

void loom_stack_tree_free(struct loom_stack_tree *tree)
{
    loom_list_free(&tree->branches.items);
    loom_list_free(&tree->leaves);
    loom_id_map_free(&tree->leaves_by_stack);
    loom_map_free(&tree->by_parent_and_function);
}
