/* The Perfetto exporter: moments and rows become TrackEvent packets. */
#include <stdlib.h>

#include "workload/export/escape.h"
#include "workload/export/label_ids.h"
#include "workload/export/perfetto/messages.h"
#include "workload/export/perfetto/samples.h"
#include "workload/export/thread_counts.h"

struct thread {
    uint64_t track;
    struct loom_list counters; /* uint64_t: each column's track, or 0 */
    struct loom_thread_counts totals;
    struct loom_slice_notes notes;
};

struct perfetto {
    struct loom_exporter exporter;
    struct loom_sink sink;
    struct loom_label_ids label_ids;
    struct loom_tracks tracks;
    struct loom_traffic *traffic;  /* NULL if messages get no arrows */
    struct loom_list row_counters; /* of the folder */

    const struct loom_run *run;
    struct loom_table *table;
    int32_t rank;
    struct loom_list threads;
};

static void put_clock(struct loom_bytes *out, unsigned id, uint64_t time)
{
    size_t start = loom_proto_begin(out, CLOCKS_CLOCK);
    loom_proto_number(out, CLOCK_ID, id);
    loom_proto_number(out, CLOCK_TIME, time);
    loom_proto_end(out, start);
}

static void begin_folder(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    (void)facts;
    if (exporter->folders > 1)
        return;
    struct loom_bytes *out = &((struct perfetto *)exporter)->sink.out;
    struct loom_packet packet = loom_packet_begin(out, PACKET_CLOCKS, 0);
    put_clock(out, MONOTONIC, exporter->monotonic_ns);
    put_clock(out, REALTIME, exporter->realtime_ns);
    loom_proto_number(out, CLOCKS_PRIMARY, MONOTONIC);
    loom_packet_end(out, packet);
    packet = loom_packet_begin(out, PACKET_DEFAULTS, STATE_IS_CLEARED);
    loom_proto_number(out, DEFAULTS_CLOCK, MONOTONIC);
    loom_packet_end(out, packet);
}

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    struct perfetto *trace = (struct perfetto *)visitor;
    trace->run = run;
    trace->table = table;
    trace->rank = loom_exporter_rank_of(&trace->exporter, header);
    loom_tracks_add_process(&trace->tracks, run->pid, trace->rank, loom_command_of(run));
}

static void put_value(struct perfetto *trace, const struct loom_column *column, uint64_t *track,
                      uint64_t parent, uint64_t time, int64_t count)
{
    if (!*track)
        *track = loom_tracks_add_counter(&trace->tracks, column, parent);
    struct loom_packet packet = loom_event_begin(&trace->sink.out, TYPE_COUNTER, *track);
    if (column->scale != 0)
        loom_proto_real(&trace->sink.out, EVENT_REAL, (double)count * column->scale);
    else
        loom_proto_number(&trace->sink.out, EVENT_COUNT, (uint64_t)count);
    loom_event_end(&trace->sink, packet, time);
}

static void put_reading(struct perfetto *trace, struct thread *thread, const uint64_t *now)
{
    const struct loom_list *columns = &trace->run->columns;
    loom_exporter_require(&trace->exporter,
                          loom_thread_counts_take(&thread->totals, trace->run, trace->table, now));
    for (size_t i = 0; i < columns->count; i++) {
        uint64_t *track = loom_exporter_slot(&trace->exporter, &thread->counters, i, sizeof *track);
        int64_t count = track ? loom_thread_counts_count(&thread->totals, i) : LOOM_MISSING;
        if (count != LOOM_MISSING)
            put_value(trace, LOOM_AT(struct loom_column, *columns, i), track, thread->track, now[0],
                      count);
    }
}

/* Returns the id of the moment's name, which is also that of its source. */
static uint64_t intern(struct perfetto *trace, const struct loom_moment *moment)
{
    struct loom_bytes *out = &trace->sink.out;
    size_t known = trace->label_ids.labels.count;
    size_t place = loom_label_ids_find(&trace->label_ids, moment);
    if (place < known || !loom_exporter_require(&trace->exporter, place != LOOM_ABSENT))
        return place + 1;
    struct loom_packet packet = loom_packet_begin(out, PACKET_INTERNED, STATE_IS_NEEDED);
    size_t start = loom_proto_begin(out, INTERNED_NAME);
    loom_proto_number(out, ENTRY_ID, place + 1);
    loom_proto_text(out, ENTRY_TEXT, moment->label->text);
    loom_proto_end(out, start);
    if (moment->label->file) {
        start = loom_proto_begin(out, INTERNED_SOURCE);
        loom_proto_number(out, ENTRY_ID, place + 1);
        loom_proto_text(out, ENTRY_TEXT, moment->label->file);
        loom_proto_number(out, SOURCE_LINE, moment->label->line);
        loom_proto_end(out, start);
    }
    loom_packet_end(out, packet);
    return place + 1;
}

static void put_parameter(struct loom_bytes *out, const struct loom_step *step)
{
    size_t start = loom_proto_begin(out, EVENT_ANNOTATION);
    loom_proto_text(out, ANNOTATION_NAME, "value");
    if (step->kind == LOOM_MARK_SIGNED) {
        loom_proto_number(out, ANNOTATION_SIGNED, loom_unzigzag(step->value));
    } else if (step->kind == LOOM_MARK_UNSIGNED) {
        loom_proto_number(out, ANNOTATION_UNSIGNED, step->value);
    } else {
        size_t text = loom_proto_begin(out, ANNOTATION_TEXT);
        loom_escape(out, step->text, step->value);
        loom_proto_end(out, text);
    }
    loom_proto_end(out, start);
}

