/* Chooses the entries of a ledger that a page has room for. */
#ifndef LOOM_EXPORT_HTML_PRUNING_H
#define LOOM_EXPORT_HTML_PRUNING_H

#include "workload/export/html/ledger.h"
#include "workload/export/trie.h"

/* The key of a node that stands for several of its parent's children, with all below them. */
#define LOOM_OTHERS UINT32_MAX

/* As loom_trie_child(), but a tree that is too large grows only by such nodes. */
uint32_t loom_bounded_child(struct loom_trie *paths, uint32_t parent, uint32_t key);

/* Keeps the entries that are among the `most` highest in any figure. */
void loom_prune_list(struct loom_ledger *ledger, enum loom_book book, size_t most);

/* Keeps the `most` heaviest nodes, and gives the others to nodes with the key LOOM_OTHERS. */
void loom_prune_paths(struct loom_ledger *ledger, enum loom_book book, struct loom_trie *paths,
                      size_t most);

#endif
