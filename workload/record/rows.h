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

/* Columns may share a field. This keeps the work on a row in proportion to its size. */
#define LOOM_MAX_OPERANDS_A_FIELD 16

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

/* Decodes up to `most` whole rows, and returns how many. The row before them lies just before
 * `rows`, and is zeroed at the start of a record. `in` fails if the payload ends within a row. */
size_t loom_rows_get(struct loom_cursor *in, uint64_t *rows, size_t most, size_t width);

/* How many rows a record of the run holds. */
uint64_t loom_rows_count(const struct loom_frame *rows, const struct loom_run *run);

#endif
