/* A list whose items are found through a map from their keys to their indexes. */
#ifndef LOOM_BASE_KEYED_H
#define LOOM_BASE_KEYED_H

#include "workload/base/containers.h"
#include "workload/base/map.h"

/* Appends a zeroed item if the key is new. NULL if out of memory. */
static inline void *loom_keyed_item(struct loom_map *map, uint64_t key, struct loom_list *list,
                                    size_t item_size)
{
    size_t index = loom_map_get(map, key);
    if (index != LOOM_ABSENT)
        return (char *)list->items + index * item_size;
    void *item = loom_list_add(list, item_size);
    return item && loom_map_set(map, key, list->count - 1) ? item : NULL;
}

#endif
