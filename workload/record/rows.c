#include "workload/record/rows.h"

#include <stdlib.h>
#include <string.h>

bool loom_row_batch_init(struct loom_row_batch *batch, size_t width)
{
    *batch = (struct loom_row_batch){.width = width, .previous = calloc(width, sizeof(uint64_t))};
    return batch->previous != NULL;
}

void loom_row_batch_add(struct loom_row_batch *batch, const uint64_t *row)
{
    uint8_t *at = loom_bytes_reserve(&batch->payload, batch->width * LOOM_VARINT_MAX);
    if (!at)
        return;
    for (size_t i = 0; i < batch->width; i++) {
        at = loom_varint_put(at, loom_zigzag(row[i] - batch->previous[i]));
        batch->previous[i] = row[i];
    }
    batch->payload.size = (size_t)(at - batch->payload.data);
}

void loom_row_batch_flush(struct loom_row_batch *batch, struct loom_bytes *out, unsigned kind)
{
    if (out && batch->payload.size)
        loom_put_frame(out, kind, batch->payload.data, batch->payload.size);
    /* A row for which there was no memory counts as missed, and the next one may fit. */
    batch->payload.failed = false;
    batch->payload.size = 0;
    memset(batch->previous, 0, batch->width * sizeof *batch->previous);
}

void loom_row_batch_free(struct loom_row_batch *batch)
{
    free(batch->previous);
    loom_bytes_free(&batch->payload);
    *batch = (struct loom_row_batch){0};
}
