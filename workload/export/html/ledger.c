#include "workload/export/html/ledger.h"

#include <stdlib.h>

#define MOST_CELLS_IN_MEMORY (1 << 20)

struct cell {
    uint64_t key;
    uint64_t sums[LOOM_FIGURES];
};

static uint64_t key_of(enum loom_book book, uint32_t id, uint64_t slice)
{
    return ((uint64_t)book << 32 | id) * LOOM_MOST_STEPS + slice;
}

static enum loom_book book_of(const struct cell *cell)
{
    return (enum loom_book)(cell->key / LOOM_MOST_STEPS >> 32);
}

static uint32_t id_of(const struct cell *cell)
{
    return (uint32_t)(cell->key / LOOM_MOST_STEPS);
}

static uint32_t slice_of(const struct cell *cell)
{
    return cell->key % LOOM_MOST_STEPS;
}

static struct cell *cells_of(const struct loom_ledger *ledger)
{
    return (struct cell *)(void *)ledger->cells.data;
}

static size_t cell_count(const struct loom_ledger *ledger)
{
    return ledger->cells.size / sizeof(struct cell);
}

struct loom_entry *loom_ledger_entry(struct loom_ledger *ledger, enum loom_book book, uint32_t id)
{
    struct loom_list *entries = &ledger->entries[book];
    while (entries->count <= id) {
        struct loom_entry *entry = loom_list_add(entries, sizeof *entry);
        if (!entry) {
            loom_exporter_require(ledger->exporter, false);
            return NULL;
        }
        entry->heir = (uint32_t)entries->count - 1;
    }
    return LOOM_AT(struct loom_entry, *entries, id);
}

/* NULL after a failure. */
static struct cell *cell_with(struct loom_ledger *ledger, uint64_t key)
{
    size_t index = loom_map_get(&ledger->by_key, key);
    if (index == LOOM_ABSENT) {
        index = cell_count(ledger);
        loom_bytes_append(&ledger->cells, &(struct cell){key}, sizeof(struct cell));
        bool is_added = !ledger->cells.failed && loom_map_set(&ledger->by_key, key, index);
        if (!loom_exporter_require(ledger->exporter, is_added))
            return NULL;
    }
    return cells_of(ledger) + index;
}

/* In place: a cell only ever moves towards the front. */
static void regroup(struct loom_ledger *ledger, unsigned doublings)
{
    size_t count = cell_count(ledger);
    ledger->shift += doublings;
    ledger->cells.size = 0;
    loom_map_free(&ledger->by_key);
    for (size_t i = 0; i < count; i++) {
        struct cell old = cells_of(ledger)[i];
        enum loom_book book = book_of(&old);
        uint32_t heir = LOOM_AT(struct loom_entry, ledger->entries[book], id_of(&old))->heir;
        if (heir == LOOM_DROPPED)
            continue;
        struct cell *cell = cell_with(ledger, key_of(book, heir, slice_of(&old) >> doublings));
        for (size_t figure = 0; cell && figure < LOOM_FIGURES; figure++)
            cell->sums[figure] += old.sums[figure];
    }
}

static void make_room(struct loom_ledger *ledger, size_t most_cells)
{
    while (cell_count(ledger) > most_cells && loom_ledger_slice_ns(ledger) < ledger->axis.length_ns)
        regroup(ledger, 1);
}

static inline void add_to_slice(struct loom_ledger *ledger, struct loom_entry *entry, uint64_t key,
                                enum loom_figure figure, uint64_t amount)
{
    if (entry->last_cell < cell_count(ledger) && cells_of(ledger)[entry->last_cell].key == key) {
        cells_of(ledger)[entry->last_cell].sums[figure] += amount;
        return;
    }
    struct cell *cell = cell_with(ledger, key);
    if (!cell)
        return;
    cell->sums[figure] += amount;
    entry->last_cell = (uint32_t)(cell - cells_of(ledger));
    make_room(ledger, MOST_CELLS_IN_MEMORY);
}

void loom_ledger_add(struct loom_ledger *ledger, enum loom_book book, uint32_t id,
                     enum loom_figure figure, uint64_t time_ns, uint64_t amount)
{
    struct loom_entry *entry = loom_ledger_entry(ledger, book, id);
    if (!entry)
        return;
    entry->whole[figure] += amount;
    if (!ledger->is_timeless && loom_axis_has(&ledger->axis, time_ns)) {
        uint64_t slice = (time_ns - ledger->axis.start_ns) / loom_ledger_slice_ns(ledger);
        add_to_slice(ledger, entry, key_of(book, id, slice), figure, amount);
    }
}

