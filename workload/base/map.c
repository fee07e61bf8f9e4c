#include "workload/base/map.h"

#include <stdlib.h>

static bool grow(struct loom_map *map)
{
    struct loom_map larger = {.capacity = map->capacity ? 2 * map->capacity : 16,
                              .count = map->count};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value_plus_one)
            *loom_map_place(&larger, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = larger;
    return true;
}

bool loom_map_set(struct loom_map *map, uint64_t key, size_t value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    struct loom_map_entry *entry = loom_map_place(map, key);
    map->count += !entry->value_plus_one;
    *entry = (struct loom_map_entry){key, value + 1};
    return true;
}

void loom_map_free(struct loom_map *map)
{
    free(map->entries);
    *map = (struct loom_map){0};
}
