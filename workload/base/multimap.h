/* A list of items for each key. */
#ifndef LOOM_BASE_MULTIMAP_H
#define LOOM_BASE_MULTIMAP_H

#include "workload/base/keyed.h"

/* Ready for use when zeroed. */
struct loom_multimap {
    struct loom_map by_key;
    struct loom_list lists; /* struct loom_list */
};

/* Appends a zeroed item to the key's list. NULL if out of memory. */
static inline void *loom_multimap_add(struct loom_multimap *map, uint64_t key, size_t item_size)
{
    struct loom_list *list = loom_keyed_item(&map->by_key, key, &map->lists, sizeof *list);
    return list ? loom_list_add(list, item_size) : NULL;
}

/* Empty for an unknown key. Borrowed until the next add. */
static inline const struct loom_list *loom_multimap_get(const struct loom_multimap *map,
                                                        uint64_t key)
{
    static const struct loom_list none = {0};
    size_t index = loom_map_get(&map->by_key, key);
    return index == LOOM_ABSENT ? &none : LOOM_AT(struct loom_list, map->lists, index);
}

static inline void loom_multimap_free(struct loom_multimap *map)
{
    LOOM_EACH(struct loom_list, list, map->lists)
        loom_list_free(list);
    loom_list_free(&map->lists);
    loom_map_free(&map->by_key);
}

#endif
