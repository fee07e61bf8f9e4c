#include "workload/analysis/marks/track.h"

#include <errno.h>
#include <string.h>

static const struct loom_label *label_of(struct loom_process *process, uint32_t id, size_t *index)
{
    static const struct loom_label none = {0, ""};
    *index = loom_labels_find(&process->labels, id);
    process->is_out_of_memory |= *index == LOOM_ABSENT;
    return *index == LOOM_ABSENT ? &none : LOOM_AT(struct loom_label, process->labels.list, *index);
}

static char *copy(struct loom_process *process, const char *text)
{
    char *same = text ? strdup(text) : NULL;
    process->is_out_of_memory |= text && !same;
    return same;
}

static void add_span(struct loom_track *track, uint32_t name, struct loom_interval time)
{
    struct loom_process *process = track->process;
    struct loom_span *span = loom_list_add(process->spans, sizeof *span);
    process->is_out_of_memory |= !span;
    if (span)
        *span = (struct loom_span){copy(process, label_of(process, name, &(size_t){0})->text),
                                   process->header.pid, track->tid, time.begin_ns, time.end_ns};
}

/* A selection leaves the parts of an entry that lie in its intervals. */
static void add_spans(void *context, uint32_t name, uint64_t begin_ns, uint64_t end_ns)
{
    struct loom_track *track = context;
    const struct loom_list *intervals = track->clipper.intervals;
    if (!intervals) {
        add_span(track, name, (struct loom_interval){begin_ns, end_ns});
        return;
    }
    for (size_t i = loom_intervals_find(intervals, begin_ns); i < intervals->count; i++) {
        struct loom_interval interval = *LOOM_AT(struct loom_interval, *intervals, i);
        if (interval.begin_ns >= end_ns && interval.begin_ns > begin_ns)
            return;
        add_span(track, name, loom_interval_within(interval, begin_ns, end_ns));
    }
}

static void select_track(struct loom_track *track, const struct loom_trace_selection *selection)
{
    const struct loom_list *intervals =
        loom_trace_selection_intervals(selection, track->process->header.pid, track->tid);
    track->clipper.intervals = intervals;
    if (intervals->count)
        track->regions.selected_until_ns = track->functions.selected_until_ns =
            LOOM_AT(struct loom_interval, *intervals, intervals->count - 1)->end_ns;
}

void loom_track_init(struct loom_track *track, struct loom_process *process, size_t index,
                     const struct loom_chunk *first)
{
    size_t width = 1 + process->table.width - LOOM_ROW_GROUPS;
    bool has_readings = process->run.probe.calls.has_readings;
    *track = (struct loom_track){
        .process = process,
        .index = index,
        .tid = first->tid,
        .decoder = {width, has_readings},
        .regions = {.width = width,
                    .forgives_ends = first->sequence || (first->flags & LOOM_CHUNK_IS_OF_FORK),
                    .on_end = process->spans ? add_spans : NULL},
        .functions = {.width = has_readings ? width : 1},
    };
    if (process->selection)
        select_track(track, process->selection);
}

/* Returns false for a step that is for nobody else. */
__attribute__((always_inline)) static inline bool
take_overhead(struct loom_track *track, const struct loom_step *step, uint64_t time)
{
    unsigned type = loom_labels_call_type(&track->process->labels, step->name);
    loom_overhead_take(&track->overhead, step, type, time);
    return step->kind != LOOM_MARK_LATER;
}

static struct loom_moment moment_of(const struct loom_track *track, const struct loom_step *step)
{
    return (struct loom_moment){step,
                                .thread_index = track->index,
                                .tid = track->tid,
                                .now = track->decoder.now,
                                .has_reading = track->has_reading,
                                .communicators = &track->process->communicators,
                                .intervals = track->clipper.intervals};
}

/* Gives the moment its time and its label. */
__attribute__((always_inline)) static inline void
show_at(struct loom_track *track, struct loom_moment *moment, uint32_t name, uint64_t time)
{
    struct loom_process *process = track->process;
    /* Only damage makes it go back. */
    *track->decoder.now = track->time = time > track->time ? time : track->time;
    moment->label_index = loom_map_get(&process->labels.by_id, name);
    moment->label = moment->label_index != LOOM_ABSENT
                        ? LOOM_AT(struct loom_label, process->labels.list, moment->label_index)
                        : label_of(process, name, &moment->label_index);
    if (!process->is_out_of_memory)
        process->visitor->visit(process->visitor, moment);
}

