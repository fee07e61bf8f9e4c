/* The reader of record streams. An input is a byte of modes, the size of the pieces in which to
 * feed it, and the stream. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/analysis/stacks/hotspots.h"
#include "workload/analysis/stacks/region_filter.h"
#include "workload/analysis/stream/saving.h"
#include "workload/analysis/stream/timeline.h"
#include "workload/record/rows.h"

enum mode {
    STORED = 1,
    DIFFERENCES = 2,
    TWO_PARTS = 4,
    UNFRAMED =
        8, /* a record is a byte of kind, a byte of size and a payload; the harness frames it */
    MODE_COUNT = 16,
};

static void frame_records(struct loom_bytes *out, const uint8_t *at, const uint8_t *end)
{
    loom_put_preamble(out);
    while (end - at >= 2) {
        size_t size = at[1] < end - at - 2 ? at[1] : (size_t)(end - at - 2);
        loom_put_frame(out, at[0], at + 2, size);
        at += 2 + size;
    }
}

static int feed(struct loom_timeline *timeline, const struct loom_bytes *stream, size_t piece,
                bool is_stored)
{
    struct loom_error error = {0};
    int status = 0;
    if (is_stored)
        loom_timeline_begin_file(timeline, "part");
    for (size_t at = 0; at < stream->size && status == 0; at += piece) {
        size_t left = stream->size - at;
        status =
            loom_timeline_feed(timeline, stream->data + at, left < piece ? left : piece, &error);
    }
    if (is_stored && status == 0)
        status = loom_timeline_end_file(timeline, &error);
    REQUIRE(status == -error.code);
    return status;
}

/* What the Python package relies on. Returns the number of rows. */
static size_t check(struct loom_timeline *timeline)
{
    const struct loom_facts *facts = loom_timeline_facts(timeline);
    struct loom_table *table = loom_timeline_table(timeline);
    size_t columns = facts->run.columns.count;
    REQUIRE(facts->stage <= LOOM_STAGE_ENDED && facts->progress.totals.count == columns);
    LOOM_EACH(struct loom_thread_totals, thread, facts->progress.threads)
        REQUIRE(thread->totals.count == columns);
    for (size_t i = 0; i < columns; i++) {
        const struct loom_column *column = LOOM_AT(struct loom_column, facts->run.columns, i);
        const struct loom_cells *cells = loom_table_cells(table, i);
        REQUIRE(column->name && cells);
        REQUIRE(cells->counts.size == (column->operands.count ? table->times.size : 0));
        REQUIRE(cells->raw.size == cells->coverage.size && cells->raw.size <= cells->counts.size);
    }
    return table->times.size / sizeof(double);
}

static uint64_t weight_of(struct loom_list amounts)
{
    uint64_t weight = 0;
    LOOM_EACH(struct loom_amount, amount, amounts)
        weight += amount->weight;
    return weight;
}

static void check_function(const struct loom_hotspots *hotspots, const struct loom_branch *sum)
{
    struct loom_error error;
    struct loom_relations relations = {0};
    struct loom_branches callers = {0};
    REQUIRE(loom_hotspots_relate(hotspots, sum->function, &relations, &error) == 0);
    REQUIRE(weight_of(relations.lines) == sum->own_weight);
    REQUIRE(relations.outermost_count <= sum->own_count);
    LOOM_EACH(struct loom_edge, caller, relations.callers)
        REQUIRE(caller->outermost_count <= caller->own_count &&
                caller->own_count <= sum->own_count);
    REQUIRE(loom_hotspots_callers(hotspots, sum->function, 3, 2, &callers, &error) == 0);
    REQUIRE(LOOM_AT(struct loom_branch, callers.items, 0)->total_weight == sum->total_weight);
    for (size_t i = 1; i < callers.items.count; i++)
        REQUIRE(LOOM_AT(struct loom_branch, callers.items, i)->parent < i);
    loom_schema_clear(&loom_relations_schema, &relations);
    loom_list_free(&callers.items);
}

