#include "workload/export/html/sums.h"

#include <stdlib.h>

#include "workload/base/keyed.h"

#define MOST_PATHS_IN_MEMORY (1 << 19)

/* clang-format off */
LOOM_SCHEMA(loom_figures,
    LOOM_FIELD(1, UNSIGNED, loom_figures, own),
    LOOM_FIELD(2, UNSIGNED, loom_figures, total),
    LOOM_FIELD(3, UNSIGNED, loom_figures, count));

LOOM_SCHEMA(loom_sum,
    LOOM_FIELD(1, UNSIGNED, loom_sum, id),
    LOOM_STRUCT(2, loom_figures, loom_sum, figures),
    LOOM_FIELD(3, UNSIGNED, loom_sum, parent),
    LOOM_FIELD(4, SIGNED, loom_sum, function));

LOOM_SCHEMA(loom_cell,
    LOOM_FIELD(1, UNSIGNED, loom_cell, id),
    LOOM_FIELD(2, UNSIGNED, loom_cell, slice),
    LOOM_STRUCT(3, loom_figures, loom_cell, figures));

LOOM_SCHEMA(loom_sums,
    LOOM_TABLE(1, loom_sum, loom_sums, entries),
    LOOM_TABLE(2, loom_cell, loom_sums, cells));
/* clang-format on */

static uint64_t key_of(uint64_t high, uint64_t low)
{
    return high << 32 | (uint32_t)low;
}

static void add(struct loom_figures *sum, struct loom_figures more)
{
    sum->own += more.own;
    sum->total += more.total;
    sum->count += more.count;
}

struct loom_sum *loom_sums_entry(struct loom_sums *sums, uint64_t id)
{
    while (sums->entries.count <= id) {
        struct loom_sum *entry = loom_list_add(&sums->entries, sizeof *entry);
        sums->is_out_of_memory |= !entry;
        if (!entry)
            return NULL;
        entry->id = entry->heir = sums->entries.count - 1;
    }
    return LOOM_AT(struct loom_sum, sums->entries, id);
}

uint64_t loom_sums_path(struct loom_sums *sums, uint64_t parent, int64_t function)
{
    uint64_t key = key_of(parent, (uint64_t)function);
    size_t id = loom_map_get(&sums->paths_by_key, key);
    if (id != LOOM_ABSENT)
        return id;
    struct loom_sum *path = loom_sums_entry(sums, sums->entries.count ? sums->entries.count : 1);
    if (!path)
        return 0;
    path->parent = parent;
    path->function = function;
    sums->is_out_of_memory |= !loom_map_set(&sums->paths_by_key, key, path->id);
    return path->id;
}

uint64_t loom_sums_bounded_path(struct loom_sums *sums, uint64_t parent, int64_t function)
{
    if (sums->entries.count < MOST_PATHS_IN_MEMORY)
        return loom_sums_path(sums, parent, function);
    if (LOOM_AT(struct loom_sum, sums->entries, parent)->function == LOOM_OTHERS)
        return parent;
    size_t known = loom_map_get(&sums->paths_by_key, key_of(parent, (uint64_t)function));
    return known == LOOM_ABSENT ? loom_sums_path(sums, parent, LOOM_OTHERS) : known;
}

static void add_to_slice(struct loom_sums *sums, struct loom_cell more)
{
    struct loom_cell *cell = loom_keyed_item(&sums->cells_by_key, key_of(more.id, more.slice),
                                             &sums->cells, sizeof *cell);
    sums->is_out_of_memory |= !cell;
    if (!cell)
        return;
    add(&more.figures, cell->figures);
    *cell = more;
}

void loom_sums_add(struct loom_sums *sums, struct loom_cell more)
{
    struct loom_sum *entry = loom_sums_entry(sums, more.id);
    if (!entry)
        return;
    add(&entry->figures, more.figures);
    if (more.slice != LOOM_NO_SLICE)
        add_to_slice(sums, more);
}

/* Joins the cells whose ids and slices have become equal. In place: a cell only ever moves towards
 * the front. */
static void regroup(struct loom_sums *sums)
{
    struct loom_cell *cells = sums->cells.items;
    size_t kept = 0;
    loom_map_free(&sums->cells_by_key);
    LOOM_EACH(struct loom_cell, cell, sums->cells) {
        if (cell->id == LOOM_DROPPED)
            continue;
        size_t index = loom_map_get(&sums->cells_by_key, key_of(cell->id, cell->slice));
        if (index != LOOM_ABSENT) {
            add(&cells[index].figures, cell->figures);
            continue;
        }
        sums->is_out_of_memory |=
            !loom_map_set(&sums->cells_by_key, key_of(cell->id, cell->slice), kept);
        cells[kept++] = *cell;
    }
    sums->cells.count = kept;
}

void loom_sums_coarsen(struct loom_sums *sums)
{
    LOOM_EACH(struct loom_cell, cell, sums->cells)
        cell->slice /= 2;
    regroup(sums);
}

void loom_sums_settle(struct loom_sums *sums)
{
    struct loom_sum *entries = sums->entries.items;
    LOOM_EACH(struct loom_cell, cell, sums->cells)
        cell->id = entries[cell->id].heir;
    regroup(sums);
    LOOM_EACH(struct loom_sum, entry, sums->entries)
        if (entry->heir != entry->id && entry->heir != LOOM_DROPPED)
            add(&entries[entry->heir].figures, entry->figures);
    size_t kept = 0;
    LOOM_EACH(struct loom_sum, entry, sums->entries)
        if (entry->heir == entry->id)
            entries[kept++] = *entry;
    sums->entries.count = kept;
}

static int by_key(const void *first, const void *second)
{
    const struct loom_cell *a = first;
    const struct loom_cell *b = second;
    uint64_t one = key_of(a->id, a->slice);
    uint64_t other = key_of(b->id, b->slice);
    return (one > other) - (one < other);
}

void loom_sums_sort(struct loom_sums *sums)
{
    loom_map_free(&sums->cells_by_key);
    if (sums->cells.count)
        qsort(sums->cells.items, sums->cells.count, sizeof(struct loom_cell), by_key);
}

void loom_sums_free(struct loom_sums *sums)
{
    loom_map_free(&sums->cells_by_key);
    loom_map_free(&sums->paths_by_key);
    loom_schema_clear(&loom_sums_schema, sums);
}