static void show(void *context, const struct loom_step *step)
{
    struct loom_track *track = context;
    const struct loom_clipper *clipper = &track->clipper;
    struct loom_moment moment = moment_of(track, step);
    moment.overhead_ns = clipper->intervals ? clipper->selected_overhead_ns : track->overhead.ns;
    moment.is_unselected = clipper->intervals && !clipper->is_inside;
    if (!moment.is_unselected || track->process->visitor->wants_unselected)
        show_at(track, &moment, step->name, *track->decoder.now);
}

/* Resumes all that is open, from the outside in, or leaves it from the inside out. */
static void show_bound(struct loom_track *track, bool has_reading)
{
    const struct loom_clipper *clipper = &track->clipper;
    const struct loom_nested *open = (const void *)track->nester.stack.data;
    size_t depth = track->nester.stack.size / sizeof *open;
    for (size_t i = 0; i < depth; i++) {
        struct loom_nested entry = open[clipper->is_inside ? i : depth - 1 - i];
        struct loom_step step = {.name = entry.name};
        if (clipper->is_inside)
            step.kind = entry.is_call ? LOOM_MARK_RESUMED_CALL : LOOM_MARK_RESUME;
        else
            step.kind = entry.is_call ? LOOM_MARK_RETURN : LOOM_MARK_END;
        struct loom_moment moment = moment_of(track, &step);
        moment.overhead_ns = clipper->selected_overhead_ns;
        moment.has_reading = has_reading;
        moment.is_bound = true;
        show_at(track, &moment, step.name, clipper->time_ns);
    }
}

/* Passes the selection's bounds up to the decoder's time. */
static void pass_bounds(struct loom_track *track, bool has_reading)
{
    uint64_t time_ns = *track->decoder.now;
    while (loom_clipper_advance(&track->clipper, time_ns, track->overhead.ns))
        show_bound(track, has_reading && track->clipper.time_ns == time_ns);
    *track->decoder.now = time_ns;
}

static void clip(struct loom_track *track, const struct loom_step *step)
{
    struct loom_decoder *decoder = &track->decoder;
    bool has_reading = loom_has_reading(step->kind, decoder->calls_have_readings);
    pass_bounds(track, has_reading);
    if (!has_reading)
        return;
    uint64_t unread_ns = loom_clipper_take_reading(&track->clipper, decoder->now, decoder->width);
    if (unread_ns) {
        loom_accumulator_add_unread(&track->regions, unread_ns);
        loom_accumulator_add_unread(&track->functions, unread_ns);
    }
}

/* The same step outside the selection: it still opens or closes, but adds nothing. */
static struct loom_step uncounted(struct loom_step step)
{
    if (step.kind == LOOM_MARK_BEGIN)
        step.kind = LOOM_MARK_RESUME;
    else if (step.kind == LOOM_MARK_CALL)
        step.kind = LOOM_MARK_RESUMED_CALL;
    else if (step.kind == LOOM_MARK_CHECKED_END)
        step.kind = LOOM_MARK_END;
    return step;
}

/* Tells the accumulators what to take from the clock, and returns the time and the reading for
 * them. To them, time that is not selected is just more overhead. */
static const uint64_t *set_accumulators(struct loom_track *track)
{
    const struct loom_clipper *clipper = &track->clipper;
    track->regions.overhead_ns = track->functions.overhead_ns =
        clipper->intervals ? clipper->time_ns - clipper->selected_ns : track->overhead.ns;
    return clipper->intervals ? clipper->selected : track->decoder.now;
}

static void take_switch(struct loom_track *track, const struct loom_step *step)
{
    struct loom_process *process = track->process;
    if (*track->decoder.now < process->switched_ns)
        return;
    process->switched_ns = *track->decoder.now;
    process->is_off = !step->value;
}

static int visit(struct loom_track *track, const struct loom_step *step)
{
    if (step->kind == LOOM_MARK_RECORDING)
        take_switch(track, step);
    track->has_reading = loom_has_reading(step->kind, track->decoder.calls_have_readings);
    struct loom_step plain = {step->kind, step->name};
    if (loom_nester_take_plain(&track->nester, &plain)) {
        show(track, &plain);
        return 0;
    }
    return loom_nester_take(&track->nester, step, show, track) ? 0 : -ENOMEM;
}

/* Most marks are calls and returns that have only a time. This takes those that come next, with its
 * state in registers. It can't take a record's first mark. */