/* Of the time from `begin` on, what is left at `at_ns` if the overhead up to `end` is spread
 * evenly. */
static uint64_t net_time(struct loom_instant begin, struct loom_instant end, uint64_t at_ns)
{
    uint64_t time_ns = at_ns - begin.ns;
    uint64_t whole_ns = end.ns - begin.ns;
    uint64_t overhead_ns = end.overhead_ns - begin.overhead_ns;
    if (overhead_ns && time_ns < whole_ns)
        overhead_ns = (uint64_t)((unsigned __int128)overhead_ns * time_ns / whole_ns);
    return time_ns > overhead_ns ? time_ns - overhead_ns : 0;
}

void loom_ledger_spend(struct loom_ledger *ledger, enum loom_book book, uint32_t id,
                       enum loom_figure figure, struct loom_instant begin, struct loom_instant end)
{
    struct loom_entry *entry = loom_ledger_entry(ledger, book, id);
    if (!entry)
        return;
    entry->whole[figure] += net_time(begin, end, end.ns);
    uint64_t start_ns = ledger->axis.start_ns;
    uint64_t last = ledger->is_timeless ? 0 : loom_axis_clamp(&ledger->axis, end.ns);
    for (uint64_t at = loom_axis_clamp(&ledger->axis, begin.ns); at < last;) {
        /* Each round may lengthen the slices. */
        uint64_t slice = at / loom_ledger_slice_ns(ledger);
        uint64_t edge = (slice + 1) * loom_ledger_slice_ns(ledger);
        uint64_t next = edge < last ? edge : last;
        add_to_slice(ledger, entry, key_of(book, id, slice), figure,
                     net_time(begin, end, start_ns + next) - net_time(begin, end, start_ns + at));
        at = next;
    }
}

static int by_key(const void *first, const void *second)
{
    uint64_t one = ((const struct cell *)first)->key;
    uint64_t other = ((const struct cell *)second)->key;
    return (one > other) - (one < other);
}

void loom_ledger_settle(struct loom_ledger *ledger, size_t most_cells)
{
    for (size_t book = 0; book < LOOM_BOOKS; book++) {
        struct loom_entry *entries = ledger->entries[book].items;
        for (size_t id = 0; id < ledger->entries[book].count; id++) {
            uint32_t heir = entries[id].heir;
            for (size_t i = 0; heir != id && heir != LOOM_DROPPED && i < LOOM_FIGURES; i++)
                entries[heir].whole[i] += entries[id].whole[i];
        }
    }
    regroup(ledger, 0);
    make_room(ledger, most_cells);
    loom_map_free(&ledger->by_key);
    if (ledger->cells.size)
        qsort(ledger->cells.data, cell_count(ledger), sizeof(struct cell), by_key);
}

static void put_sums(struct loom_sink *sink, const uint64_t *sums)
{
    LOOM_PUT_ROW(sink, (double)sums[LOOM_OWN], (double)sums[LOOM_TOTAL], (double)sums[LOOM_TIMES]);
}

void loom_ledger_write(const struct loom_ledger *ledger, enum loom_book book,
                       struct loom_sink *sink)
{
    const struct loom_entry *entries = ledger->entries[book].items;
    size_t count = 0;
    for (size_t id = 0; id < ledger->entries[book].count; id++)
        count += entries[id].heir == id;
    loom_put_shape(sink, count, 1 + LOOM_FIGURES);
    for (size_t id = 0; id < ledger->entries[book].count; id++) {
        if (entries[id].heir == id) {
            LOOM_PUT_ROW(sink, (double)id);
            put_sums(sink, entries[id].whole);
        }
    }

    const struct cell *cells = cells_of(ledger);
    count = 0;
    for (size_t i = 0; i < cell_count(ledger); i++)
        count += book_of(&cells[i]) == book;
    loom_put_shape(sink, count, 2 + LOOM_FIGURES);
    for (size_t i = 0; i < cell_count(ledger); i++) {
        if (book_of(&cells[i]) == book) {
            LOOM_PUT_ROW(sink, id_of(&cells[i]), slice_of(&cells[i]));
            put_sums(sink, cells[i].sums);
        }
    }
}

void loom_ledger_free(struct loom_ledger *ledger)
{
    for (size_t book = 0; book < LOOM_BOOKS; book++)
        loom_list_free(&ledger->entries[book]);
    loom_bytes_free(&ledger->cells);
    loom_map_free(&ledger->by_key);
}
