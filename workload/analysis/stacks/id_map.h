/* A map for the ids of a table, which mostly come in ascending order. Those that do are kept in an
 * array, which is several times as fast as hashing once it has outgrown the CPU's caches. */
#ifndef LOOM_ANALYSIS_STACKS_ID_MAP_H
#define LOOM_ANALYSIS_STACKS_ID_MAP_H

#include "workload/base/containers.h"
#include "workload/base/map.h"

#define LOOM_LONGEST_ID_GAP 16

/* Ready for use when zeroed, and zeroed again when freed. */
struct loom_id_map {
    struct loom_list low; /* size_t: for each id from 0 on its value plus one, or 0 */
    struct loom_map others;
};

/* LOOM_ABSENT if it has none. */
static inline size_t loom_id_map_get(const struct loom_id_map *map, uint64_t id)
{
    size_t value_plus_one = id < map->low.count ? *LOOM_AT(size_t, map->low, id) : 0;
    return value_plus_one ? value_plus_one - 1 : loom_map_get(&map->others, id);
}

static inline bool loom_id_map_set(struct loom_id_map *map, uint64_t id, size_t value)
{
    if (id > map->low.count + LOOM_LONGEST_ID_GAP)
        return loom_map_set(&map->others, id, value);
    while (map->low.count <= id)
        if (!loom_list_add(&map->low, sizeof value))
            return false;
    *LOOM_AT(size_t, map->low, id) = value + 1;
    return true;
}

/* As loom_keyed_item(). */
static inline void *loom_id_map_item(struct loom_id_map *map, uint64_t id, struct loom_list *list,
                                     size_t item_size)
{
    size_t index = loom_id_map_get(map, id);
    if (index != LOOM_ABSENT)
        return (char *)list->items + index * item_size;
    void *item = loom_list_add(list, item_size);
    return item && loom_id_map_set(map, id, list->count - 1) ? item : NULL;
}

static inline void loom_id_map_free(struct loom_id_map *map)
{
    loom_list_free(&map->low);
    loom_map_free(&map->others);
}

#endif