__attribute__((noinline)) static void visit_plain_calls(struct loom_track *track)
{
    struct loom_cursor marks = track->decoder.marks;
    struct loom_step step = {0};
    struct loom_moment moment = moment_of(track, &step);
    moment.has_reading = false;
    while (marks.end - marks.at >= (ptrdiff_t)2 * LOOM_VARINT_MAX) {
        uint64_t head = loom_varint_get_with_room(&marks);
        uint64_t gain = loom_varint_get_with_room(&marks);
        step.kind = (enum loom_mark)(head & ((1 << LOOM_MARK_BITS) - 1));
        step.name = (uint32_t)(head >> LOOM_MARK_BITS);
        if (marks.failed || head >> LOOM_MARK_BITS > INT32_MAX ||
            !loom_nester_take_plain(&track->nester, &step))
            return;
        track->decoder.marks.at = marks.at;
        take_overhead(track, &step, *moment.now + gain);
        moment.overhead_ns = track->overhead.ns;
        show_at(track, &moment, step.name, *moment.now + gain);
    }
}

static int read_for_visitor(struct loom_track *track)
{
    struct loom_step step = {0};
    int status = 0;
    while (status == 0 && loom_decoder_next(&track->decoder, &step)) {
        if (take_overhead(track, &step, *track->decoder.now))
            status = visit(track, &step);
        if (status == 0 && !track->decoder.calls_have_readings)
            visit_plain_calls(track);
    }
    return status;
}

static int add_up(struct loom_track *track, const struct loom_step *step)
{
    const uint64_t *now = set_accumulators(track);
    switch (step->kind) {
    case LOOM_MARK_CALL:
        return loom_accumulator_take(&track->functions, LOOM_MARK_BEGIN, step->name, now);
    case LOOM_MARK_RESUMED_CALL:
        return loom_accumulator_take(&track->functions, LOOM_MARK_RESUME, step->name, now);
    case LOOM_MARK_RETURN:
        return loom_accumulator_take(&track->functions, LOOM_MARK_END, LOOM_INNERMOST, now);
    case LOOM_MARK_MORE_CALLS:
        loom_accumulator_add_calls(&track->functions, step->value);
        return 0;
    case LOOM_MARK_MORE_ENTRIES:
        loom_accumulator_add_calls(&track->regions, step->value);
        return 0;
    case LOOM_MARK_RECORDING:
        take_switch(track, step);
        return 0;
    default:
        return step->kind > LOOM_MARK_CUT
                   ? 0
                   : loom_accumulator_take(&track->regions, step->kind, step->name, now);
    }
}

static int read_with_care(struct loom_track *track)
{
    const struct loom_visitor *visitor = track->process->visitor;
    struct loom_step step = {0};
    uint64_t *time = track->decoder.now;
    uint64_t local_ns = 0;
    bool is_clipped = track->clipper.intervals;
    if (is_clipped && !loom_clipper_begin(&track->clipper, track->decoder.width))
        return -ENOMEM;
    for (int status = 0;;) {
        uint64_t aligned_ns = *time;
        *time = local_ns;
        if (status < 0 || !loom_decoder_next(&track->decoder, &step)) {
            *time = aligned_ns;
            return status;
        }
        local_ns = *time;
        *time = loom_align(&track->process->alignment, local_ns);
        bool is_for_others = take_overhead(track, &step, *time);
        if (is_clipped)
            clip(track, &step);
        if (!is_for_others)
            continue;
        status = visitor ? visit(track, &step) : 0;
        if (is_clipped && !track->clipper.is_inside)
            step = uncounted(step);
        if (status == 0 && (!visitor || visitor->wants_sums))
            status = add_up(track, &step);
    }
}

int loom_track_read(struct loom_track *track, const uint8_t *marks, size_t size)
{
    struct loom_step step = {0};
    int status = loom_decoder_begin(&track->decoder, marks, size) ? 0 : -ENOMEM;
    /* The tracks of a process move as it gets more. */
    track->regions.context = track;
    const struct loom_visitor *visitor = track->process->visitor;
    if (status == 0 && (track->process->alignment.clock || track->clipper.intervals ||
                        (visitor && visitor->wants_sums)))
        status = read_with_care(track);
    else if (status == 0 && visitor)
        status = read_for_visitor(track);
    else
        while (status == 0 && loom_decoder_next(&track->decoder, &step))
            status = take_overhead(track, &step, *track->decoder.now) ? add_up(track, &step) : 0;
    track->process->is_out_of_memory |= track->overhead.callers.failed;
    return track->decoder.marks.failed ? -EBADMSG : status;
}

void loom_track_run_on(struct loom_track *track, uint64_t end_ns)
{
    uint64_t *time = track->decoder.now;
    if (!time || end_ns <= *time)
        return;
    *time = end_ns;
    if (track->clipper.selected)
        pass_bounds(track, false);
    set_accumulators(track);
    loom_accumulator_run_on(&track->regions, end_ns);
    loom_accumulator_run_on(&track->functions, end_ns);
}

