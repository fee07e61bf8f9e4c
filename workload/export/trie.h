/* Numbers paths of keys. A format that tells frames apart in its own way gives each place a key,
 * and so gets its own tree of the sampled stacks. */
#ifndef LOOM_EXPORT_TRIE_H
#define LOOM_EXPORT_TRIE_H

#include "workload/export/format.h"

struct loom_trie_node {
    uint32_t parent; /* it has a lower id */
    uint32_t key;
    uint32_t depth;
};

/* Ready for use when zeroed, but for `exporter`, which gets the failures. Node 0 is the empty path,
 * and is also what these functions return after a failure. */
struct loom_trie {
    struct loom_exporter *exporter;
    struct loom_list nodes; /* from node 1 on */
    struct loom_map children;
    struct loom_map by_root_and_stack;
    struct loom_bytes pending;
};

static inline struct loom_trie_node loom_trie_at(const struct loom_trie *trie, uint32_t node)
{
    return node ? *LOOM_AT(struct loom_trie_node, trie->nodes, node - 1)
                : (struct loom_trie_node){0};
}

uint32_t loom_trie_child(struct loom_trie *trie, uint32_t parent, uint32_t key);

/* The path that leads from `root` through the frames of the exporter's `stack`. `keys` has a
 * uint32_t for each place, which never changes. A stack that is lost is one frame, at place 0. */
uint32_t loom_trie_add_stack(struct loom_trie *trie, uint32_t root, uint32_t stack,
                             const struct loom_list *keys);

void loom_trie_free(struct loom_trie *trie);

#endif
