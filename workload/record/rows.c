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

size_t loom_rows_get(struct loom_cursor *in, uint64_t *rows, size_t most, size_t width)
{
    /* A copy that the stores to `rows` cannot alias stays in registers. */
    struct loom_cursor cursor = *in;
    size_t count = 0;
    for (; count < most && cursor.at < cursor.end && !cursor.failed; rows += width) {
        const uint64_t *before = rows - width;
        if ((size_t)(cursor.end - cursor.at) >= width * LOOM_VARINT_MAX)
            for (size_t i = 0; i < width; i++)
                rows[i] = before[i] + loom_unzigzag(loom_varint_get_with_room(&cursor));
        else
            for (size_t i = 0; i < width; i++)
                rows[i] = before[i] + loom_unzigzag(loom_varint_get(&cursor));
        count += !cursor.failed;
    }
    *in = cursor;
    return count;
}

uint64_t loom_rows_count(const struct loom_frame *rows, const struct loom_run *run)
{
    uint64_t width = LOOM_ROW_GROUPS;
    LOOM_EACH(struct loom_group_shape, shape, run->groups)
        width += LOOM_GROUP_VALUES + (uint32_t)shape->size;
    uint64_t fields = 0;
    for (size_t i = 0; i < rows->size; i++)
        fields += rows->payload[i] < 0x80; /* the last byte of a varint */
    return fields / width;
}

void loom_row_batch_free(struct loom_row_batch *batch)
{
    free(batch->previous);
    loom_bytes_free(&batch->payload);
    *batch = (struct loom_row_batch){0};
}
