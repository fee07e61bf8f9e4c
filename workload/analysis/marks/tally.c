#include "workload/analysis/marks/tally.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/analysis/marks/track.h"

#define MOST_PROBLEMS 5

struct loom_tally {
    struct loom_process process;
    const struct loom_alignments *alignments; /* or NULL */
    struct loom_list offsets;
    bool has_run;
    struct loom_list tracks;
    struct loom_map tracks_by_lane;
    uint64_t part;
    bool starts_late;
    bool has_ended;
    bool lacks_marks;
    bool has_run_on;
    bool is_gone;
    struct loom_gone gone;
    struct loom_list problems;
};

struct loom_tally *loom_tally_new(struct loom_list *spans, struct loom_visitor *visitor)
{
    struct loom_tally *tally = calloc(1, sizeof *tally);
    if (tally)
        tally->process = (struct loom_process){.spans = spans, .visitor = visitor};
    return tally;
}

void loom_tally_align(struct loom_tally *tally, const struct loom_alignments *alignments)
{
    tally->alignments = alignments;
}

void loom_tally_select(struct loom_tally *tally, const struct loom_trace_selection *selection)
{
    tally->process.selection = selection;
}

static void clear(struct loom_tally *tally)
{
    struct loom_process *process = &tally->process;
    LOOM_EACH(struct loom_track, track, tally->tracks)
        loom_track_free(track);
    loom_list_free(&tally->tracks);
    loom_map_free(&tally->tracks_by_lane);
    loom_labels_free(&process->labels);
    loom_communicators_free(&process->communicators);
    loom_list_free(&tally->offsets);
    loom_table_free(&process->table);
    loom_schema_clear(&loom_header_schema, &process->header);
    loom_schema_clear(&loom_run_schema, &process->run);
    loom_strings_free(&tally->problems);
    *tally = (struct loom_tally){
        {.selection = process->selection, .spans = process->spans, .visitor = process->visitor},
        tally->alignments};
}

void loom_tally_free(struct loom_tally *tally)
{
    if (tally)
        clear(tally);
    free(tally);
}

static void add_problem(struct loom_tally *tally, const char *problem)
{
    LOOM_EACH(char *, known, tally->problems)
        if (strcmp(*known, problem) == 0)
            return;
    if (tally->problems.count < MOST_PROBLEMS)
        tally->process.is_out_of_memory |=
            !loom_strings_add(&tally->problems, problem, strlen(problem));
}

void loom_tally_note(struct loom_tally *tally, const char *problem)
{
    tally->lacks_marks = true;
    add_problem(tally, problem);
}

const struct loom_header *loom_tally_awaits_end(const struct loom_tally *tally)
{
    const struct loom_process *process = &tally->process;
    return tally->has_ended || tally->lacks_marks || process->is_off ? NULL : &process->header;
}

bool loom_tally_is_whole(const struct loom_tally *tally)
{
    return tally->has_ended || tally->is_gone;
}

uint64_t loom_tally_gone_at(const struct loom_tally *tally)
{
    const struct loom_header *header = &tally->process.header;
    const struct loom_gone *gone = &tally->gone;
    if (!gone->monotonic_ns || gone->clock == header->clock)
        return gone->monotonic_ns;
    return gone->realtime_ns > header->realtime_ns
               ? header->monotonic_ns + (gone->realtime_ns - header->realtime_ns)
               : 0;
}

static int take_header(struct loom_tally *tally, const struct loom_frame *frame,
                       struct loom_error *error)
{
    struct loom_process *process = &tally->process;
    struct loom_header header = {0};
    int status = loom_get_record(frame, &loom_header_schema, &header, error);
    if (status == 0 && process->header.pid && header.pid != process->header.pid &&
        !process->visitor)
        clear(tally);
    if (status == 0 && !process->header.pid && !process->header.host && !tally->tracks.count)
        status = loom_get_record(frame, &loom_header_schema, &process->header, error);
    if (tally->alignments)
        process->alignment = loom_alignment_of(tally->alignments, process->header.clock);
    loom_schema_clear(&loom_header_schema, &header);
    return status;
}

