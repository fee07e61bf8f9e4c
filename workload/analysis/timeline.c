#include "workload/analysis/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "workload/record/rows.h"

#define MOST_COLUMNS 65536

/* clang-format off */
LOOM_SCHEMA(loom_total,
    LOOM_FIELD(1, UNSIGNED, loom_total, status),
    LOOM_FIELD(2, SIGNED, loom_total, count),
    LOOM_FIELD(3, SIGNED, loom_total, raw),
    LOOM_FIELD(4, UNSIGNED, loom_total, running_ns),
    LOOM_FIELD(5, UNSIGNED, loom_total, lost_ns));

LOOM_SCHEMA(loom_progress,
    LOOM_ITEMS(1, loom_total, loom_progress, totals),
    LOOM_FIELD(2, UNSIGNED, loom_progress, time_ns),
    LOOM_FIELD(3, UNSIGNED, loom_progress, missed));
/* clang-format on */

struct track {
    struct loom_formula formula;
    uint64_t shown; /* the last count that went into a row */
    bool was_counted;
    struct loom_cells cells;
};

struct loom_timeline {
    bool differences;
    struct loom_reader reader;
    enum loom_stage stage;
    struct loom_header header;
    struct loom_run run;
    struct loom_started started;
    struct loom_end end;
    struct loom_progress progress;

    size_t width;
    uint64_t *row;
    uint64_t last_tick;
    uint64_t tick_rows;
    struct loom_bytes times;
    struct loom_list tracks;
};

struct loom_timeline *loom_timeline_new(bool differences)
{
    struct loom_timeline *timeline = calloc(1, sizeof *timeline);
    if (timeline)
        timeline->differences = differences;
    return timeline;
}

void loom_timeline_free(struct loom_timeline *timeline)
{
    if (!timeline)
        return;
    LOOM_EACH(struct track, track, timeline->tracks) {
        loom_formula_free(&track->formula);
        loom_bytes_free(&track->cells.counts);
        loom_bytes_free(&track->cells.raw);
        loom_bytes_free(&track->cells.coverage);
    }
    loom_list_free(&timeline->tracks);
    loom_bytes_free(&timeline->times);
    loom_reader_free(&timeline->reader);
    loom_schema_clear(&loom_header_schema, &timeline->header);
    loom_schema_clear(&loom_run_schema, &timeline->run);
    loom_schema_clear(&loom_progress_schema, &timeline->progress);
    free(timeline->row);
    free(timeline);
}

static int build_tracks(struct loom_timeline *timeline)
{
    const struct loom_run *run = &timeline->run;
    timeline->width = LOOM_ROW_GROUPS;
    LOOM_EACH(struct loom_group_shape, shape, run->groups) {
        timeline->width += LOOM_GROUP_VALUES + shape->size;
        if (shape->size > LOOM_MAX_ROW_WIDTH || timeline->width > LOOM_MAX_ROW_WIDTH)
            return -EBADMSG;
    }
    size_t operands = 0;
    LOOM_EACH(struct loom_column, column, run->columns) {
        operands += column->operands.count;
        if (!column->name || operands > timeline->width || run->columns.count > MOST_COLUMNS)
            return -EBADMSG;
        struct track *track = loom_list_add(&timeline->tracks, sizeof *track);
        if (!track || !loom_list_add(&timeline->progress.totals, sizeof(struct loom_total)))
            return -ENOMEM;
        int status = loom_formula_build(&track->formula, column, &run->groups);
        if (status < 0)
            return status;
    }
    timeline->row = calloc(timeline->width, sizeof *timeline->row);
    return timeline->row ? 0 : -ENOMEM;
}

static void add_cell(struct loom_bytes *cells, const void *cell)
{
    memcpy(cells->data + cells->size, cell, 8);
    cells->size += 8;
}

static void advance(struct track *track, const uint64_t *row, bool last, bool differences)
{
    struct loom_formula before = track->formula;
    const struct loom_formula *now = &track->formula;
    loom_formula_advance(&track->formula, row, last);

    int64_t count = LOOM_MISSING;
    if (now->is_counted) {
        count = (int64_t)(now->count - (differences ? track->shown : 0));
        track->shown = now->count;
        track->was_counted = true;
    }
    add_cell(&track->cells.counts, &count);
    if (now->lost || !now->is_counted || track->cells.raw.data) {
        uint64_t raw = now->raw - (differences ? before.raw : 0);
        double ran = (double)(now->running - before.running);
        double lost = (double)(now->lost - before.lost);
        double coverage = lost > 0 ? ran / (ran + lost) : now->is_counted;
        loom_bytes_append(&track->cells.raw, &raw, sizeof raw);
        loom_bytes_append(&track->cells.coverage, &coverage, sizeof coverage);
    }
}

static bool reserve_rows(struct loom_timeline *timeline, size_t rows)
{
    bool has_room = loom_bytes_reserve(&timeline->times, rows * sizeof(double));
    LOOM_EACH(struct track, track, timeline->tracks) {
        has_room &= !track->cells.raw.failed && !track->cells.coverage.failed;
        if (track->formula.terms.count)
            has_room &= loom_bytes_reserve(&track->cells.counts, rows * sizeof(int64_t)) != NULL;
    }
    return has_room;
}

