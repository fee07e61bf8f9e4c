#include "workload/analysis/stream/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/analysis/stacks/profile.h"
#include "workload/record/folder.h"
#include "workload/record/inventory.h"

#define MOST_PROBLEMS 20
#define MOST_LOSSES 100

struct loom_timeline {
    struct loom_reader reader;
    struct loom_facts facts;
    struct loom_table table;
    bool progress_is_saved; /* it came as a record, and is not derived from the rows */
    void (*observer)(void *context, const struct loom_frame *frame);
    void *context;
    struct loom_profile *profile;
    uint64_t definitions; /* of stacks, that have come */

    char file[64];          /* empty for a live stream */
    bool repeats_opening;   /* an earlier part has given the records up to the start */
    bool is_recovering;     /* from damage that has been noted */
    bool was_overtaken;     /* by rotation, since the last part */
    struct loom_list stems; /* of the probes' streams that the recorder has listed */
    uint64_t part;
    uint64_t earlier_rows; /* that ticks gave, and that are not in the table */
};

struct loom_timeline *loom_timeline_new(bool differences)
{
    struct loom_timeline *timeline = calloc(1, sizeof *timeline);
    if (timeline)
        timeline->table.differences = differences;
    return timeline;
}

void loom_timeline_free(struct loom_timeline *timeline)
{
    if (!timeline)
        return;
    loom_table_free(&timeline->table);
    loom_reader_free(&timeline->reader);
    loom_strings_free(&timeline->stems);
    loom_schema_clear(&loom_facts_schema, &timeline->facts);
    free(timeline);
}

void loom_timeline_observe(struct loom_timeline *timeline,
                           void (*observer)(void *context, const struct loom_frame *frame),
                           void *context)
{
    timeline->observer = observer;
    timeline->context = context;
}

static void write_to_recording(void *recording, const struct loom_frame *frame)
{
    loom_recording_write(recording, frame);
}

void loom_timeline_record(struct loom_timeline *timeline, struct loom_recording *recording)
{
    loom_timeline_observe(timeline, write_to_recording, recording);
}

void loom_timeline_keep_stacks(struct loom_timeline *timeline, struct loom_profile *profile)
{
    timeline->profile = profile;
}

void loom_timeline_select(struct loom_timeline *timeline, uint64_t begin_ns, uint64_t end_ns)
{
    timeline->table.span = (struct loom_row_span){true, begin_ns, end_ns};
}

static void note_problem(struct loom_timeline *timeline, const char *problem)
{
    char text[2200];
    snprintf(text, sizeof text, "%s: %s", timeline->file, problem);
    if (timeline->facts.problems.count < MOST_PROBLEMS)
        loom_strings_add(&timeline->facts.problems, text, sizeof text);
}

void loom_timeline_begin_file(struct loom_timeline *timeline, const char *name)
{
    if (timeline->reader.pending.size > timeline->reader.consumed && !timeline->is_recovering &&
        strcmp(name, LOOM_STACKS_NAME) != 0)
        note_problem(timeline, "It ends in the middle of a record.");
    loom_reader_free(&timeline->reader);
    snprintf(timeline->file, sizeof timeline->file, "%s", name);
    timeline->is_recovering = false;
    timeline->repeats_opening = timeline->facts.stage >= LOOM_STAGE_RUNNING;
}

void loom_timeline_skip_part(struct loom_timeline *timeline)
{
    timeline->was_overtaken = true;
}

static int take_run(struct loom_timeline *timeline, const struct loom_frame *frame,
                    struct loom_error *error)
{
    struct loom_facts *facts = &timeline->facts;
    int status = loom_get_record(frame, &loom_run_schema, &facts->run, error);
    if (status == 0)
        status = loom_table_build(&timeline->table, &facts->run);
    while (status == 0 && facts->progress.totals.count < facts->run.columns.count)
        status = loom_list_add(&facts->progress.totals, sizeof(struct loom_total)) ? 0 : -ENOMEM;
    if (status < 0) {
        loom_table_free(&timeline->table);
        loom_list_free(&facts->progress.totals);
        loom_schema_clear(&loom_run_schema, &facts->run);
    }
    return status;
}

