#include "workload/analysis/stream/saving.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/record/rows.h"

#define BATCH_BYTES (32 << 10)

struct saving {
    struct loom_recording *recording;
    const struct loom_facts *facts;
    const struct loom_cells *cells;
    size_t rows;
    bool differences;
    bool is_out_of_memory;
};

static void write_payload(struct saving *saving, unsigned kind, const struct loom_bytes *payload)
{
    saving->is_out_of_memory |= payload->failed;
    if (!saving->is_out_of_memory)
        loom_recording_write(saving->recording,
                             &(struct loom_frame){kind, payload->data, payload->size});
}

/* `cells` holds the last of `rows` values, and the ones before it are `otherwise`. */
static uint64_t cell(const struct loom_bytes *cells, size_t rows, size_t index, uint64_t otherwise)
{
    size_t from_end = (rows - index) * sizeof otherwise;
    if (from_end <= cells->size)
        memcpy(&otherwise, cells->data + cells->size - from_end, sizeof otherwise);
    return otherwise;
}

/* `sums` has two values for each column: the count and the raw count so far. */
static void fill_row(const struct saving *saving, size_t index, uint64_t *fields, uint64_t *sums)
{
    static const union {
        double value;
        uint64_t bits;
    } one = {1};
    const struct loom_cells *cells = saving->cells;
    LOOM_EACH(struct loom_column, column, saving->facts->run.columns) {
        if (column->operands.count) {
            uint64_t count = cell(&cells->counts, saving->rows, index, (uint64_t)LOOM_MISSING);
            uint64_t raw = cell(&cells->raw, saving->rows, index, count);
            if (saving->differences && count != (uint64_t)LOOM_MISSING)
                count = sums[0] += count;
            if (saving->differences)
                raw = sums[1] += raw;
            fields[LOOM_SAVED_COUNT] = count;
            fields[LOOM_SAVED_RAW_LESS_COUNT] = raw - count;
            fields[LOOM_SAVED_COVERAGE] = cell(&cells->coverage, saving->rows, index, one.bits);
            fields += LOOM_SAVED_FIELDS;
        }
        cells++;
        sums += 2;
    }
}

static void write_rows(struct saving *saving, const double *times)
{
    const struct loom_list *columns = &saving->facts->run.columns;
    size_t width = 1;
    LOOM_EACH(struct loom_column, column, *columns)
        width += column->operands.count ? LOOM_SAVED_FIELDS : 0;
    struct loom_row_batch batch;
    uint64_t *row = calloc(width + 2 * columns->count, sizeof *row);
    saving->is_out_of_memory |= !loom_row_batch_init(&batch, width) || !row;
    for (size_t i = 0; row && i < saving->rows && !saving->is_out_of_memory; i++) {
        double nanoseconds = times[i] * 1e9 + 0.5;
        row[0] = nanoseconds >= 0 && nanoseconds < 0x1p63 ? (uint64_t)nanoseconds : 0;
        fill_row(saving, i, row + 1, row + width);
        loom_row_batch_add(&batch, row);
        if (batch.payload.size >= BATCH_BYTES || i + 1 == saving->rows) {
            write_payload(saving, LOOM_RECORD_SAVED_ROWS, &batch.payload);
            loom_row_batch_flush(&batch, NULL, 0);
        }
    }
    loom_row_batch_free(&batch);
    free(row);
}

uint64_t loom_put_profile(struct loom_bytes *out, const struct loom_profile *profile)
{
    /* Only this copy learns what has been written, so the profile can be written again. */
    struct loom_stack_table table = *loom_profile_table(profile);
    uint64_t definitions = loom_stack_table_put_new(&table, out);
    struct loom_row_batch batch = {LOOM_STACK_SAMPLE_WIDTH, (uint64_t[LOOM_STACK_SAMPLE_WIDTH]){0}};
    struct loom_list samples = loom_profile_samples(profile);
    for (size_t i = 0; i < samples.count; i++) {
        const struct loom_stack_sample *sample = LOOM_AT(struct loom_stack_sample, samples, i);
        loom_row_batch_add(
            &batch, (uint64_t[]){sample->time_ns, sample->task, sample->stack, sample->weight});
        out->failed |= batch.payload.failed;
        if (batch.payload.size >= BATCH_BYTES || i + 1 == samples.count)
            loom_row_batch_flush(&batch, out, LOOM_RECORD_STACK_SAMPLES);
    }
    loom_bytes_free(&batch.payload);
    return definitions;
}

static void write_stacks(struct saving *saving, const struct loom_profile *profile)
{
    struct loom_bytes records = {0};
    struct loom_stack_tally tally = saving->facts->stacks;
    tally.definitions = loom_put_profile(&records, profile);
    loom_put_record(&records, LOOM_RECORD_STACK_TALLY, &loom_stack_tally_schema, &tally);
    saving->is_out_of_memory |= records.failed;
    struct loom_frame frame;
    for (size_t at = 0; !records.failed && loom_next_own_frame(&records, &at, &frame);)
        loom_recording_write(saving->recording, &frame);
    loom_bytes_free(&records);
}

int loom_save(const struct loom_destination *destination, const struct loom_facts *facts,
              const struct loom_bytes *times, const struct loom_cells *cells, bool differences,
              const struct loom_profile *profile, struct loom_error *error)
{
    struct saving saving = {loom_recording_open(destination, error), facts, cells,
                            times->size / sizeof(double), differences};
    if (!saving.recording)
        return -error->code;
    loom_recording_put(saving.recording, LOOM_RECORD_HEADER, &loom_header_schema, &facts->header);
    loom_recording_put(saving.recording, LOOM_RECORD_RUN, &loom_run_schema, &facts->run);
    loom_recording_put(saving.recording, LOOM_RECORD_STARTED, &loom_started_schema,
                       &facts->started);
    loom_recording_put(saving.recording, LOOM_RECORD_SAVED_TOTALS, &loom_progress_schema,
                       &facts->progress);
    write_rows(&saving, (const double *)(const void *)times->data);
    if (facts->run.stacks.unwinding)
        write_stacks(&saving, profile);
    /* What was incomplete must not come back as complete. */
    LOOM_EACH(char *, problem, facts->problems)
        loom_recording_put(saving.recording, LOOM_RECORD_FAILURE, &loom_failure_schema,
                           &(struct loom_failure){LOOM_FAULT_STREAM, EBADMSG, *problem});
    LOOM_EACH(struct loom_loss, loss, facts->losses)
        loom_recording_put(saving.recording, LOOM_RECORD_LOSS, &loom_loss_schema, loss);
    if (facts->stage == LOOM_STAGE_ENDED)
        loom_recording_put(saving.recording, LOOM_RECORD_END, &loom_end_schema, &facts->end);

    loom_recording_close(saving.recording);
    int status = loom_recording_check(saving.recording, error);
    loom_recording_free(saving.recording);
    return saving.is_out_of_memory ? loom_fail_memory(error) : status;
}
