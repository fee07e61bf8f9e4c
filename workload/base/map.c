#include "workload/base/map.h"

#include <stdlib.h>

bool loom_map_reserve(struct loom_map *map, size_t extra)
{
    struct loom_map larger = {.capacity = map->capacity ? map->capacity : 16, .count = map->count};
    while (larger.capacity < 2 * (map->count + extra))
        larger.capacity *= 2;
    if (larger.capacity == map->capacity)
        return true;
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
    if (2 * map->count >= map->capacity && !loom_map_reserve(map, 1))
        return false;
    struct loom_map_entry *entry = loom_map_place(map, key);
    map->count += !entry->value_plus_one;
    *entry = (struct loom_map_entry){key, value + 1};
    return true;
}

/* Each entry behind the gap moves into it, unless that would put it before its home. */
void loom_map_remove(struct loom_map *map, uint64_t key)
{
    if (loom_map_get(map, key) == LOOM_ABSENT)
        return;
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(loom_map_place(map, key) - map->entries);
    for (size_t at = (gap + 1) & mask; map->entries[at].value_plus_one; at = (at + 1) & mask) {
        if (((at - loom_map_home(map->entries[at].key)) & mask) >= ((at - gap) & mask)) {
            map->entries[gap] = map->entries[at];
            gap = at;
        }
    }
    map->entries[gap] = (struct loom_map_entry){0};
    map->count--;
}

void loom_map_free(struct loom_map *map)
{
    free(map->entries);
    *map = (struct loom_map){0};
}
