/* Perfetto's TrackEvent packets. They are all one sequence, so each name is written once. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/export/escape.h"
#include "workload/export/format.h"
#include "workload/export/lexicon.h"
#include "workload/export/odometer.h"
#include "workload/export/protobuf.h"

#define FLUSH_BYTES (256 << 10)

/* The fields of the messages in perfetto_trace.proto, and the values of its enums. */
enum { TRACE_PACKET = 1 };
enum { PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11 };
enum { PACKET_INTERNED = 12, PACKET_FLAGS = 13, PACKET_DEFAULTS = 59, PACKET_TRACK = 60 };
enum { DEFAULTS_CLOCK = 58, CLOCKS_CLOCK = 1, CLOCKS_PRIMARY = 2, CLOCK_ID = 1, CLOCK_TIME = 2 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME_ID = 10, EVENT_TRACK = 11 };
enum { EVENT_NAME = 23, EVENT_COUNT = 30, EVENT_SOURCE_ID = 34, EVENT_REAL = 44 };
enum { ANNOTATION_UNSIGNED = 3, ANNOTATION_SIGNED = 4, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_NAME = 2, INTERNED_SOURCE = 4, ENTRY_ID = 1, ENTRY_TEXT = 2, SOURCE_LINE = 4 };
enum { TRACK_ID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { TRACK_COUNTER = 8, COUNTER_UNIT = 6 };
enum { PROCESS_PID = 1, PROCESS_WORD = 2, PROCESS_NAME = 6, THREAD_PID = 1, THREAD_TID = 2 };
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum { STATE_IS_CLEARED = 1, STATE_IS_NEEDED = 2, REALTIME = 1, MONOTONIC = 3 };

struct thread {
    uint64_t track;
    struct loom_list counters; /* uint64_t: each column's track, or 0 */
    struct loom_odometer odometer;
};

struct perfetto {
    struct loom_exporter exporter;
    int fd;
    struct loom_bytes out;
    struct loom_lexicon lexicon;
    uint64_t tracks;
    struct loom_list row_counters;