static int take_run(struct loom_tally *tally, const struct loom_frame *frame,
                    struct loom_error *error)
{
    struct loom_process *process = &tally->process;
    if (tally->has_run)
        return 0;
    int status = loom_get_record(frame, &loom_run_schema, &process->run, error);
    if (status == 0)
        status = loom_table_build(&process->table, &process->run);
    tally->has_run = status == 0;
    if (!tally->has_run) {
        loom_table_free(&process->table);
        loom_schema_clear(&loom_run_schema, &process->run);
    }
    return status;
}

static int take_part(struct loom_tally *tally, const struct loom_frame *frame,
                     struct loom_error *error)
{
    struct loom_part part = {0};
    int status = loom_get_record(frame, &loom_part_schema, &part, error);
    const struct loom_probe_settings *settings = &tally->process.run.probe;
    bool removes_parts = !settings->part_bytes || settings->keep_parts;
    tally->starts_late |= !tally->tracks.count;
    if (tally->tracks.count ? part.index != tally->part + 1 : !removes_parts)
        loom_tally_note(tally, "A part of its stream is missing.");
    tally->part = part.index;
    return status;
}

static int take_offset(struct loom_tally *tally, const struct loom_frame *frame,
                       struct loom_error *error)
{
    struct loom_clock_offset offset = {0};
    int status = loom_get_record(frame, &loom_clock_offset_schema, &offset, error);
    size_t count = tally->offsets.count;
    /* Each part repeats them. */
    if (status < 0 ||
        (count &&
         offset.local_ns <= LOOM_AT(struct loom_clock_offset, tally->offsets, count - 1)->local_ns))
        return status;
    struct loom_clock_offset *place = loom_list_add(&tally->offsets, sizeof offset);
    if (place)
        *place = offset;
    return place ? 0 : -ENOMEM;
}

static struct loom_track *find_track(struct loom_tally *tally, const struct loom_chunk *chunk)
{
    struct loom_process *process = &tally->process;
    size_t index = loom_map_get(&tally->tracks_by_lane, chunk->lane);
    if (index != LOOM_ABSENT)
        return LOOM_AT(struct loom_track, tally->tracks, index);
    index = tally->tracks.count;
    struct loom_track *track = loom_list_add(&tally->tracks, sizeof *track);
    if (!track)
        return NULL;
    if (index == 0 && process->visitor && process->visitor->begin_process)
        process->visitor->begin_process(process->visitor, &process->header, &process->run,
                                        &process->table);
    loom_track_init(track, process, index, chunk);
    track->next_sequence = tally->starts_late ? chunk->sequence : 0;
    return loom_map_set(&tally->tracks_by_lane, chunk->lane, index) ? track : NULL;
}

static int take_marks(struct loom_tally *tally, const uint8_t *payload, size_t size)
{
    struct loom_chunk chunk;
    if (size < sizeof chunk || !tally->has_run)
        return -EBADMSG;
    memcpy(&chunk, payload, sizeof chunk);
    struct loom_track *track = find_track(tally, &chunk);
    if (!track)
        return -ENOMEM;
    if (chunk.sequence < track->next_sequence)
        return 0;
    if (chunk.sequence > track->next_sequence) {
        loom_tally_note(tally, "Some of its marks are missing, so the totals are too low.");
        loom_track_break(track);
    }
    track->next_sequence = chunk.sequence + 1;
    int status = loom_track_read(track, payload + sizeof chunk, size - sizeof chunk);
    if (status < 0 || (chunk.flags & LOOM_CHUNK_IS_LAST))
        loom_track_break(track);
    return status;
}

static void note_status(struct loom_tally *tally, int status)
{
    if (status == -ENOMEM)
        tally->process.is_out_of_memory = true;
    else if (status < 0)
        loom_tally_note(tally, "A record is malformed or out of order.");
}