static int take_part(struct loom_timeline *timeline, const struct loom_frame *frame,
                     struct loom_error *error)
{
    struct loom_part part = {0};
    int status = loom_get_record(frame, &loom_part_schema, &part, error);
    if (!timeline->repeats_opening) {
        timeline->facts.progress.starts_late = true;
        timeline->earlier_rows = part.earlier_rows;
        const struct loom_probe_settings *rotation = &timeline->facts.run.probe;
        if (timeline->file[0] && rotation->part_bytes && !rotation->keep_parts)
            note_problem(timeline, "The part before it is missing.");
    } else if (timeline->was_overtaken) {
        timeline->facts.progress.starts_late = true;
        if (part.earlier_rows > timeline->table.tick_rows)
            timeline->earlier_rows = part.earlier_rows - timeline->table.tick_rows;
    } else if (part.index != timeline->part + 1) {
        note_problem(timeline, "The part before it is missing.");
    }
    if (!timeline->repeats_opening || timeline->was_overtaken) {
        timeline->table.span.follows_gap = !timeline->table.span.rows;
        timeline->table.span.has_skipped = false;
    }
    timeline->was_overtaken = false;
    timeline->part = part.index;
    return status;
}

static int take_thread(struct loom_timeline *timeline, const struct loom_frame *frame,
                       struct loom_error *error)
{
    struct loom_thread thread = {0};
    struct loom_thread_totals totals = {0};
    int status = loom_get_record(frame, &loom_thread_schema, &thread, error);
    if (status == 0)
        status = loom_table_total_reading(&timeline->table, thread.reading.items,
                                          thread.reading.count, &totals.totals);
    struct loom_thread_totals *slot =
        status == 0 ? loom_list_add(&timeline->facts.progress.threads, sizeof *slot) : NULL;
    if (slot) {
        *slot = (struct loom_thread_totals){thread.tid, thread.name, totals.totals};
        thread.name = NULL;
    } else {
        loom_list_free(&totals.totals);
    }
    loom_schema_clear(&loom_thread_schema, &thread);
    return slot || status < 0 ? status : -ENOMEM;
}

static bool fits_columns(const struct loom_list *totals, size_t columns)
{
    LOOM_EACH(struct loom_total, total, *totals)
        if (total->status > LOOM_STATUS_UNSUPPORTED)
            return false;
    return totals->count == columns;
}

static int take_saved_progress(struct loom_timeline *timeline, const struct loom_frame *frame,
                               struct loom_error *error)
{
    struct loom_progress saved = {0};
    size_t columns = timeline->facts.run.columns.count;
    bool fits = loom_get_record(frame, &loom_progress_schema, &saved, error) == 0 &&
                fits_columns(&saved.totals, columns);
    LOOM_EACH(struct loom_thread_totals, thread, saved.threads)
        fits &= fits_columns(&thread->totals, columns);
    loom_schema_clear(&loom_progress_schema, fits ? &timeline->facts.progress : &saved);
    if (fits)
        timeline->facts.progress = saved;
    timeline->progress_is_saved |= fits;
    return fits ? 0 : -EBADMSG;
}

static int take_stacks(struct loom_timeline *timeline, const struct loom_frame *frame,
                       struct loom_error *error)
{
    timeline->definitions += loom_defines_stacks(frame->kind);
    if (frame->kind == LOOM_RECORD_STACK_TALLY)
        return loom_get_record(frame, &loom_stack_tally_schema, &timeline->facts.stacks, error);
    return timeline->profile ? loom_profile_take(timeline->profile, frame) : 0;
}

/* Each part repeats them. */
static int take_loss(struct loom_timeline *timeline, const struct loom_frame *frame,
                     struct loom_error *error)
{
    struct loom_list *losses = &timeline->facts.losses;
    struct loom_loss loss = {0};
    int status = loom_get_record(frame, &loom_loss_schema, &loss, error);
    bool is_new = loss.message && losses->count < MOST_LOSSES;
    LOOM_EACH(struct loom_loss, known, *losses)
        is_new = is_new &&
                 (known->is_notice != loss.is_notice || strcmp(known->message, loss.message) != 0);
    struct loom_loss *place = is_new ? loom_list_add(losses, sizeof *place) : NULL;
    if (place)
        *place = loss;
    else
        loom_schema_clear(&loom_loss_schema, &loss);
    return is_new && !place ? -ENOMEM : status;
}

