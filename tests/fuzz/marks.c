/* The reader of a probe's stream. An input is records: a byte of kind, a byte of size and a
 * payload. Kind 0 stands for a slot of the tail. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/analysis/tally.h"

static void take(struct loom_tally *tally, const struct loom_frame *frame)
{
    static struct loom_slot slot;
    size_t start = offsetof(struct loom_slot, size);
    if (frame->kind) {
        loom_tally_take(tally, frame);
        return;
    }
    memset((char *)&slot + start, 0, UINT8_MAX);
    memcpy((char *)&slot + start, frame->payload, frame->size);
    loom_tally_take_slot(tally, &slot);
}

/* Checks what the Python package relies on, and returns the number of regions. */
static size_t read_all(const uint8_t *at, const uint8_t *end)
{
    struct loom_findings found = {0};
    struct loom_process_regions report = {0};
    struct loom_tally *tally = loom_tally_new(&found.spans, NULL);
    while (end - at >= 2) {
        size_t size = at[1] < end - at - 2 ? at[1] : (size_t)(end - at - 2);
        take(tally, &(struct loom_frame){at[0], at + 2, size});
        at += 2 + size;
    }
    REQUIRE(loom_tally_report(tally, &report) == 0);
    size_t columns = report.run.columns.count;
    size_t count = report.regions.count;
    LOOM_EACH(struct loom_region, region, report.regions)
        REQUIRE(region->name && region->inclusive.totals.count == columns &&
                region->exclusive.totals.count == columns);
    LOOM_EACH(struct loom_span, span, found.spans)
        REQUIRE(span->name);
    loom_tally_reset(tally);
    loom_tally_free(tally);
    loom_schema_clear(&loom_process_regions_schema, &report);
    loom_schema_clear(&loom_findings_schema, &found);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all(data, data + size);
    return 0;
}

static void put(struct loom_bytes *out, uint8_t kind, const struct loom_schema *schema,
                const void *object)
{
    size_t start = out->size;
    loom_bytes_append(out, (uint8_t[]){kind, 0}, 2);
    loom_put_fields(out, schema, object);
    out->data[start + 1] = (uint8_t)(out->size - start - 2);
}

static void put_marks(struct loom_bytes *out, uint32_t sequence, bool is_slot)
{
    struct loom_chunk chunk = {1, 7, sequence, 0};
    uint32_t size = sizeof chunk + 5 * (size_t)(LOOM_MARK_CUT + 1);
    loom_bytes_append(
        out, (uint8_t[]){is_slot ? 0 : LOOM_RECORD_MARKS, (uint8_t)(size + 4 * is_slot)}, 2);
    loom_bytes_append(out, &size, is_slot ? sizeof size : 0);
    loom_bytes_append(out, &chunk, sizeof chunk);
    for (unsigned mark = 0; mark <= LOOM_MARK_CUT; mark++)
        loom_bytes_append(
            out, (uint8_t[]){(uint8_t)((1 + mark % 2) << LOOM_MARK_BITS | mark), 9, 9, 3, 5}, 5);
}

void make_seeds(void)
{
    struct loom_column columns[] = {
        {.name = "a", .operands = {&(struct loom_operand){.weight = 1}, 1}},
        {.name = "b", .reason = "none"}};
    struct loom_run run = {
        .pid = 7, .columns = {columns, 2}, .groups = {&(struct loom_group_shape){1}, 1}};
    struct loom_bytes input = {0};
    put(&input, LOOM_RECORD_HEADER, &loom_header_schema, &(struct loom_header){.pid = 7});
    put(&input, LOOM_RECORD_RUN, &loom_run_schema, &run);
    put(&input, LOOM_RECORD_NAME, &loom_label_schema, &(struct loom_label){1, "name"});
    put(&input, LOOM_RECORD_PART, &loom_part_schema, &(struct loom_part){3});
    put_marks(&input, 4, false);
    put_marks(&input, 5, true);
    put(&input, LOOM_RECORD_FAILURE, &loom_failure_schema, &(struct loom_failure){1, 5, "failed"});
    REQUIRE(read_all(input.data, input.data + input.size) == 2);
    add_seed(&input);
}
