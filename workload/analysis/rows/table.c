#include "workload/analysis/rows/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/record/rows.h"

/* Rows are decoded this many fields at a time, which stay in the cache while each column is made.
 */
#define CHUNK_FIELDS 2048

struct track {
    struct loom_formula formula;
    uint64_t shown; /* the last count that went into a row */
    uint64_t shown_raw;
    bool was_counted;
    struct loom_cells cells;
    struct loom_total before; /* the span */
};

int loom_table_build(struct loom_table *table, const struct loom_run *run)
{
    table->width = LOOM_ROW_GROUPS;
    table->saved_width = 1;
    LOOM_EACH(struct loom_group_shape, shape, run->groups) {
        table->width += LOOM_GROUP_VALUES + shape->size;
        if (shape->size > LOOM_MAX_ROW_WIDTH || table->width > LOOM_MAX_ROW_WIDTH)
            return -EBADMSG;
    }
    size_t operands = 0;
    LOOM_EACH(struct loom_column, column, run->columns) {
        operands += column->operands.count;
        if (!column->name || operands > LOOM_MAX_OPERANDS_A_FIELD * table->width ||
            run->columns.count > LOOM_MAX_ROW_WIDTH)
            return -EBADMSG;
        struct track *track = loom_list_add(&table->tracks, sizeof *track);
        int status = track ? loom_formula_build(&track->formula, column, run) : -ENOMEM;
        if (status < 0)
            return status;
        table->saved_width += column->operands.count ? LOOM_SAVED_FIELDS : 0;
    }
    if (run->every && run->trigger >= run->columns.count)
        return -EBADMSG;
    table->row = calloc(CHUNK_FIELDS + 2 * (table->width + table->saved_width), sizeof *table->row);
    return table->row ? 0 : -ENOMEM;
}

static void add_cell(struct loom_bytes *cells, const void *cell)
{
    memcpy(cells->data + cells->size, cell, 8);
    cells->size += 8;
}

/* `count` and `raw` are cumulative. */
static inline void show(struct track *track, bool differences, uint64_t count, uint64_t raw,
                        double coverage)
{
    bool is_exact = count == raw && coverage == 1 && !track->cells.raw.data;
    if (!is_exact) {
        uint64_t raw_cell = raw - (differences ? track->shown_raw : 0);
        loom_bytes_append(&track->cells.raw, &raw_cell, sizeof raw_cell);
        loom_bytes_append(&track->cells.coverage, &coverage, sizeof coverage);
    }
    track->shown_raw = raw;
    uint64_t cell = count;
    if (count != (uint64_t)LOOM_MISSING) {
        cell -= differences ? track->shown : 0;
        track->shown = count;
        track->was_counted = true;
    }
    add_cell(&track->cells.counts, &cell);
}

static void show_scaled(struct track *track, bool differences, const uint64_t *row, bool last)
{
    struct loom_formula *formula = &track->formula;
    uint64_t ran = formula->running;
    uint64_t lost = formula->lost;
    loom_formula_advance(formula, row, last);
    ran = formula->running - ran;
    lost = formula->lost - lost;
    double coverage = lost ? (double)ran / ((double)ran + (double)lost) : formula->is_counted;
    show(track, differences, formula->is_counted ? formula->count : (uint64_t)LOOM_MISSING,
         formula->raw, coverage);
    track->was_counted &= formula->is_counted || !last;
}

/* The common case, in which the counts are the raw values. As in the scaler, none goes back. */
static void show_plain(struct track *track, bool differences, const uint64_t *values, size_t count,
                       size_t width)
{
    uint64_t *cells = (void *)(track->cells.counts.data + track->cells.counts.size);
    uint64_t shown = track->shown;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i * width] > shown ? values[i * width] : shown;
        cells[i] = differences ? value - shown : value;
        shown = value;
    }
    track->cells.counts.size += count * sizeof *cells;
    track->shown = track->shown_raw = shown;
    track->was_counted = true;
}

