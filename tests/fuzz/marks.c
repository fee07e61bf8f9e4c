/* The reader of a probe's stream. An input is records: a byte of kind, a byte of size and a
 * payload. Kind 0 stands for a slot of the tail. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "workload/analysis/marks/tally.h"
#include "workload/analysis/mpi/traffic.h"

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

static void take_all(struct loom_tally *tally, const uint8_t *at, const uint8_t *end)
{
    while (end - at >= 2) {
        size_t size = at[1] < end - at - 2 ? at[1] : (size_t)(end - at - 2);
        take(tally, &(struct loom_frame){at[0], at + 2, size});
        at += 2 + size;
    }
    loom_tally_finish(tally, UINT64_C(1) << 40);
}

/* Checks what the exports rely on. */
static struct {
    bool is_in_process;
    struct loom_list threads;
} seen;

struct thread {
    uint64_t time;
    struct loom_list open; /* uint32_t */
};

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    REQUIRE(visitor && header && run->columns.count == table->tracks.count && !seen.is_in_process);
    seen.is_in_process = true;
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    REQUIRE(visitor && seen.is_in_process && moment->label->text);
    while (seen.threads.count <= moment->thread_index)
        REQUIRE(loom_list_add(&seen.threads, sizeof(struct thread)));
    struct thread *thread = LOOM_AT(struct thread, seen.threads, moment->thread_index);
    const struct loom_step *step = moment->step;
    REQUIRE(moment->now[0] >= thread->time);
    thread->time = moment->now[0];
    if (step->kind == LOOM_MARK_END || step->kind == LOOM_MARK_RETURN)
        REQUIRE(thread->open.count &&
                *LOOM_AT(uint32_t, thread->open, --thread->open.count) == step->name);
    else if (step->kind <= LOOM_MARK_RESUMED_CALL)
        *(uint32_t *)loom_list_add(&thread->open, sizeof step->name) = step->name;
}

static void end_process(struct loom_visitor *visitor)
{
    REQUIRE(visitor && seen.is_in_process);
    LOOM_EACH(struct thread, thread, seen.threads) {
        REQUIRE(thread->open.count == 0);
        loom_list_free(&thread->open);
    }
    loom_list_free(&seen.threads);
    seen.is_in_process = false;
}

static void visit_all(const uint8_t *at, const uint8_t *end)
{
    struct loom_visitor visitor = {begin_process, visit, end_process};
    struct loom_tally *tally = loom_tally_new(NULL, &visitor);
    take_all(tally, at, end);
    REQUIRE(!seen.is_in_process);
    loom_tally_free(tally);
}

/* What is clipped is well nested too. The bounds lie among the times of the seed. */
static void select_all(const uint8_t *at, const uint8_t *end)
{
    struct loom_error error;
    struct loom_trace_selection *selection = loom_trace_selection_new(20, 50, &error);
    struct loom_visitor visitor = {begin_process, visit, end_process, .wants_sums = true};
    struct loom_mark_batch found = {0};
    struct loom_process_regions report = {0};
    struct loom_tally *tally = loom_tally_new(&found.spans, &visitor);
    loom_tally_select(tally, selection);
    take_all(tally, at, end);
    REQUIRE(!seen.is_in_process && loom_tally_report(tally, &report) == 0);
    loom_tally_free(tally);
    loom_trace_selection_free(selection);
    loom_schema_clear(&loom_process_regions_schema, &report);
    loom_schema_clear(&loom_mark_batch_schema, &found);
}

/* Checks what the Python package relies on, and returns the number of regions. */
static size_t read_all(const uint8_t *at, const uint8_t *end)
{
    struct loom_mark_batch found = {0};
    struct loom_process_regions report = {0};
    struct loom_tally *tally = loom_tally_new(&found.spans, NULL);
    take_all(tally, at, end);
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
    loom_schema_clear(&loom_mark_batch_schema, &found);
    return count;
}