static void put_step(struct perfetto *trace, struct thread *thread,
                     const struct loom_moment *moment)
{
    uint64_t track = thread->track;
    struct loom_bytes *out = &trace->sink.out;
    enum loom_mark kind = moment->step->kind;
    struct loom_packet packet;
    if (kind == LOOM_MARK_END || kind == LOOM_MARK_RETURN) {
        packet = loom_event_begin(out, TYPE_END, track);
        if (moment->label->kind == LOOM_LABEL_MPI)
            loom_perfetto_put_notes(out, &thread->notes);
    } else if (kind == LOOM_MARK_RECORDING) {
        packet = loom_event_begin(out, TYPE_INSTANT, track);
        loom_proto_text(out, EVENT_NAME, moment->step->value ? "recording on" : "recording off");
    } else if (kind <= LOOM_MARK_RESUMED_CALL ||
               (kind >= LOOM_MARK_SIGNED && kind <= LOOM_MARK_TEXT)) {
        bool is_parameter = kind >= LOOM_MARK_SIGNED;
        uint64_t name = intern(trace, moment);
        packet = loom_event_begin(out, is_parameter ? TYPE_INSTANT : TYPE_BEGIN, track);
        loom_proto_number(out, EVENT_NAME_ID, name);
        if (moment->label->file)
            loom_proto_number(out, EVENT_SOURCE_ID, name);
        if (is_parameter)
            put_parameter(out, moment->step);
    } else {
        return;
    }
    loom_event_end(&trace->sink, packet, moment->now[0]);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct perfetto *trace = (struct perfetto *)visitor;
    if (moment->is_unselected) {
        loom_traffic_take(trace->traffic, moment, 0);
        return;
    }
    struct thread *thread =
        loom_exporter_slot(&trace->exporter, &trace->threads, moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    if (!thread->track)
        thread->track =
            loom_tracks_add_thread(&trace->tracks, trace->run->pid, trace->rank, moment->tid);
    if (moment->has_reading)
        put_reading(trace, thread, moment->now);
    uint64_t id = 0;
    if (moment->step->kind == LOOM_MARK_MESSAGE)
        id = loom_perfetto_put_message(&trace->sink, &thread->notes, thread->track, moment,
                                       trace->traffic);
    else
        put_step(trace, thread, moment);
    if (trace->traffic)
        loom_traffic_take(trace->traffic, moment, id);
}

static void forget_process(struct perfetto *trace)
{
    LOOM_EACH(struct thread, thread, trace->threads) {
        loom_list_free(&thread->counters);
        loom_thread_counts_free(&thread->totals);
    }
    loom_list_free(&trace->threads);
    loom_label_ids_end_process(&trace->label_ids);
}

static void end_process(struct loom_visitor *visitor)
{
    struct perfetto *trace = (struct perfetto *)visitor;
    forget_process(trace);
    if (trace->traffic) {
        loom_traffic_end_process(trace->traffic, visitor->has_ended);
        loom_perfetto_join_flows(&trace->sink, trace->traffic);
    }
}

/* Returns 0 unless the folder is a rank's. */
static uint64_t rank_track(struct perfetto *trace, const struct loom_facts *facts)
{
    int32_t rank = trace->exporter.folder_rank;
    if (rank >= 0 && !trace->tracks.rank_track)
        loom_tracks_add_process(&trace->tracks, facts->started.pid, rank,
                                loom_command_of(&facts->run));
    return trace->tracks.rank_track;
}

/* The rows count the target with all its children, so their tracks belong to no process but a rank.
 */
static void put_count(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count)
{
    struct perfetto *trace = (struct perfetto *)exporter;
    uint64_t *track = loom_exporter_slot(exporter, &trace->row_counters, column, sizeof *track);
    if (track)
        put_value(trace, LOOM_AT(struct loom_column, facts->run.columns, column), track,
                  rank_track(trace, facts), time_ns, count);
}

static void end_folder(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct perfetto *trace = (struct perfetto *)exporter;
    rank_track(trace, facts);
    loom_perfetto_put_samples(&trace->tracks, facts);
    loom_tracks_end_folder(&trace->tracks);
    loom_list_free(&trace->row_counters);
}

static void finish_trace(struct loom_exporter *exporter)
{
    loom_sink_flush(&((struct perfetto *)exporter)->sink);
}

static void close_trace(struct loom_exporter *exporter)
{
    struct perfetto *trace = (struct perfetto *)exporter;
    forget_process(trace);
    loom_traffic_free(trace->traffic);
    loom_label_ids_free(&trace->label_ids);
    loom_list_free(&trace->row_counters);
    loom_tracks_free(&trace->tracks);
    loom_bytes_free(&trace->sink.out);
}

struct loom_exporter *loom_exporter_open_perfetto(int fd, bool with_arrows,
                                                  struct loom_error *error)
{
    struct perfetto *trace = malloc(sizeof *trace);
    if (!trace) {
        loom_fail_memory(error);
        return NULL;
    }
    *trace = (struct perfetto){
        {{begin_process, visit, end_process, .wants_unselected = with_arrows},
         begin_folder,
         put_count,
         end_folder,
         finish_trace,
         close_trace},
        .sink = {&trace->exporter, fd},
        .tracks = {&trace->sink},
    };
    if (with_arrows && !(trace->traffic = loom_traffic_open(true, false, error))) {
        free(trace);
        return NULL;
    }
    return &trace->exporter;
}
