#include "workload/calls/tree.h"

#include <string.h>

static struct loom_node *node_at(const struct loom_tree *tree, size_t index)
{
    return LOOM_AT(struct loom_node, tree->nodes, index);
}

static bool add_node(struct loom_tree *tree, struct loom_node node)
{
    size_t size = tree->width * sizeof(uint64_t);
    uint8_t *sums = tree->nodes.count < UINT32_MAX ? loom_bytes_reserve(&tree->own, size) : NULL;
    struct loom_node *place = sums ? loom_list_add(&tree->nodes, sizeof node) : NULL;
    if (!place)
        return false;
    *place = node;
    memset(sums, 0, size);
    tree->own.size += size;
    return true;
}

static bool enter(struct loom_tree *tree, uint32_t name, bool is_call)
{
    uint32_t newest = node_at(tree, tree->current)->first_child;
    if (newest && node_at(tree, newest)->name == name &&
        node_at(tree, newest)->is_call == is_call) {
        tree->current = newest;
        return true;
    }
    uint64_t key = (uint64_t)tree->current << 32 | (uint32_t)(name << 1) | is_call;
    size_t child = loom_map_get(&tree->children, key);
    if (child == LOOM_ABSENT) {
        child = tree->nodes.count;
        if (!add_node(tree, (struct loom_node){name, is_call, tree->current, 0, newest}) ||
            !loom_map_set(&tree->children, key, child))
            return false;
        node_at(tree, tree->current)->first_child = (uint32_t)child;
    }
    tree->current = (uint32_t)child;
    return true;
}

void loom_tree_take(struct loom_tree *tree, const struct loom_step *step, const uint64_t *now)
{
    if (!tree->nodes.count && !tree->is_out_of_memory) {
        loom_bytes_append(&tree->own, now, tree->width * sizeof *now);
        tree->is_out_of_memory = !add_node(tree, (struct loom_node){0});
    }
    if (tree->is_out_of_memory)
        return;
    uint64_t *own = loom_tree_own(tree, tree->current);
    uint64_t *last = loom_tree_last(tree);
    own[0] += now[0] - tree->overhead_ns - last[0];
    last[0] = now[0] - tree->overhead_ns;
    for (size_t i = 1; i < tree->width; i++) {
        own[i] += now[i] - last[i];
        last[i] = now[i];
    }

    if (step->kind == LOOM_MARK_END || step->kind == LOOM_MARK_RETURN) {
        tree->current = node_at(tree, tree->current)->parent;
    } else if (step->kind == LOOM_MARK_MORE_ENTRIES || step->kind == LOOM_MARK_MORE_CALLS) {
        node_at(tree, tree->current)->visits += step->value;
    } else if (step->kind <= LOOM_MARK_RESUMED_CALL) {
        tree->is_out_of_memory = !enter(tree, step->name, loom_is_of_call(step->kind));
        node_at(tree, tree->current)->visits +=
            step->kind == LOOM_MARK_BEGIN || step->kind == LOOM_MARK_CALL;
    }
}

void loom_tree_free(struct loom_tree *tree)
{
    loom_list_free(&tree->nodes);
    loom_bytes_free(&tree->own);
    loom_map_free(&tree->children);
}
