#include "workload/export/html/pruning.h"

#include <stdlib.h>

struct ranked {
    uint64_t weight;
    uint64_t id;
};

/* Of equal ones the lower id comes first, and so a parent always comes before its children. */
static int by_weight(const void *first, const void *second)
{
    const struct ranked *one = first;
    const struct ranked *other = second;
    if (one->weight != other->weight)
        return one->weight > other->weight ? -1 : 1;
    return (one->id > other->id) - (one->id < other->id);
}

static struct loom_sum *entry_at(const struct loom_sums *sums, uint64_t id)
{
    return LOOM_AT(struct loom_sum, sums->entries, id);
}

static void drop_all(struct loom_sums *sums)
{
    LOOM_EACH(struct loom_sum, entry, sums->entries)
        entry->heir = LOOM_DROPPED;
}

/* `figure` is the offset of one in struct loom_figures. */
static void keep_highest(struct loom_sums *sums, size_t figure, size_t most)
{
    size_t count = sums->entries.count;
    struct ranked *order = calloc(count + 1, sizeof *order);
    sums->is_out_of_memory |= !order;
    if (!order)
        return;
    LOOM_EACH(struct loom_sum, entry, sums->entries) {
        const void *weight = (char *)&entry->figures + figure;
        order[entry->id] = (struct ranked){*(const uint64_t *)weight, entry->id};
    }
    qsort(order, count, sizeof *order, by_weight);
    for (size_t i = 0; i < count && i < most && order[i].weight; i++)
        entry_at(sums, order[i].id)->heir = order[i].id;
    free(order);
}

void loom_prune_list(struct loom_sums *sums, size_t most)
{
    drop_all(sums);
    keep_highest(sums, offsetof(struct loom_figures, own), most);
    keep_highest(sums, offsetof(struct loom_figures, total), most);
    keep_highest(sums, offsetof(struct loom_figures, count), most);
}

void loom_prune_paths(struct loom_sums *paths, size_t most)
{
    size_t count = paths->entries.count;
    if (!count)
        return;
    drop_all(paths);
    keep_highest(paths, offsetof(struct loom_figures, total), most);
    entry_at(paths, 0)->heir = 0;
    for (uint64_t id = 1; id < count; id++) {
        if (entry_at(paths, id)->heir == id)
            continue;
        uint64_t parent = entry_at(paths, id)->parent;
        uint64_t heir = entry_at(paths, parent)->heir;
        if (heir == parent)
            heir = loom_sums_path(paths, parent, LOOM_OTHERS);
        entry_at(paths, heir)->heir = heir;
        entry_at(paths, id)->heir = heir;
    }
}
