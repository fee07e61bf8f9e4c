/* A hash table from numbers to numbers. Ready for use when zeroed, and zeroed again when freed. */
#ifndef LOOM_BASE_MAP_H
#define LOOM_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOM_ABSENT SIZE_MAX

struct loom_map_entry {
    uint64_t key;
    size_t value_plus_one;
};

struct loom_map {
    struct loom_map_entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
};

/* Makes a key of two numbers. */
static inline uint64_t loom_blend(uint64_t key, uint64_t number)
{
    key = (key ^ key >> 31) * UINT64_C(0x9e3779b97f4a7c15) + number + 1;
    return (key ^ key >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static inline struct loom_map_entry *loom_map_place(const struct loom_map *map, uint64_t key)
{
    size_t at = (size_t)((key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (;; at++) {
        struct loom_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (entry->key == key || !entry->value_plus_one)
            return entry;
    }
}

/* Returns LOOM_ABSENT if there is no such key. */
static inline size_t loom_map_get(const struct loom_map *map, uint64_t key)
{
    return map->count ? loom_map_place(map, key)->value_plus_one - 1 : LOOM_ABSENT;
}

bool loom_map_set(struct loom_map *map, uint64_t key, size_t value);
void loom_map_free(struct loom_map *map);

#endif
