#include "workload/export/trie.h"

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

uint32_t loom_trie_child(struct loom_trie *trie, uint32_t parent, uint32_t key)
{
    size_t id = loom_map_get(&trie->children, pair(parent, key));
    if (id != LOOM_ABSENT)
        return (uint32_t)id;
    id = trie->nodes.count + 1;
    struct loom_trie_node *node =
        id < UINT32_MAX ? loom_list_add(&trie->nodes, sizeof *node) : NULL;
    if (node)
        *node = (struct loom_trie_node){parent, key, loom_trie_at(trie, parent).depth + 1};
    bool is_added = node && loom_map_set(&trie->children, pair(parent, key), id);
    return loom_exporter_require(trie->exporter, is_added) ? (uint32_t)id : 0;
}

uint32_t loom_trie_add_stack(struct loom_trie *trie, uint32_t root, uint32_t stack,
                             const struct loom_list *keys)
{
    if (trie->exporter->error.code)
        return 0;
    const uint32_t *key_of = keys->items;
    if (!stack)
        return loom_trie_child(trie, root, key_of[0]);

    /* Outwards as far as an earlier stack has come, and back. So no frame is visited again. */
    const struct loom_stack *stacks = trie->exporter->stacks.table->stacks.items;
    size_t known = LOOM_ABSENT;
    trie->pending.size = 0;
    for (; stack &&
           (known = loom_map_get(&trie->by_root_and_stack, pair(root, stack))) == LOOM_ABSENT;
         stack = stacks[stack].callers)
        loom_bytes_append(&trie->pending, &stack, sizeof stack);
    uint32_t node = stack ? (uint32_t)known : root;
    const uint32_t *pending = (const void *)trie->pending.data;
    for (size_t i = trie->pending.size / sizeof *pending; i--;) {
        node = loom_trie_child(trie, node, key_of[stacks[pending[i]].place]);
        loom_exporter_require(trie->exporter,
                              loom_map_set(&trie->by_root_and_stack, pair(root, pending[i]), node));
    }
    return loom_exporter_require(trie->exporter, !trie->pending.failed) ? node : 0;
}

void loom_trie_free(struct loom_trie *trie)
{
    loom_list_free(&trie->nodes);
    loom_map_free(&trie->children);
    loom_map_free(&trie->by_root_and_stack);
    loom_bytes_free(&trie->pending);
}