static void show_readings(struct loom_table *table, const uint64_t *rows, size_t count, bool last)
{
    size_t width = table->width;
    const uint64_t *latest = rows + (count - 1) * width;
    LOOM_EACH(struct track, track, table->tracks) {
        size_t field =
            track->cells.raw.data ? 0 : loom_formula_plain_field(&track->formula, rows, latest);
        if (field) {
            show_plain(track, table->differences, rows + field, count, width);
            loom_formula_advance(&track->formula, latest, last);
        }
        for (size_t i = 0; !field && track->formula.terms.count && i < count; i++)
            show_scaled(track, table->differences, rows + i * width, last);
    }
    table->last_tick = latest[LOOM_ROW_TICK];
    if (table->tick_rows == 0)
        table->first_tick = rows[LOOM_ROW_TICK] + last;
    table->tick_rows += last ? 0 : count;
}

static void show_saved(struct loom_table *table, const uint64_t *rows, size_t count)
{
    const uint64_t *first = rows + 1;
    LOOM_EACH(struct track, track, table->tracks) {
        if (!track->formula.terms.count)
            continue;
        for (size_t i = 0; i < count; i++) {
            const uint64_t *fields = first + i * table->saved_width;
            uint64_t value = fields[LOOM_SAVED_COUNT];
            double coverage;
            memcpy(&coverage, &fields[LOOM_SAVED_COVERAGE], sizeof coverage);
            show(track, table->differences, value, value + fields[LOOM_SAVED_RAW_LESS_COUNT],
                 coverage);
        }
        first += LOOM_SAVED_FIELDS;
    }
}

static void show_times(struct loom_table *table, const uint64_t *times, size_t count, size_t width)
{
    double *seconds = (void *)(table->times.data + table->times.size);
    for (size_t i = 0; i < count; i++)
        seconds[i] = (double)(int64_t)times[i * width] / 1e9;
    table->times.size += count * sizeof *seconds;
    table->time_ns = times[(count - 1) * width];
}

static bool reserve_rows(struct loom_table *table, size_t rows)
{
    bool has_room = loom_bytes_reserve(&table->times, rows * sizeof(double));
    LOOM_EACH(struct track, track, table->tracks) {
        has_room &= !track->cells.raw.failed && !track->cells.coverage.failed;
        if (track->formula.terms.count)
            has_room &= loom_bytes_reserve(&track->cells.counts, rows * sizeof(int64_t)) != NULL;
    }
    return has_room;
}

static void show_rows(struct loom_table *table, unsigned kind, const uint64_t *rows, size_t count)
{
    if (kind == LOOM_RECORD_SAVED_ROWS) {
        show_saved(table, rows, count);
        show_times(table, rows, count, table->saved_width);
    } else {
        show_readings(table, rows, count, kind == LOOM_RECORD_FINAL_ROW);
        show_times(table, rows + LOOM_ROW_TIME, count, table->width);
    }
}

static void count_from_last_row(struct loom_table *table)
{
    LOOM_EACH(struct track, track, table->tracks)
        track->before = (struct loom_total){.count = (int64_t)track->shown,
                                            .raw = (int64_t)track->shown_raw,
                                            .running_ns = track->formula.running,
                                            .lost_ns = track->formula.lost};
    table->span.before_ns = table->time_ns;
    table->span.before_tick = table->last_tick;
    table->tick_rows = 0;
}

static void subtract_from_last(struct loom_bytes *cells, int64_t count)
{
    uint64_t *last = cells->size ? (uint64_t *)(void *)(cells->data + cells->size) - 1 : NULL;
    if (last && *last != (uint64_t)LOOM_MISSING)
        *last -= (uint64_t)count;
}