/* The same stream twice stands for two processes. Returns the number of deliveries. */
static size_t match_all(const uint8_t *at, const uint8_t *end)
{
    struct loom_error error;
    struct loom_flows flows = {0};
    struct loom_alignments alignments = {{&(struct loom_alignment){1, 5, -3, 1e-3}, 1}};
    struct loom_traffic *traffic = loom_traffic_open(true, true, &error);
    for (int i = 0; i < 2; i++) {
        struct loom_tally *tally = loom_tally_new(NULL, loom_traffic_visitor(traffic));
        loom_tally_align(tally, &alignments);
        take_all(tally, at, end);
        loom_tally_free(tally);
    }
    REQUIRE(loom_traffic_finish(traffic, &flows, &error) == 0);
    size_t whole = 0;
    size_t unsure = 0;
    LOOM_EACH(struct loom_pair, pair, flows.pairs) {
        REQUIRE(pair->sender < LOOM_MAX_RANKS && pair->receiver < LOOM_MAX_RANKS);
        whole += pair->messages - pair->unsent - pair->unreceived;
        unsure += pair->unsure;
    }
    REQUIRE(flows.deliveries.count <= whole && whole <= flows.deliveries.count + unsure);
    loom_schema_clear(&loom_flows_schema, &flows);
    loom_traffic_free(traffic);
    return whole;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_all(data, data + size);
    visit_all(data, data + size);
    select_all(data, data + size);
    match_all(data, data + size);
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
    /* clang-format off */
    static const uint8_t marks[] = {
        8 | LOOM_MARK_BEGIN, 9, 9, 3, 5,
        16 | LOOM_MARK_CALL, 9,
        64 | (LOOM_MARK_TEXT & 7) << 3 | LOOM_MARK_CUT, 9, 1, 't',
        (LOOM_MARK_MESSAGE & 7) << 3 | LOOM_MARK_CUT, 0, 5, LOOM_MPI_SEND, 1, 2, 3, 8,
        (LOOM_MARK_MESSAGE & 7) << 3 | LOOM_MARK_CUT, 9, 7, LOOM_MPI_RECEIVED, 1, 2, 3, 8, 0, 0,
        8 | LOOM_MARK_END, 9, 9, 3, 5,
        16 | LOOM_MARK_CHECKED_END, 9, 9, 3, 5,
        LOOM_MARK_RETURN, 9,
        LOOM_MARK_CUT, 9, 9, 3, 5,
    };
    /* clang-format on */
    uint32_t size = sizeof chunk + sizeof marks;
    loom_bytes_append(
        out, (uint8_t[]){is_slot ? 0 : LOOM_RECORD_MARKS, (uint8_t)(size + 4 * is_slot)}, 2);
    loom_bytes_append(out, &size, is_slot ? sizeof size : 0);
    loom_bytes_append(out, &chunk, sizeof chunk);
    loom_bytes_append(out, marks, sizeof marks);
}

void make_seeds(void)
{
    struct loom_column columns[] = {
        {.name = "a", .operands = {&(struct loom_operand){.weight = 1}, 1}},
        {.name = "b", .reason = "none"}};
    struct loom_run run = {
        .pid = 7, .columns = {columns, 2}, .groups = {&(struct loom_group_shape){1}, 1}};
    struct loom_bytes input = {0};
    put(&input, LOOM_RECORD_HEADER, &loom_header_schema,
        &(struct loom_header){.pid = 7, .clock = 1});
    put(&input, LOOM_RECORD_RUN, &loom_run_schema, &run);
    put(&input, LOOM_RECORD_NAME, &loom_label_schema, &(struct loom_label){1, "name"});
    put(&input, LOOM_RECORD_NAME, &loom_label_schema,
        &(struct loom_label){2, "MPI_Sendrecv", .kind = LOOM_LABEL_MPI});
    put(&input, LOOM_RECORD_COMMUNICATOR, &loom_communicator_schema,
        &(struct loom_communicator){1, 9, .rank = 1,
                                    .members = {&(struct loom_rank_range){0, 2, 1}, 1}});
    put(&input, LOOM_RECORD_CLOCK_OFFSET, &loom_clock_offset_schema,
        &(struct loom_clock_offset){1, -2, 3, 4});
    put(&input, LOOM_RECORD_PART, &loom_part_schema, &(struct loom_part){3});
    put_marks(&input, 4, false);
    put_marks(&input, 5, true);
    put(&input, LOOM_RECORD_FAILURE, &loom_failure_schema, &(struct loom_failure){1, 5, "failed"});
    REQUIRE(read_all(input.data, input.data + input.size) == 1);
    REQUIRE(match_all(input.data, input.data + input.size) == 4);
    add_seed(&input);
}