static int take_inventory(struct loom_timeline *timeline, const struct loom_frame *frame,
                          struct loom_error *error)
{
    struct loom_inventory inventory = {0};
    int status = loom_get_record(frame, &loom_inventory_schema, &inventory, error);
    LOOM_EACH(char *, stem, inventory.stems)
        if (!loom_strings_add(&timeline->stems, *stem, LOOM_PROBE_STEM_SIZE))
            status = -ENOMEM;
    loom_schema_clear(&loom_inventory_schema, &inventory);
    return status;
}

/* Takes any record but the header and a failure. It need not fill `error`. */
static int take_in_order(struct loom_timeline *timeline, const struct loom_frame *frame,
                         struct loom_error *error)
{
    struct loom_facts *facts = &timeline->facts;
    unsigned kind = frame->kind;
    enum loom_stage needed = kind == LOOM_RECORD_RUN       ? LOOM_STAGE_EMPTY
                             : kind == LOOM_RECORD_STARTED ? LOOM_STAGE_DESCRIBED
                                                           : LOOM_STAGE_RUNNING;
    /* The start record was lost, and the rows can be read without it. */
    if (timeline->is_recovering && facts->stage == LOOM_STAGE_DESCRIBED &&
        needed == LOOM_STAGE_RUNNING)
        facts->stage = needed;
    if (facts->stage != needed)
        return timeline->repeats_opening && needed < LOOM_STAGE_RUNNING ? 0 : -EBADMSG;

    int status;
    if (kind == LOOM_RECORD_RUN)
        status = take_run(timeline, frame, error);
    else if (kind == LOOM_RECORD_STARTED)
        status = loom_get_record(frame, &loom_started_schema, &facts->started, error);
    else if (kind == LOOM_RECORD_END)
        status = loom_get_record(frame, &loom_end_schema, &facts->end, error);
    else if (kind == LOOM_RECORD_PART)
        return take_part(timeline, frame, error);
    else if (timeline->table.span.is_set &&
             (kind == LOOM_RECORD_THREAD || kind == LOOM_RECORD_SAVED_TOTALS))
        return 0;
    else if (kind == LOOM_RECORD_THREAD)
        return take_thread(timeline, frame, error);
    else if (kind == LOOM_RECORD_SAVED_TOTALS)
        return take_saved_progress(timeline, frame, error);
    else
        return loom_table_read(&timeline->table, frame);
    facts->stage += status == 0;
    return status;
}

static int take(struct loom_timeline *timeline, const struct loom_frame *frame,
                struct loom_error *error)
{
    if (frame->kind == LOOM_RECORD_HEADER)
        return loom_get_record(frame, &loom_header_schema, &timeline->facts.header, error);
    if (frame->kind == LOOM_RECORD_FAILURE)
        return loom_get_failure(frame, error);
    int status = 0;
    if (loom_is_of_stacks(frame->kind))
        status = take_stacks(timeline, frame, error);
    else if (frame->kind == LOOM_RECORD_LOSS)
        status = take_loss(timeline, frame, error);
    else if (frame->kind == LOOM_RECORD_INVENTORY)
        status = take_inventory(timeline, frame, error);
    else if (frame->kind && frame->kind <= LOOM_RECORD_LAST_OF_SAMPLES)
        status = take_in_order(timeline, frame, error);
    if (status == -ENOMEM)
        return loom_fail_memory(error);
    if (status < 0)
        return loom_fail(error, LOOM_FAULT_STREAM, EBADMSG,
                         "The record before byte %" PRIu64 " is malformed or out of order.",
                         timeline->reader.offset);
    return 0;
}

static int take_pending(struct loom_timeline *timeline, struct loom_error *error)
{
    struct loom_error problem;
    for (;;) {
        struct loom_frame frame;
        int status = loom_reader_next(&timeline->reader, &frame, &problem);
        bool is_whole = status > 0;
        if (status == 0)
            return 0;
        if (is_whole && timeline->observer)
            timeline->observer(timeline->context, &frame);
        if (is_whole)
            status = take(timeline, &frame, &problem);

        bool was_failure = is_whole && frame.kind == LOOM_RECORD_FAILURE;
        bool is_foreign = timeline->reader.offset == 0 && !timeline->repeats_opening;
        if (status < 0 &&
            (!timeline->file[0] || is_foreign || (status != -EBADMSG && !was_failure))) {
            *error = problem;
            return status;
        }
        if (status < 0 && (!timeline->is_recovering || was_failure))
            note_problem(timeline, problem.message);
        timeline->is_recovering = status < 0 && !was_failure;
        if (!is_whole)
            loom_reader_skip_byte(&timeline->reader);
    }
}