void loom_track_break(struct loom_track *track)
{
    if (track->functions.stack.size)
        loom_accumulator_take(&track->functions, LOOM_MARK_CUT, 0, set_accumulators(track));
    track->has_reading = false;
    loom_nester_close(&track->nester, show, track);
    loom_nester_free(&track->nester);
    loom_overhead_rest(&track->overhead);
    loom_clipper_rest(&track->clipper);
    loom_accumulator_rest(&track->regions);
    loom_accumulator_rest(&track->functions);
    loom_decoder_free(&track->decoder);
}

/* The time with no reading gets the rate of the rest, which has to be the greater part. */
static void estimate(struct loom_total *total, uint64_t time_ns, uint64_t unread_ns)
{
    if (total->status > LOOM_STATUS_ESTIMATED)
        return;
    if (unread_ns > time_ns / 2) {
        *total = (struct loom_total){LOOM_STATUS_NOT_COUNTED};
        return;
    }
    __int128 read_ns = time_ns - unread_ns;
    __int128 enabled_ns = total->running_ns + total->lost_ns;
    total->status = LOOM_STATUS_ESTIMATED;
    total->count = (int64_t)((__int128)total->count * time_ns / read_ns);
    total->lost_ns += (uint64_t)(enabled_ns * unread_ns / read_ns) + 1;
}

static int fill_share(struct loom_share *share, struct loom_table *table,
                      const struct loom_account *account, size_t row, size_t width)
{
    const uint64_t *sum = account->sums + row * width;
    share->time_ns = sum[0];
    int status = table ? loom_table_total_reading(table, sum + 1, width - 1, &share->totals) : 0;
    LOOM_EACH(struct loom_total, total, share->totals) {
        if (!account->is_measured && total->status != LOOM_STATUS_UNSUPPORTED)
            total->status = LOOM_STATUS_NOT_COUNTED;
        if (account->unread_ns[row])
            estimate(total, share->time_ns, account->unread_ns[row]);
    }
    return status;
}

/* With a selection, it may have been entered only outside. If its process was killed in it, and
 * nothing tells when, it may reach into any later interval. */
static bool is_reported(const struct loom_track *track, const struct loom_account *account,
                        bool end_is_known)
{
    if (account->calls || account->stray_ends)
        return true;
    bool is_unfinished = account->open || account->abandoned;
    if (!track->clipper.intervals)
        return account->is_measured || is_unfinished;
    return account->sums[0] || (is_unfinished && !end_is_known);
}

static int report_accumulator(struct loom_track *track, const struct loom_accumulator *accumulator,
                              bool end_is_known, struct loom_table *table,
                              struct loom_list *regions)
{
    LOOM_EACH(struct loom_account, account, accumulator->accounts) {
        if (!is_reported(track, account, end_is_known))
            continue;
        const struct loom_label *label = label_of(track->process, account->name, &(size_t){0});
        struct loom_region *region = loom_list_add(regions, sizeof *region);
        if (!region)
            return -ENOMEM;
        *region = (struct loom_region){
            .name = copy(track->process, label->text),
            .file = copy(track->process, label->file),
            .line = label->line,
            .kind = label->kind,
            .tid = track->tid,
            .calls = account->calls,
            .unfinished = account->open + account->abandoned,
            .until_ns = account->until_ns,
            .stray_ends = account->stray_ends,
            .is_measured = account->is_measured,
            .is_clipped = track->clipper.intervals && account->unread_ns[LOOM_SUM_INCLUSIVE],
        };
        if (fill_share(&region->inclusive, table, account, LOOM_SUM_INCLUSIVE, accumulator->width) <
                0 ||
            fill_share(&region->exclusive, table, account, LOOM_SUM_EXCLUSIVE, accumulator->width) <
                0)
            return -ENOMEM;
    }
    return 0;
}

int loom_track_report(struct loom_track *track, struct loom_process_regions *report)
{
    struct loom_table *table = &track->process->table;
    const struct loom_clipper *clipper = &track->clipper;
    if (clipper->intervals && !clipper->intervals->count)
        return 0;
    report->overhead_ns += clipper->intervals ? clipper->selected_overhead_ns : track->overhead.ns;
    report->overhead_ns += track->overhead.folded_ns;
    report->stray_ends += track->regions.stray_ends;
    int status =
        report_accumulator(track, &track->regions, report->end_is_known, table, &report->regions);
    return status < 0 ? status
                      : report_accumulator(track, &track->functions, report->end_is_known,
                                           track->decoder.calls_have_readings ? table : NULL,
                                           &report->functions);
}

void loom_track_free(struct loom_track *track)
{
    loom_nester_free(&track->nester);
    loom_overhead_rest(&track->overhead);
    loom_clipper_rest(&track->clipper);
    loom_accumulator_free(&track->regions);
    loom_accumulator_free(&track->functions);
    loom_decoder_free(&track->decoder);
}
