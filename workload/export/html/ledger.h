/* Exact sums for functions, regions, paths and ranks: over the whole run, and for each slice of
 * time in which they have any. When there are too many such cells, all slices double in length. */
#ifndef LOOM_EXPORT_HTML_LEDGER_H
#define LOOM_EXPORT_HTML_LEDGER_H

#include "workload/export/html/axis.h"

/* Each has ids of its own, which are small numbers. */
enum loom_book {
    LOOM_BOOK_REGIONS,
    LOOM_BOOK_FUNCTIONS,
    LOOM_BOOK_MPI_CALLS,
    LOOM_BOOK_RANKS,
    LOOM_BOOK_SAMPLED_FUNCTIONS,
    LOOM_BOOK_CALL_PATHS,
    LOOM_BOOK_SAMPLED_PATHS,
    LOOM_BOOKS
};

/* Time or weight, without and with what is inside; and the calls or the samples. */
enum loom_figure { LOOM_OWN, LOOM_TOTAL, LOOM_TIMES, LOOM_FIGURES };

#define LOOM_DROPPED UINT32_MAX

struct loom_entry {
    uint64_t whole[LOOM_FIGURES];
    uint32_t last_cell; /* a guess */
    uint32_t heir;      /* the id that gets its sums: its own, another or LOOM_DROPPED */
};

/* Ready for use when zeroed, but for the first two members. */
struct loom_ledger {
    struct loom_exporter *exporter;
    struct loom_axis axis;
    bool is_timeless; /* the times that come now are made up, so only the whole run counts */
    unsigned shift;   /* a slice is 2 to this many steps */
    struct loom_list entries[LOOM_BOOKS];
    struct loom_bytes cells;
    struct loom_map by_key;
};

static inline uint64_t loom_ledger_slice_ns(const struct loom_ledger *ledger)
{
    return ledger->axis.step_ns << ledger->shift;
}

/* NULL after a failure. Valid until the book has a higher id. */
struct loom_entry *loom_ledger_entry(struct loom_ledger *ledger, enum loom_book book, uint32_t id);

void loom_ledger_add(struct loom_ledger *ledger, enum loom_book book, uint32_t id,
                     enum loom_figure figure, uint64_t time_ns, uint64_t amount);

/* A time in one thread, and how much of that thread's time had been the tracer's by then. */
struct loom_instant {
    uint64_t ns;
    uint64_t overhead_ns;
};

/* Adds the time from `begin` to `end` less the overhead, and to each slice its part. */
void loom_ledger_spend(struct loom_ledger *ledger, enum loom_book book, uint32_t id,
                       enum loom_figure figure, struct loom_instant begin, struct loom_instant end);

/* Gives all sums to the heirs, each of which must be its own. Then lengthens the slices until there
 * are at most `most_cells`, or there is one slice. */
void loom_ledger_settle(struct loom_ledger *ledger, size_t most_cells);

/* Two tables: the entries that are their own heirs, and their cells by id and time. */
void loom_ledger_write(const struct loom_ledger *ledger, enum loom_book book,
                       struct loom_sink *sink);

void loom_ledger_free(struct loom_ledger *ledger);

#endif
