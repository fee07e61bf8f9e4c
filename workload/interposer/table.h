/* What we know about MPI's handles: a queue for each. Ready for use when zeroed. Its memory follows
 * the most entries that it had at one time. The caller locks. */
#ifndef LOOM_INTERPOSER_TABLE_H
#define LOOM_INTERPOSER_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A handle is an int in some MPIs, and a pointer in others. */
#define LOOM_KEY(handle) ((uint64_t)(uintptr_t)(handle))

/* The first member of what is stored. A queue is a ring. */
struct loom_table_entry {
    struct loom_table_entry *next;
    const void *owner;
};

struct loom_table_queue {
    uint64_t key;
    struct loom_table_entry *last; /* NULL in a place that is free */
};

struct loom_table {
    struct loom_table_queue *queues;
    size_t capacity; /* a power of two */
    size_t count;
};

enum loom_table_end { LOOM_TABLE_FRONT, LOOM_TABLE_BACK };

/* False if out of memory. */
bool loom_table_put(struct loom_table *table, uint64_t key, struct loom_table_entry *entry,
                    enum loom_table_end end);

/* The entry at the front, or NULL. */
void *loom_table_peek(const struct loom_table *table, uint64_t key);

/* Removes the owner's first entry. If none is near the front, the one at the front. */
void *loom_table_take(struct loom_table *table, uint64_t key, const void *owner);

static inline uint64_t loom_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

#endif