static void show_if_in_span(struct loom_table *table, unsigned kind, const uint64_t *row)
{
    struct loom_row_span *span = &table->span;
    uint64_t time_ns = row[kind == LOOM_RECORD_SAVED_ROWS ? 0 : LOOM_ROW_TIME];
    span->is_over |= time_ns >= span->end_ns;
    if (span->is_over)
        return;
    show_rows(table, kind, row, 1);
    bool is_before = !span->rows && time_ns < span->begin_ns;
    if (is_before || span->follows_gap)
        count_from_last_row(table);
    else
        span->rows++;
    span->follows_gap = false;
    span->has_skipped |= is_before;
    if (is_before)
        loom_table_drop_rows(table);
    if (is_before || table->differences)
        return;
    LOOM_EACH(struct track, track, table->tracks) {
        subtract_from_last(&track->cells.counts, track->before.count);
        subtract_from_last(&track->cells.raw, track->before.raw);
    }
}

int loom_table_read(struct loom_table *table, const struct loom_frame *rows)
{
    bool is_saved = rows->kind == LOOM_RECORD_SAVED_ROWS;
    size_t width = is_saved ? table->saved_width : table->width;
    /* No field is shorter than a byte. */
    if (!reserve_rows(table, rows->size / width))
        return -ENOMEM;
    uint64_t *before = memset(table->row, 0, width * sizeof *before);
    uint64_t *chunk = before + width;
    size_t most = CHUNK_FIELDS / width + 1;

    struct loom_cursor in = {rows->payload, rows->payload + rows->size, false};
    for (size_t count; (count = loom_rows_get(&in, chunk, most, width));) {
        if (!table->span.is_set)
            show_rows(table, rows->kind, chunk, count);
        for (size_t i = 0; table->span.is_set && i < count; i++)
            show_if_in_span(table, rows->kind, chunk + i * width);
        memcpy(before, chunk + (count - 1) * width, width * sizeof *before);
    }
    if (in.failed)
        return -EBADMSG;
    return reserve_rows(table, 0) ? 0 : -ENOMEM;
}

struct loom_total loom_table_total(const struct loom_table *table, size_t column)
{
    const struct track *track = LOOM_AT(struct track, table->tracks, column);
    if (!table->span.is_set)
        return loom_formula_total(&track->formula, track->was_counted, track->shown);
    struct loom_formula part = track->formula;
    uint64_t count = track->shown - (uint64_t)track->before.count;
    part.raw = track->shown_raw - (uint64_t)track->before.raw;
    part.running -= track->before.running_ns;
    part.lost -= track->before.lost_ns;
    /* Saved rows have no times on the PMU, but the share that was seen tells their ratio. */
    if (!part.running && !part.lost && count > part.raw) {
        part.running = part.raw;
        part.lost = count - part.raw;
    }
    bool had_turn = part.running || !part.lost;
    return loom_formula_total(&part, track->was_counted && table->span.rows && had_turn, count);
}

int loom_table_total_reading(struct loom_table *table, const void *reading, size_t count,
                             struct loom_list *totals)
{
    if (count != table->width - LOOM_ROW_GROUPS)
        return -EBADMSG;
    if (count)
        memcpy(table->row + LOOM_ROW_GROUPS, reading, count * sizeof *table->row);
    LOOM_EACH(struct track, track, table->tracks) {
        struct loom_total *total = loom_list_add(totals, sizeof *total);
        if (!total)
            return -ENOMEM;
        *total = loom_formula_once(&track->formula, table->row);
    }
    return 0;
}

struct loom_cells *loom_table_cells(struct loom_table *table, size_t column)
{
    return column < table->tracks.count ? &LOOM_AT(struct track, table->tracks, column)->cells
                                        : NULL;
}

void loom_table_drop_rows(struct loom_table *table)
{
    table->times.size = 0;
    LOOM_EACH(struct track, track, table->tracks)
        track->cells.counts.size = track->cells.raw.size = track->cells.coverage.size = 0;
}

void loom_table_free(struct loom_table *table)
{
    LOOM_EACH(struct track, track, table->tracks) {
        loom_formula_free(&track->formula);
        loom_bytes_free(&track->cells.counts);
        loom_bytes_free(&track->cells.raw);
        loom_bytes_free(&track->cells.coverage);
    }
    loom_list_free(&table->tracks);
    loom_bytes_free(&table->times);
    free(table->row);
    *table = (struct loom_table){.differences = table->differences, .span = table->span};
}