    const struct loom_run *run;
    struct loom_table *table;
    uint64_t process_track;
    struct loom_list threads;
};

/* Where a packet starts, and the message in it. */
struct packet {
    size_t start;
    size_t body;
};

static void flush(struct perfetto *trace)
{
    struct loom_bytes *out = &trace->out;
    loom_exporter_require(&trace->exporter, !out->failed);
    for (size_t done = 0; done < out->size && !trace->exporter.error.code;) {
        ssize_t size = write(trace->fd, out->data + done, out->size - done);
        if (size > 0)
            done += (size_t)size;
        else if (size == 0 || errno != EINTR)
            loom_exporter_fail(&trace->exporter, size ? errno : ENOSPC, NULL);
    }
    out->size = 0;
}

static struct packet begin_packet(struct loom_bytes *out, unsigned field, unsigned flags)
{
    size_t start = loom_proto_begin(out, TRACE_PACKET);
    loom_proto_number(out, PACKET_SEQUENCE, 1);
    if (flags)
        loom_proto_number(out, PACKET_FLAGS, flags);
    return (struct packet){start, loom_proto_begin(out, field)};
}

static void end_packet(struct loom_bytes *out, struct packet packet)
{
    loom_proto_end(out, packet.body);
    loom_proto_end(out, packet.start);
}

static struct packet begin_event(struct loom_bytes *out, unsigned type, uint64_t track)
{
    struct packet packet = begin_packet(out, PACKET_EVENT, STATE_IS_NEEDED);
    loom_proto_number(out, EVENT_TYPE, type);
    loom_proto_number(out, EVENT_TRACK, track);
    return packet;
}

static void end_event(struct perfetto *trace, struct packet packet, uint64_t time)
{
    loom_proto_end(&trace->out, packet.body);
    loom_proto_number(&trace->out, PACKET_TIME, time);
    loom_proto_end(&trace->out, packet.start);
    if (trace->out.size >= FLUSH_BYTES || trace->out.failed)
        flush(trace);
}

/* Its id is then `trace->tracks`. */
static struct packet begin_track(struct perfetto *trace, uint64_t parent)
{
    struct packet packet = begin_packet(&trace->out, PACKET_TRACK, 0);
    loom_proto_number(&trace->out, TRACK_ID, ++trace->tracks);
    if (parent)
        loom_proto_number(&trace->out, TRACK_PARENT, parent);
    return packet;
}

static void put_clock(struct loom_bytes *out, unsigned id, uint64_t time)
{
    size_t start = loom_proto_begin(out, CLOCKS_CLOCK);
    loom_proto_number(out, CLOCK_ID, id);
    loom_proto_number(out, CLOCK_TIME, time);
    loom_proto_end(out, start);
}

static void start_trace(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct loom_bytes *out = &((struct perfetto *)exporter)->out;
    struct packet packet = begin_packet(out, PACKET_CLOCKS, 0);
    put_clock(out, MONOTONIC, facts->header.monotonic_ns);
    put_clock(out, REALTIME, facts->header.realtime_ns);
    loom_proto_number(out, CLOCKS_PRIMARY, MONOTONIC);
    end_packet(out, packet);
    packet = begin_packet(out, PACKET_DEFAULTS, STATE_IS_CLEARED);
    loom_proto_number(out, DEFAULTS_CLOCK, MONOTONIC);
    end_packet(out, packet);
}

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    (void)header;
    struct perfetto *trace = (struct perfetto *)visitor;
    struct loom_bytes *out = &trace->out;
    const struct loom_list *command = loom_command_of(run);
    trace->run = run;
    trace->table = table;
    struct packet packet = begin_track(trace, 0);
    trace->process_track = trace->tracks;
    size_t start = loom_proto_begin(out, TRACK_PROCESS);
    loom_proto_number(out, PROCESS_PID, run->pid);
    if (command->count)
        loom_proto_text(out, PROCESS_NAME, basename(*LOOM_AT(char *, *command, 0)));
    LOOM_EACH(char *, word, *command)
        loom_proto_text(out, PROCESS_WORD, *word);
    loom_proto_end(out, start);
    end_packet(out, packet);
}

static uint64_t add_thread(struct perfetto *trace, uint32_t tid)
{
    struct packet packet = begin_track(trace, trace->process_track);
    size_t start = loom_proto_begin(&trace->out, TRACK_THREAD);
    loom_proto_number(&trace->out, THREAD_PID, trace->run->pid);
    loom_proto_number(&trace->out, THREAD_TID, tid);
    loom_proto_end(&trace->out, start);
    end_packet(&trace->out, packet);
    return trace->tracks;
}

static uint64_t add_counter(struct perfetto *trace, const struct loom_column *column,
                            uint64_t parent)
{
    struct packet packet = begin_track(trace, parent);
    loom_proto_text(&trace->out, TRACK_NAME, column->name);
    size_t start = loom_proto_begin(&trace->out, TRACK_COUNTER);
    loom_proto_text(&trace->out, COUNTER_UNIT, column->unit);
    loom_proto_end(&trace->out, start);
    end_packet(&trace->out, packet);
    return trace->tracks;
}

static void put_value(struct perfetto *trace, const struct loom_column *column, uint64_t *track,
                      uint64_t parent, uint64_t time, int64_t count)
{
    if (!*track)
        *track = add_counter(trace, column, parent);
    struct packet packet = begin_event(&trace->out, TYPE_COUNTER, *track);
    if (column->scale != 0)
        loom_proto_real(&trace->out, EVENT_REAL, (double)count * column->scale);
    else
        loom_proto_number(&trace->out, EVENT_COUNT, (uint64_t)count);
    end_event(trace, packet, time);
}

static void put_reading(struct perfetto *trace, struct thread *thread, const uint64_t *now)
{
    const struct loom_list *columns = &trace->run->columns;
    loom_exporter_require(&trace->exporter,
                          loom_odometer_take(&thread->odometer, trace->run, trace->table, now));
    for (size_t i = 0; i < columns->count; i++) {
        uint64_t *track = loom_exporter_slot(&trace->exporter, &thread->counters, i, sizeof *track);
        int64_t count = track ? loom_odometer_count(&thread->odometer, i) : LOOM_MISSING;
        if (count != LOOM_MISSING)
            put_value(trace, LOOM_AT(struct loom_column, *columns, i), track, thread->track, now[0],
                      count);
    }
}