/* Frees `subset`, and returns its number of samples. */
static uint64_t check_subset(struct loom_subset *subset, bool folds_inlined)
{
    struct loom_error error;
    const struct loom_extent extent = *loom_subset_extent(subset);
    struct loom_hotspots *hotspots = loom_hotspots_new(subset, folds_inlined, &error);
    uint64_t weight = 0;
    LOOM_EACH(struct loom_branch, sum, loom_hotspots_functions(hotspots)->items) {
        REQUIRE(sum->function < loom_subset_legend(subset)->functions.count);
        REQUIRE(sum->own_count <= sum->total_count && sum->total_count <= extent.count);
        check_function(hotspots, sum);
        weight += sum->own_weight;
    }
    REQUIRE(weight == extent.weight && weight_of(extent.tasks) == weight);
    struct loom_placed_samples samples = {0};
    REQUIRE(loom_hotspots_place(hotspots, 0, SIZE_MAX, &samples, &error) == 0);
    REQUIRE(samples.items.count == extent.count);
    LOOM_EACH(struct loom_placed_sample, sample, samples.items)
        REQUIRE(sample->branch && sample->branch < loom_hotspots_tree(hotspots)->items.count);
    loom_list_free(&samples.items);
    loom_hotspots_free(hotspots);
    loom_subset_free(subset);
    return extent.count;
}

static size_t check_profile(const struct loom_profile *profile)
{
    struct loom_error error;
    struct loom_subset *all = loom_subset_new(profile, &error);
    const struct loom_extent *extent = loom_subset_extent(all);
    uint64_t samples = 0;
    LOOM_EACH(struct loom_amount, task, extent->tasks) {
        struct loom_ids twice = {{(struct loom_number[]){{task->id}, {task->id}}, 2}};
        samples += check_subset(loom_subset_of_tasks(all, &twice, &error), true);
    }
    REQUIRE(samples == extent->count);
    REQUIRE(check_subset(loom_subset_between(all, 0, extent->first_ns, &error), true) == 0);
    struct loom_region_filter *filter = loom_region_filter_new(profile, &error);
    struct loom_region_finder *finder = loom_region_filter_finder(filter, 0);
    loom_region_finder_add_endless(finder, "r", 7, 0, 20);
    loom_region_finder_add_endless(finder, "r", 7, 8, 0);
    REQUIRE(check_subset(loom_region_filter_select(filter, all, "r", &error), false) <= samples);
    loom_region_filter_free(filter);
    struct loom_bytes saved = {0};
    loom_put_profile(&saved, profile);
    loom_bytes_free(&saved);
    return check_subset(all, false);
}

/* Returns the number of rows and of samples. */
static size_t read_all(const struct loom_bytes *stream, unsigned mode, size_t piece)
{
    struct loom_timeline *timeline = loom_timeline_new(mode & DIFFERENCES);
    struct loom_profile *profile = loom_profile_new();
    struct loom_error error;
    loom_timeline_keep_stacks(timeline, profile);
    if (feed(timeline, stream, piece, mode & STORED) == 0 && (mode & TWO_PARTS))
        feed(timeline, stream, piece, mode & STORED);
    size_t rows = check(timeline);
    loom_timeline_free(timeline);
    REQUIRE(loom_profile_end_folder(profile, 0, &(struct loom_alignment){0}, &error) == 0);
    size_t samples = check_profile(profile);
    loom_profile_free(profile);
    return rows + samples;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;
    struct loom_bytes stream = {0};
    if (data[0] & UNFRAMED)
        frame_records(&stream, data + 2, data + size);
    else
        loom_bytes_append(&stream, data + 2, size - 2);
    REQUIRE(read_all(&stream, data[0], data[1] + 1U) == read_all(&stream, data[0], stream.size));
    loom_bytes_free(&stream);
    return 0;
}

static void put_rows(struct loom_bytes *out, unsigned kind, size_t width, uint64_t first)
{
    struct loom_row_batch batch;
    REQUIRE(loom_row_batch_init(&batch, width));
    for (uint64_t i = first; i < first + 2; i++)
        loom_row_batch_add(&batch, (uint64_t[]){i, 1000 * i, 90 * i, 30 * (i - 1), 7 * i, i * i});
    loom_row_batch_flush(&batch, out, kind);
    loom_row_batch_free(&batch);
}

#define SEED_SAMPLES 6

