/* Rows of raw readings. Each field is stored as its difference from the row before, and the first
 * row of a record as it is, so any record can be dropped without harm to the others. */
#ifndef LOOM_RECORD_ROWS_H
#define LOOM_RECORD_ROWS_H

#include "workload/record/records.h"
#include "workload/record/varint.h"

/* A row starts with these fields. Each kernel group follows. */
enum { LOOM_ROW_TICK, LOOM_ROW_TIME, LOOM_ROW_GROUPS };

/* The fields of one group. Waiting is time enabled less time running. */
enum { LOOM_GROUP_ENABLED, LOOM_GROUP_WAITING, LOOM_GROUP_VALUES };

#define LOOM_MAX_ROW_WIDTH 16384

/* The rows that are collected for the next record. */
struct loom_row_batch {
    size_t width;
    uint64_t *previous;
    struct loom_bytes payload;
};

bool loom_row_batch_init(struct loom_row_batch *batch, size_t width);
void loom_row_batch_add(struct loom_row_batch *batch, const uint64_t *row);

/* Appends the rows to `out` as one record, or drops them if `out` is NULL. */
void loom_row_batch_flush(struct loom_row_batch *batch, struct loom_bytes *out, unsigned kind);

void loom_row_batch_free(struct loom_row_batch *batch);

/* Advances `row`, which is zeroed at the start of a record. False if the payload is malformed. */
static inline bool loom_row_get(struct loom_cursor *in, uint64_t *row, size_t width)
{
    /* A copy that the stores to `row` cannot alias stays in registers. */
    struct loom_cursor cursor = *in;
    for (size_t i = 0; i < width; i++)
        row[i] += loom_unzigzag(loom_varint_get(&cursor));
    *in = cursor;
    return !cursor.failed;
}

#endif
