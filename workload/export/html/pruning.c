#include "workload/export/html/pruning.h"

#include <stdlib.h>

#define MOST_NODES_IN_MEMORY (1 << 19)

struct ranked {
    uint64_t weight;
    uint32_t id;
};

uint32_t loom_bounded_child(struct loom_trie *paths, uint32_t parent, uint32_t key)
{
    if (paths->nodes.count < MOST_NODES_IN_MEMORY)
        return loom_trie_child(paths, parent, key);
    if (loom_trie_at(paths, parent).key == LOOM_OTHERS)
        return parent;
    uint32_t known = loom_trie_find(paths, parent, key);
    return known ? known : loom_trie_child(paths, parent, LOOM_OTHERS);
}

/* Of equal ones the lower id comes first, and so a parent always comes before its children. */
static int by_weight(const void *first, const void *second)
{
    const struct ranked *one = first;
    const struct ranked *other = second;
    if (one->weight != other->weight)
        return one->weight > other->weight ? -1 : 1;
    return (one->id > other->id) - (one->id < other->id);
}

/* Room to rank all entries of the book, which it drops. NULL after a failure. */
static struct ranked *drop_all(struct loom_ledger *ledger, enum loom_book book)
{
    struct ranked *order = calloc(ledger->entries[book].count + 1, sizeof *order);
    loom_exporter_require(ledger->exporter, order);
    LOOM_EACH(struct loom_entry, entry, ledger->entries[book])
        entry->heir = LOOM_DROPPED;
    return order;
}

static void keep_heaviest(struct loom_list *entries, struct ranked *order, size_t most)
{
    qsort(order, entries->count, sizeof *order, by_weight);
    for (size_t i = 0; i < entries->count && i < most && order[i].weight; i++)
        LOOM_AT(struct loom_entry, *entries, order[i].id)->heir = order[i].id;
}

void loom_prune_list(struct loom_ledger *ledger, enum loom_book book, size_t most)
{
    struct loom_list *entries = &ledger->entries[book];
    struct ranked *order = drop_all(ledger, book);
    for (size_t figure = 0; order && figure < LOOM_FIGURES; figure++) {
        for (uint32_t id = 0; id < entries->count; id++)
            order[id] =
                (struct ranked){LOOM_AT(struct loom_entry, *entries, id)->whole[figure], id};
        keep_heaviest(entries, order, most);
    }
    free(order);
}

void loom_prune_paths(struct loom_ledger *ledger, enum loom_book book, struct loom_trie *paths,
                      size_t most)
{
    uint32_t last = (uint32_t)paths->nodes.count;
    struct loom_list *entries = &ledger->entries[book];
    struct ranked *order = loom_ledger_entry(ledger, book, last) ? drop_all(ledger, book) : NULL;
    if (!order)
        return;
    for (uint32_t id = last; id > 0; id--) {
        order[id].id = id;
        order[id].weight += LOOM_AT(struct loom_entry, *entries, id)->whole[LOOM_OWN];
        order[loom_trie_at(paths, id).parent].weight += order[id].weight;
    }
    keep_heaviest(entries, order, most);
    free(order);
    LOOM_AT(struct loom_entry, *entries, 0)->heir = 0;

    for (uint32_t id = 1; id <= last; id++) {
        const struct loom_entry *entry = LOOM_AT(struct loom_entry, *entries, id);
        if (entry->heir == id)
            continue;
        uint32_t parent = loom_trie_at(paths, id).parent;
        uint32_t heir = LOOM_AT(struct loom_entry, *entries, parent)->heir;
        if (heir == parent)
            heir = loom_trie_child(paths, parent, LOOM_OTHERS);
        struct loom_entry *others = loom_ledger_entry(ledger, book, heir);
        if (!others)
            return;
        others->heir = heir;
        LOOM_AT(struct loom_entry, *entries, id)->heir = heir;
    }
}