/* A recursion with an inlined function, on two threads, under a cut. */
static void put_stacks(struct loom_bytes *out)
{
    struct loom_stack_table table;
    struct loom_row_batch batch;
    REQUIRE(loom_stack_table_init(&table) && loom_row_batch_init(&batch, LOOM_STACK_SAMPLE_WIDTH));
    uint32_t module = loom_intern_module(&table, (struct loom_module){0, "m"});
    uint32_t file = loom_intern_file(&table, "f");
    uint32_t stack = loom_intern_cut(&table);
    for (uint64_t i = 0; i < SEED_SAMPLES; i++) {
        struct loom_function function = {0, i % 2 ? "a" : "b", 0, module, file, 1};
        struct loom_place place = {0, loom_intern_function(&table, function), file, i % 3, i == 3};
        stack = loom_intern_stack(&table, stack, loom_intern_place(&table, place));
        uint32_t task = loom_intern_task(&table, (struct loom_task){0, 7, 7 + i % 2, "t"});
        loom_row_batch_add(&batch, (uint64_t[]){10 * (i ^ 1), task, stack, i + 1});
    }
    struct loom_stack_tally tally = {SEED_SAMPLES, .definitions = 2};
    loom_stack_table_put_new(&table, out);
    loom_row_batch_flush(&batch, out, LOOM_RECORD_STACK_SAMPLES);
    loom_put_record(out, LOOM_RECORD_STACK_TALLY, &loom_stack_tally_schema, &tally);
    loom_row_batch_free(&batch);
    loom_stack_table_free(&table);
}

enum story { MEASURED, SAVED, FAILED, SAMPLED, STORY_COUNT };

static void put_story(struct loom_bytes *out, enum story story)
{
    struct loom_operand operands[] = {{0, 0, 0, 1}, {0, 1, 1, -1}};
    struct loom_column columns[] = {{.name = "a", .scale = 0.5, .operands = {operands, 2}},
                                    {.name = "b", .reason = "none"}};
    struct loom_run run = {.columns = {columns, 2}, .groups = {&(struct loom_group_shape){2}, 1}};
    struct loom_thread thread = {7, "t", {(struct loom_number[]){{9}, {3}, {5}, {1}}, 4}};
    struct loom_progress saved = {.totals = {(struct loom_total[]){{1, 5, 4, 3, 2}, {3}}, 2}};
    loom_put_preamble(out);
    loom_put_record(out, LOOM_RECORD_HEADER, &loom_header_schema, &(struct loom_header){"host"});
    loom_put_record(out, LOOM_RECORD_RUN, &loom_run_schema, &run);
    loom_put_record(out, LOOM_RECORD_STARTED, &loom_started_schema, &(struct loom_started){7, 8});
    if (story == SAMPLED)
        put_stacks(out);
    if (story == SAVED) {
        loom_put_record(out, LOOM_RECORD_SAVED_TOTALS, &loom_progress_schema, &saved);
        put_rows(out, LOOM_RECORD_SAVED_ROWS, 1 + LOOM_SAVED_FIELDS, 1);
    } else if (story == FAILED) {
        loom_put_record(out, LOOM_RECORD_PART, &loom_part_schema, &(struct loom_part){1});
        put_rows(out, LOOM_RECORD_ROWS, 6, 5);
        loom_put_record(out, LOOM_RECORD_FAILURE, &loom_failure_schema,
                        &(struct loom_failure){1, 5, "failed"});
        return;
    } else {
        put_rows(out, LOOM_RECORD_ROWS, 6, 1);
        put_rows(out, LOOM_RECORD_FINAL_ROW, 6, 3);
        loom_put_record(out, LOOM_RECORD_THREAD, &loom_thread_schema, &thread);
    }
    loom_put_record(out, LOOM_RECORD_END, &loom_end_schema, &(struct loom_end){-9, 0, 4});
}

static void unframe(struct loom_bytes *out, const struct loom_bytes *stream)
{
    struct loom_reader reader = {0};
    struct loom_frame frame;
    struct loom_error error;
    loom_reader_feed(&reader, stream->data, stream->size);
    while (loom_reader_next(&reader, &frame, &error) > 0) {
        loom_bytes_append(out, (uint8_t[]){(uint8_t)frame.kind, (uint8_t)frame.size}, 2);
        loom_bytes_append(out, frame.payload, frame.size);
    }
    loom_reader_free(&reader);
}

void make_seeds(void)
{
    for (unsigned i = 0; i < STORY_COUNT * MODE_COUNT; i++) {
        uint8_t mode = i % MODE_COUNT;
        struct loom_bytes stream = {0};
        struct loom_bytes input = {0};
        put_story(&stream, i / MODE_COUNT);
        REQUIRE(read_all(&stream, 0, 1) >= (i / MODE_COUNT == SAMPLED ? 2 + SEED_SAMPLES : 2));
        loom_bytes_append(&input, (uint8_t[]){mode, 40}, 2);
        if (mode & UNFRAMED)
            unframe(&input, &stream);
        else
            loom_bytes_append(&input, stream.data, stream.size);
        add_seed(&input);
        loom_bytes_free(&stream);
    }
}
