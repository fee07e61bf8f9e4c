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

static inline size_t loom_map_home(uint64_t key)
{
    return (size_t)((key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline struct loom_map_entry *loom_map_place(const struct loom_map *map, uint64_t key)
{
    for (size_t at = loom_map_home(key);; at++) {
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

/* Makes room for so many more keys at once, which is faster than growing. */
bool loom_map_reserve(struct loom_map *map, size_t extra);

bool loom_map_set(struct loom_map *map, uint64_t key, size_t value);
void loom_map_remove(struct loom_map *map, uint64_t key);
void loom_map_free(struct loom_map *map);

/* Declares `entry`, a pointer to each one that is in use. */
#define LOOM_EACH_ENTRY(entry, map)                                                                \
    for (struct loom_map_entry *entry = (map).entries;                                             \
         entry && entry < (map).entries + (map).capacity; entry++)                                 \
        if (entry->value_plus_one)

/* For a map whose values are pointers. NULL stands for an absent one. */
static inline void *loom_map_entry_pointer(const struct loom_map_entry *entry)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return entry->value_plus_one ? (void *)(entry->value_plus_one - 1) : NULL;
}

static inline void *loom_map_get_pointer(const struct loom_map *map, uint64_t key)
{
    return map->count ? loom_map_entry_pointer(loom_map_place(map, key)) : NULL;
}

static inline bool loom_map_set_pointer(struct loom_map *map, uint64_t key, void *pointer)
{
    return loom_map_set(map, key, (size_t)pointer);
}

#endif
