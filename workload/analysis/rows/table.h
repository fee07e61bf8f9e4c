/* Turns records of rows into columns of counts. */
#ifndef LOOM_ANALYSIS_ROWS_TABLE_H
#define LOOM_ANALYSIS_ROWS_TABLE_H

#include "workload/analysis/rows/facts.h"
#include "workload/analysis/rows/formula.h"

/* One column of the rows that wait to be taken. All are empty if the event is unsupported. `raw`
 * and `coverage` start at the first row that is not exact: before it they are the count, and 1. */
struct loom_cells {
    struct loom_bytes counts;   /* int64_t, or LOOM_MISSING */
    struct loom_bytes raw;      /* int64_t */
    struct loom_bytes coverage; /* double: the share of the interval that was counted */
};

/* A saved row is the time, and then these for each column that has operands. */
enum { LOOM_SAVED_COUNT, LOOM_SAVED_RAW_LESS_COUNT, LOOM_SAVED_COVERAGE, LOOM_SAVED_FIELDS };

/* Only the rows from `begin_ns` up to, but without, `end_ns` are shown. Their counts and the totals
 * are since the row before them. */
struct loom_row_span {
    bool is_set;
    uint64_t begin_ns; /* as the rows' times are, since the start */
    uint64_t end_ns;
    bool follows_gap; /* the next row has the counts of rows that are gone, so no total has them */

    uint64_t rows; /* that count */
    bool has_skipped;
    bool is_over;
    uint64_t before_ns; /* the time and the tick of the row before them */
    uint64_t before_tick;
};

/* Ready for loom_table_build() when zeroed, but for `differences` and `span`. */
struct loom_table {
    bool differences; /* a row holds what was counted since the row before */
    struct loom_row_span span;
    struct loom_list tracks;
    struct loom_bytes times; /* double: seconds */
    size_t width;
    size_t saved_width;
    uint64_t *row;

    uint64_t time_ns;
    uint64_t first_tick;
    uint64_t last_tick;
    uint64_t tick_rows;
};

/* These three return 0, -ENOMEM, or -EBADMSG. */
int loom_table_build(struct loom_table *table, const struct loom_run *run);
int loom_table_read(struct loom_table *table, const struct loom_frame *rows);

/* Appends to `totals` what one reading of `count` fields comes to. */
int loom_table_total_reading(struct loom_table *table, const void *reading, size_t count,
                             struct loom_list *totals);

struct loom_total loom_table_total(const struct loom_table *table, size_t column);

/* NULL beyond the last column. Take the rows by setting all sizes, and that of `times`, to 0. */
struct loom_cells *loom_table_cells(struct loom_table *table, size_t column);

void loom_table_drop_rows(struct loom_table *table);
void loom_table_free(struct loom_table *table);

#endif