/* Returns the id of the moment's name, which is also that of its source. */
static uint64_t intern(struct perfetto *trace, const struct loom_moment *moment)
{
    struct loom_bytes *out = &trace->out;
    size_t known = trace->lexicon.labels.count;
    size_t place = loom_lexicon_find(&trace->lexicon, moment);
    if (place < known || !loom_exporter_require(&trace->exporter, place != LOOM_ABSENT))
        return place + 1;
    struct packet packet = begin_packet(out, PACKET_INTERNED, STATE_IS_NEEDED);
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
    end_packet(out, packet);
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

static void put_step(struct perfetto *trace, uint64_t track, const struct loom_moment *moment)
{
    struct loom_bytes *out = &trace->out;
    enum loom_mark kind = moment->step->kind;
    struct packet packet;
    if (kind == LOOM_MARK_END || kind == LOOM_MARK_RETURN) {
        packet = begin_event(out, TYPE_END, track);
    } else if (kind == LOOM_MARK_RECORDING) {
        packet = begin_event(out, TYPE_INSTANT, track);
        loom_proto_text(out, EVENT_NAME, moment->step->value ? "recording on" : "recording off");
    } else if (kind <= LOOM_MARK_RESUMED_CALL ||
               (kind >= LOOM_MARK_SIGNED && kind <= LOOM_MARK_TEXT)) {
        bool is_parameter = kind >= LOOM_MARK_SIGNED;
        uint64_t name = intern(trace, moment);
        packet = begin_event(out, is_parameter ? TYPE_INSTANT : TYPE_BEGIN, track);
        loom_proto_number(out, EVENT_NAME_ID, name);
        if (moment->label->file)
            loom_proto_number(out, EVENT_SOURCE_ID, name);
        if (is_parameter)
            put_parameter(out, moment->step);
    } else {
        return;
    }
    end_event(trace, packet, moment->now[0]);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct perfetto *trace = (struct perfetto *)visitor;
    struct thread *thread =
        loom_exporter_slot(&trace->exporter, &trace->threads, moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    if (!thread->track)
        thread->track = add_thread(trace, moment->tid);
    if (moment->has_reading)
        put_reading(trace, thread, moment->now);
    put_step(trace, thread->track, moment);
}

static void end_process(struct loom_visitor *visitor)
{
    struct perfetto *trace = (struct perfetto *)visitor;
    LOOM_EACH(struct thread, thread, trace->threads) {
        loom_list_free(&thread->counters);
        loom_odometer_free(&thread->odometer);
    }
    loom_list_free(&trace->threads);
    loom_lexicon_end_process(&trace->lexicon);
}

/* The rows count the target with all its children, so their tracks belong to no process. */
static void put_count(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count)
{
    struct perfetto *trace = (struct perfetto *)exporter;
    uint64_t *track = loom_exporter_slot(exporter, &trace->row_counters, column, sizeof *track);
    if (track)
        put_value(trace, LOOM_AT(struct loom_column, facts->run.columns, column), track, 0, time_ns,
                  count);
}

static void finish_trace(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    (void)facts;
    flush((struct perfetto *)exporter);
}

static void close_trace(struct loom_exporter *exporter)
{
    struct perfetto *trace = (struct perfetto *)exporter;
    end_process(&exporter->visitor);
    loom_lexicon_free(&trace->lexicon);
    loom_list_free(&trace->row_counters);
    loom_bytes_free(&trace->out);
}

struct loom_exporter *loom_exporter_open_perfetto(int fd, struct loom_error *error)
{
    struct perfetto *trace = malloc(sizeof *trace);
    if (!trace) {
        loom_fail_memory(error);
        return NULL;
    }
    *trace = (struct perfetto){
        {{begin_process, visit, end_process}, start_trace, put_count, finish_trace, close_trace},
        .fd = fd,
    };
    return &trace->exporter;
}