void loom_tally_take(struct loom_tally *tally, const struct loom_frame *frame)
{
    struct loom_error error;
    switch (frame->kind) {
    case LOOM_RECORD_HEADER:
        note_status(tally, take_header(tally, frame, &error));
        break;
    case LOOM_RECORD_RUN:
        note_status(tally, take_run(tally, frame, &error));
        break;
    case LOOM_RECORD_NAME:
        note_status(tally, loom_labels_take(&tally->process.labels, frame));
        break;
    case LOOM_RECORD_PART:
        note_status(tally, take_part(tally, frame, &error));
        break;
    case LOOM_RECORD_MARKS:
        note_status(tally, take_marks(tally, frame->payload, frame->size));
        break;
    case LOOM_RECORD_COMMUNICATOR:
        note_status(tally, loom_communicators_take(&tally->process.communicators, frame));
        break;
    case LOOM_RECORD_CLOCK_OFFSET:
        note_status(tally, take_offset(tally, frame, &error));
        break;
    case LOOM_RECORD_FAILURE:
        loom_get_failure(frame, &error);
        add_problem(tally, error.message);
        break;
    case LOOM_RECORD_GONE:
        tally->is_gone = true;
        note_status(tally, loom_get_record(frame, &loom_gone_schema, &tally->gone, &error));
        break;
    default:
        tally->has_ended |= frame->kind == LOOM_RECORD_END;
    }
}

void loom_tally_take_slot(struct loom_tally *tally, const struct loom_slot *slot)
{
    const uint8_t *payload = (const uint8_t *)slot + offsetof(struct loom_slot, chunk);
    if (slot->size > sizeof slot->chunk + sizeof slot->marks)
        note_status(tally, -EBADMSG);
    else if (slot->size)
        note_status(tally, take_marks(tally, payload, slot->size));
}

void loom_tally_finish(struct loom_tally *tally, uint64_t end_ns)
{
    tally->has_run_on = end_ns && loom_tally_awaits_end(tally);
    LOOM_EACH(struct loom_track, track, tally->tracks) {
        if (tally->has_run_on)
            loom_track_run_on(track, loom_align(&tally->process.alignment, end_ns));
        loom_track_break(track);
    }
    struct loom_visitor *visitor = tally->process.visitor;
    if (visitor && tally->tracks.count) {
        visitor->has_ended = tally->has_ended;
        visitor->end_process(visitor);
    }
}

int loom_tally_report(struct loom_tally *tally, struct loom_process_regions *report)
{
    const struct loom_known_communicator *world =
        loom_communicators_find(&tally->process.communicators, LOOM_MPI_WORLD);
    struct loom_process_regions borrowed = {tally->process.header, tally->process.run,
                                            world ? world->record.rank : 0, world ? world->size : 0,
                                            tally->offsets};
    struct loom_error error;
    struct loom_bytes copy = {0};
    loom_put_fields(&copy, &loom_process_regions_schema, &borrowed);
    int status = copy.failed ? -ENOMEM : 0;
    if (status == 0 && copy.size)
        status = loom_get_record(&(struct loom_frame){LOOM_RECORD_RUN, copy.data, copy.size},
                                 &loom_process_regions_schema, report, &error);
    loom_bytes_free(&copy);
    report->has_ended = tally->has_ended;
    report->end_is_known = tally->has_ended || tally->has_run_on;
    report->starts_late = tally->starts_late && !tally->process.run.probe.calls.is_folded;
    LOOM_EACH(char *, problem, tally->problems)
        if (!loom_strings_add(&report->problems, *problem, strlen(*problem)))
            status = -ENOMEM;
    LOOM_EACH(struct loom_track, track, tally->tracks)
        if (status == 0)
            status = loom_track_report(track, report);
    return status < 0 || tally->process.is_out_of_memory ? -ENOMEM : 0;
}

void loom_tally_reset(struct loom_tally *tally)
{
    LOOM_EACH(struct loom_track, track, tally->tracks)
        loom_accumulator_reset(&track->regions);
}