int loom_timeline_feed(struct loom_timeline *timeline, const void *data, size_t size,
                       struct loom_error *error)
{
    loom_reader_feed(&timeline->reader, data, size);
    return take_pending(timeline, error);
}

/* Among damaged bytes, some pass for the head of a record that is longer than the file. */
int loom_timeline_end_file(struct loom_timeline *timeline, struct loom_error *error)
{
    struct loom_reader *reader = &timeline->reader;
    int status = 0;
    while (status == 0 && timeline->is_recovering && reader->pending.size > reader->consumed) {
        loom_reader_skip_byte(reader);
        status = take_pending(timeline, error);
    }
    return status;
}

void loom_timeline_end_folder(struct loom_timeline *timeline, int folder)
{
    struct loom_list missing = {0};
    loom_inventory_check(folder, &timeline->stems, &missing);
    LOOM_EACH(char *, stem, missing) {
        char text[160];
        snprintf(timeline->file, sizeof timeline->file, "%s.*", *stem);
        snprintf(text, sizeof text,
                 "These files are missing, and with them the regions and calls of process %ld. "
                 "Copy the whole folder again.",
                 loom_pid_of_stem(*stem));
        note_problem(timeline, text);
    }
    loom_strings_free(&missing);
    snprintf(timeline->file, sizeof timeline->file, LOOM_STACKS_NAME);
    if (timeline->definitions < timeline->facts.stacks.definitions)
        note_problem(timeline, "All or a part of it is missing, so some samples have no stack.");
}

enum loom_stage loom_timeline_stage(const struct loom_timeline *timeline)
{
    return (enum loom_stage)timeline->facts.stage;
}

/* They are not scaled, as the time was that of other programs. */
static void mark_short(struct loom_facts *facts, uint64_t unseen_ns)
{
    for (size_t i = 0; unseen_ns && i < facts->progress.totals.count; i++) {
        struct loom_total *total = LOOM_AT(struct loom_total, facts->progress.totals, i);
        if (total->status > LOOM_STATUS_ESTIMATED ||
            LOOM_AT(struct loom_column, facts->run.columns, i)->flags & LOOM_COLUMN_MACHINE_WIDE)
            continue;
        total->status = LOOM_STATUS_ESTIMATED;
        total->lost_ns += unseen_ns;
    }
}

const struct loom_facts *loom_timeline_facts(struct loom_timeline *timeline)
{
    struct loom_facts *facts = &timeline->facts;
    struct loom_progress *progress = &facts->progress;
    const struct loom_table *table = &timeline->table;
    if (timeline->progress_is_saved)
        return facts;
    for (size_t i = 0; i < progress->totals.count; i++)
        *LOOM_AT(struct loom_total, progress->totals, i) = loom_table_total(table, i);
    LOOM_EACH(struct loom_loss, loss, facts->losses)
        mark_short(facts, loss->unseen_ns);
    progress->time_ns = table->time_ns;
    bool has_end = facts->stage == LOOM_STAGE_ENDED && !table->span.is_over;
    uint64_t ticks = has_end ? facts->end.ticks : table->last_tick;
    if (table->span.is_set) {
        uint64_t seen = table->span.before_tick + table->tick_rows;
        facts->span = (struct loom_selected_rows){true, table->span.rows, table->span.before_ns};
        progress->starts_late &= !table->span.has_skipped;
        progress->missed = table->span.rows && ticks > seen ? ticks - seen : 0;
        return facts;
    }
    uint64_t accounted = table->tick_rows + timeline->earlier_rows;
    progress->missed_starts_late = progress->starts_late && !timeline->earlier_rows;
    if (progress->missed_starts_late && table->first_tick)
        accounted += table->first_tick - 1;
    progress->missed = ticks > accounted ? ticks - accounted : 0;
    return facts;
}

struct loom_table *loom_timeline_table(struct loom_timeline *timeline)
{
    return &timeline->table;
}