static int read_rows(struct loom_timeline *timeline, const struct loom_frame *frame)
{
    bool last = frame->kind == LOOM_RECORD_FINAL_ROW;
    uint64_t *row = timeline->row;
    /* No field is shorter than a byte. */
    if (!reserve_rows(timeline, frame->size / timeline->width))
        return -ENOMEM;
    for (size_t i = 0; i < timeline->width; i++)
        row[i] = 0;

    struct loom_cursor in = {frame->payload, frame->payload + frame->size, false};
    while (in.at < in.end) {
        if (!loom_row_get(&in, row, timeline->width))
            return -EBADMSG;
        double seconds = (double)(int64_t)row[LOOM_ROW_TIME] / 1e9;
        add_cell(&timeline->times, &seconds);
        LOOM_EACH(struct track, track, timeline->tracks)
            if (track->formula.terms.count)
                advance(track, row, last, timeline->differences);
        timeline->progress.time_ns = row[LOOM_ROW_TIME];
        timeline->last_tick = row[LOOM_ROW_TICK];
        timeline->tick_rows += !last;
    }
    return reserve_rows(timeline, 0) ? 0 : -ENOMEM;
}

static int explain(const struct loom_timeline *timeline, int status, struct loom_error *error)
{
    if (status == -ENOMEM)
        return loom_fail_memory(error);
    if (status < 0)
        return loom_fail(error, LOOM_FAULT_STREAM, EBADMSG,
                         "The record before byte %" PRIu64 " is malformed or out of order.",
                         timeline->reader.offset);
    return 0;
}

/* Takes the record that leads from the stage before `next` to `next`. */
static int enter(struct loom_timeline *timeline, enum loom_stage next,
                 const struct loom_frame *frame, const struct loom_schema *schema, void *object,
                 struct loom_error *error)
{
    if (timeline->stage + 1 != next || (next == LOOM_STAGE_DESCRIBED && timeline->width))
        return explain(timeline, -EBADMSG, error);
    int status = loom_get_record(frame, schema, object, error);
    if (status == 0 && next == LOOM_STAGE_DESCRIBED)
        status = explain(timeline, build_tracks(timeline), error);
    if (status == 0)
        timeline->stage = next;
    return status;
}

static int read_record(struct loom_timeline *timeline, const struct loom_frame *frame,
                       struct loom_error *error)
{
    switch (frame->kind) {
    case LOOM_RECORD_HEADER:
        return loom_get_record(frame, &loom_header_schema, &timeline->header, error);
    case LOOM_RECORD_RUN:
        return enter(timeline, LOOM_STAGE_DESCRIBED, frame, &loom_run_schema, &timeline->run,
                     error);
    case LOOM_RECORD_STARTED:
        return enter(timeline, LOOM_STAGE_RUNNING, frame, &loom_started_schema, &timeline->started,
                     error);
    case LOOM_RECORD_ROWS:
    case LOOM_RECORD_FINAL_ROW:
        return explain(
            timeline, timeline->stage == LOOM_STAGE_RUNNING ? read_rows(timeline, frame) : -EBADMSG,
            error);
    case LOOM_RECORD_END:
        return enter(timeline, LOOM_STAGE_ENDED, frame, &loom_end_schema, &timeline->end, error);
    case LOOM_RECORD_FAILURE:
        return loom_get_failure(frame, error);
    default:
        return 0;
    }
}

int loom_timeline_feed(struct loom_timeline *timeline, const void *data, size_t size,
                       struct loom_error *error)
{
    struct loom_frame frame;
    int status;
    loom_reader_feed(&timeline->reader, data, size);
    while ((status = loom_reader_next(&timeline->reader, &frame, error)) > 0) {
        status = read_record(timeline, &frame, error);
        if (status < 0)
            break;
    }
    return status;
}

enum loom_stage loom_timeline_stage(const struct loom_timeline *timeline)
{
    return timeline->stage;
}

const struct loom_header *loom_timeline_header(const struct loom_timeline *timeline)
{
    return &timeline->header;
}

const struct loom_run *loom_timeline_run(const struct loom_timeline *timeline)
{
    return &timeline->run;
}

const struct loom_started *loom_timeline_started(const struct loom_timeline *timeline)
{
    return &timeline->started;
}

const struct loom_end *loom_timeline_end(const struct loom_timeline *timeline)
{
    return &timeline->end;
}

static enum loom_status status_of(const struct track *track)
{
    if (!track->formula.terms.count)
        return LOOM_STATUS_UNSUPPORTED;
    if (!track->was_counted)
        return LOOM_STATUS_NOT_COUNTED;
    return track->formula.lost ? LOOM_STATUS_ESTIMATED : LOOM_STATUS_EXACT;
}

const struct loom_progress *loom_timeline_progress(struct loom_timeline *timeline)
{
    struct loom_progress *progress = &timeline->progress;
    for (size_t i = 0; i < progress->totals.count; i++) {
        const struct track *track = LOOM_AT(struct track, timeline->tracks, i);
        *LOOM_AT(struct loom_total, progress->totals, i) = (struct loom_total){
            .status = status_of(track),
            .count = (int64_t)track->shown,
            .raw = (int64_t)track->formula.raw,
            .running_ns = track->formula.running,
            .lost_ns = track->formula.lost,
        };
    }
    uint64_t ticks =
        timeline->stage == LOOM_STAGE_ENDED ? timeline->end.ticks : timeline->last_tick;
    progress->missed = ticks > timeline->tick_rows ? ticks - timeline->tick_rows : 0;
    return progress;
}

struct loom_bytes *loom_timeline_times(struct loom_timeline *timeline)
{
    return &timeline->times;
}

struct loom_cells *loom_timeline_cells(struct loom_timeline *timeline, size_t column)
{
    return column < timeline->tracks.count ? &LOOM_AT(struct track, timeline->tracks, column)->cells
                                           : NULL;
}
