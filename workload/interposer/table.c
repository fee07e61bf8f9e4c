#include "workload/interposer/table.h"

#include <stdlib.h>

#define LONGEST_SEARCH 1000

static size_t home(const struct loom_table *table, uint64_t key)
{
    return loom_mix(0, key) & (table->capacity - 1);
}

static struct loom_table_queue *place(const struct loom_table *table, uint64_t key)
{
    size_t at = home(table, key);
    while (table->queues[at].last && table->queues[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->queues[at];
}

static bool grow(struct loom_table *table)
{
    struct loom_table larger = {.capacity = table->capacity ? 2 * table->capacity : 64,
                                .count = table->count};
    larger.queues = calloc(larger.capacity, sizeof *larger.queues);
    if (!larger.queues)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->queues[i].last)
            *place(&larger, table->queues[i].key) = table->queues[i];
    free(table->queues);
    *table = larger;
    return true;
}

/* Later queues move up, so that no search ends early at the gap. */
static void vacate(struct loom_table *table, size_t gap)
{
    size_t mask = table->capacity - 1;
    for (size_t at = (gap + 1) & mask; table->queues[at].last; at = (at + 1) & mask)
        if (((at - home(table, table->queues[at].key)) & mask) >= ((at - gap) & mask)) {
            table->queues[gap] = table->queues[at];
            gap = at;
        }
    table->queues[gap].last = NULL;
    table->count--;
}

bool loom_table_put(struct loom_table *table, uint64_t key, struct loom_table_entry *entry,
                    enum loom_table_end end)
{
    if (2 * table->count >= table->capacity && !grow(table))
        return false;
    struct loom_table_queue *queue = place(table, key);
    if (!queue->last) {
        *queue = (struct loom_table_queue){key, entry};
        entry->next = entry;
        table->count++;
        return true;
    }
    entry->next = queue->last->next;
    queue->last->next = entry;
    if (end == LOOM_TABLE_BACK)
        queue->last = entry;
    return true;
}

void *loom_table_peek(const struct loom_table *table, uint64_t key)
{
    struct loom_table_entry *last = table->count ? place(table, key)->last : NULL;
    return last ? last->next : NULL;
}

/* Returns the entry before the one to take. */
static struct loom_table_entry *choose(struct loom_table_entry *last, const void *owner)
{
    struct loom_table_entry *before = last;
    for (int steps = 0; before->next->owner != owner; steps++) {
        before = before->next;
        if (before == last || steps == LONGEST_SEARCH)
            return last;
    }
    return before;
}

void *loom_table_take(struct loom_table *table, uint64_t key, const void *owner)
{
    struct loom_table_queue *queue = table->count ? place(table, key) : NULL;
    if (!queue || !queue->last)
        return NULL;
    struct loom_table_entry *before = choose(queue->last, owner);
    struct loom_table_entry *entry = before->next;
    before->next = entry->next;
    if (entry == before)
        vacate(table, (size_t)(queue - table->queues));
    else if (entry == queue->last)
        queue->last = before;
    return entry;
}
