/* The OTF2 exporter: moments and rows become the events of locations. */
#include <stdlib.h>
#include <string.h>

#include "workload/export/odometer.h"
#include "workload/export/otf2/definitions.h"
#include "workload/export/otf2/spool.h"

/* A location can't be closed and opened again, and an open one is costly. So the threads of a
 * process beyond this many go through the spool. */
#define MOST_OPEN_LOCATIONS 4

enum type { ENTER, LEAVE, SIGNED, UNSIGNED, TEXT, SWITCH, COUNT, REAL };

struct thread {
    struct trace *trace; /* NULL until its first moment */
    size_t location;
    OTF2_EvtWriter *writer; /* NULL while it is spooled */
    struct loom_list runs;
    struct loom_odometer odometer;
    uint64_t last_ns;
};

struct trace {
    struct loom_exporter exporter;
    struct loom_archive archive;
    struct loom_definitions definitions;
    struct loom_spool spool;

    const struct loom_run *run;
    struct loom_table *table;
    size_t process;
    struct loom_list threads;
    size_t open_locations;
    struct loom_list metrics; /* size_t: for each column, its metric's id plus one */

    struct thread sampler;
    size_t first_sampled; /* of the metrics */
};

static inline OTF2_ErrorCode write_event(OTF2_EvtWriter *writer,
                                         const struct loom_otf2_event *event)
{
    uint64_t time = event->time_ns;
    switch (event->type) {
    case ENTER:
        return OTF2_EvtWriter_Enter(writer, NULL, time, event->subject);
    case LEAVE:
        return OTF2_EvtWriter_Leave(writer, NULL, time, event->subject);
    case SIGNED:
        return OTF2_EvtWriter_ParameterInt(writer, NULL, time, event->subject,
                                           (int64_t)event->value);
    case UNSIGNED:
        return OTF2_EvtWriter_ParameterUnsignedInt(writer, NULL, time, event->subject,
                                                   event->value);
    case TEXT:
        return OTF2_EvtWriter_ParameterString(writer, NULL, time, event->subject,
                                              (OTF2_StringRef)event->value);
    case SWITCH:
        return OTF2_EvtWriter_MeasurementOnOff(
            writer, NULL, time, event->value ? OTF2_MEASUREMENT_ON : OTF2_MEASUREMENT_OFF);
    default:
        return OTF2_EvtWriter_Metric(
            writer, NULL, time, event->subject, 1,
            &(OTF2_Type){event->type == REAL ? OTF2_TYPE_DOUBLE : OTF2_TYPE_INT64},
            &(OTF2_MetricValue){.unsigned_int = event->value});
    }
}

static void put(void *context, const struct loom_otf2_event *event)
{
    struct thread *thread = context;
    struct trace *trace = thread->trace;
    if (trace->exporter.error.code)
        return;
    thread->last_ns = event->time_ns;
    if (thread->writer) {
        OTF2_ErrorCode code = write_event(thread->writer, event);
        if (code != OTF2_SUCCESS)
            loom_archive_check(&trace->archive, code);
        return;
    }
    int status = loom_spool_add(&trace->spool, &thread->runs, event);
    if (status < 0)
        loom_exporter_fail(&trace->exporter, -status, NULL);
}

/* Takes what a function that adds a definition returned. */
static inline uint32_t id_of(struct trace *trace, size_t place)
{
    if (place == LOOM_ABSENT)
        loom_exporter_require(&trace->exporter, false);
    return (uint32_t)place;
}

static void note_time(struct loom_definitions *all, uint64_t time)
{
    if (time < all->first_ns || !all->last_ns)
        all->first_ns = time;
    if (time > all->last_ns)
        all->last_ns = time;
}

static void begin_thread(struct trace *trace, struct thread *thread, uint32_t tid, uint64_t time)
{
    thread->trace = trace;
    thread->last_ns = time;
    thread->location =
        id_of(trace, loom_definitions_add_location(&trace->definitions, trace->process, tid));
    note_time(&trace->definitions, time);
    if (trace->open_locations++ < MOST_OPEN_LOCATIONS)
        thread->writer = loom_archive_begin_location(&trace->archive, thread->location);
}

static void end_thread(struct trace *trace, struct thread *thread)
{
    if (thread->trace && !thread->writer) {
        thread->writer = loom_archive_begin_location(&trace->archive, thread->location);
        int status =
            thread->writer ? loom_spool_replay(&trace->spool, &thread->runs, put, thread) : 0;
        if (status < 0)
            loom_exporter_fail(&trace->exporter, -status, NULL);
    }
    if (thread->writer && !trace->exporter.error.code) {
        LOOM_AT(struct loom_otf2_location, trace->definitions.locations, thread->location)->events =
            loom_archive_end_location(&trace->archive, thread->writer);
        note_time(&trace->definitions, thread->last_ns);
    }
    loom_list_free(&thread->runs);
    loom_odometer_free(&thread->odometer);
    *thread = (struct thread){0};
}

static void put_metric(struct thread *thread, const struct loom_column *column, uint32_t metric,
                       uint64_t time, int64_t count)
{
    OTF2_MetricValue value = {.signed_int = count};
    if (column->scale != 0)
        value.floating_point = (double)count * column->scale;
    put(thread, &(struct loom_otf2_event){column->scale != 0 ? REAL : COUNT, metric, time,
                                          value.unsigned_int});
}

/* Only what has a value is defined. */
static uint32_t metric_of(struct trace *trace, const struct loom_run *run, size_t column,
                          bool is_sampled)
{
    size_t *known = loom_exporter_slot(&trace->exporter, &trace->metrics, column, sizeof *known);
    if (known && !*known)
        *known = 1 + loom_definitions_add_metric(&trace->definitions, run, column, is_sampled);
    return known ? id_of(trace, *known - 1) : 0;
}

static void put_reading(struct trace *trace, struct thread *thread, const uint64_t *now)
{
    const struct loom_run *run = trace->run;
    if (!loom_exporter_require(&trace->exporter,
                               loom_odometer_take(&thread->odometer, run, trace->table, now)))
        return;
    for (size_t i = 0; i < run->columns.count; i++) {
        int64_t count = loom_odometer_count(&thread->odometer, i);
        if (count != LOOM_MISSING)
            put_metric(thread, LOOM_AT(struct loom_column, run->columns, i),
                       metric_of(trace, run, i, false), now[0], count);
    }
}

static void put_note(struct trace *trace, struct thread *thread, const struct loom_moment *moment)
{
    const struct loom_step *step = moment->step;
    struct loom_otf2_event event = {SWITCH, 0, moment->now[0], step->value};
    struct loom_label parameter = {0, moment->label->text};
    if (step->kind == LOOM_MARK_SIGNED) {
        event.type = SIGNED;
        event.value = loom_unzigzag(step->value);
        parameter.kind = OTF2_PARAMETER_TYPE_INT64;
    } else if (step->kind == LOOM_MARK_UNSIGNED) {
        event.type = UNSIGNED;
        parameter.kind = OTF2_PARAMETER_TYPE_UINT64;
    } else if (step->kind == LOOM_MARK_TEXT) {
        event.type = TEXT;
        event.value = loom_archive_bytes(&trace->archive, step->text, step->value);
        parameter.kind = OTF2_PARAMETER_TYPE_STRING;
    } else if (step->kind < LOOM_MARK_RECORDING) {
        return;
    }
    if (event.type != SWITCH)
        event.subject = id_of(trace, loom_lexicon_add(&trace->definitions.parameters, &parameter));
    put(thread, &event);
}

/* Not inlined, so that visit() has few registers to save. */
__attribute__((noinline)) static void put_moment(struct trace *trace,
                                                 const struct loom_moment *moment)
{
    struct thread *thread =
        loom_exporter_slot(&trace->exporter, &trace->threads, moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    if (!thread->trace)
        begin_thread(trace, thread, moment->tid, moment->now[0]);
    enum loom_mark kind = moment->step->kind;
    if (kind > LOOM_MARK_RESUMED_CALL) {
        put_note(trace, thread, moment);
        return;
    }
    /* OTF2 ties a metric to the enter or leave that follows it at the same time. */
    if (moment->has_reading)
        put_reading(trace, thread, moment->now);
    uint32_t region = id_of(trace, loom_lexicon_find(&trace->definitions.regions, moment));
    bool leaves = kind == LOOM_MARK_END || kind == LOOM_MARK_RETURN;
    put(thread, &(struct loom_otf2_event){leaves ? LEAVE : ENTER, region, moment->now[0]});
}

/* Nearly every moment is a known function's call or return, with no reading, on an open location.
 */
static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct trace *trace = (struct trace *)visitor;
    enum loom_mark kind = moment->step->kind;
    size_t region = loom_lexicon_known(&trace->definitions.regions, moment);
    struct thread *thread = moment->thread_index < trace->threads.count
                                ? LOOM_AT(struct thread, trace->threads, moment->thread_index)
                                : NULL;
    if (!thread || !thread->writer || region == LOOM_ABSENT || !loom_is_of_call(kind) ||
        moment->has_reading || trace->exporter.error.code) {
        put_moment(trace, moment);
        return;
    }
    uint64_t time = thread->last_ns = moment->now[0];
    OTF2_ErrorCode code = kind == LOOM_MARK_RETURN
                              ? OTF2_EvtWriter_Leave(thread->writer, NULL, time, (uint32_t)region)
                              : OTF2_EvtWriter_Enter(thread->writer, NULL, time, (uint32_t)region);
    if (code != OTF2_SUCCESS)
        loom_archive_check(&trace->archive, code);
}

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    struct trace *trace = (struct trace *)visitor;
    trace->run = run;
    trace->table = table;
    trace->process =
        id_of(trace, loom_definitions_add_process(&trace->definitions, header->host, run->pid));
}

static void end_process(struct loom_visitor *visitor)
{
    struct trace *trace = (struct trace *)visitor;
    /* A process with no moment gets no group, which would be empty. */
    if (!trace->threads.count && !trace->exporter.error.code)
        trace->definitions.processes.count--;
    LOOM_EACH(struct thread, thread, trace->threads)
        end_thread(trace, thread);
    loom_list_free(&trace->threads);
    loom_list_free(&trace->metrics);
    loom_spool_clear(&trace->spool);
    loom_lexicon_end_process(&trace->definitions.regions);
    trace->open_locations = 0;
}

/* Makes the measurement's target the current process. */
static void select_target(struct trace *trace, const struct loom_facts *facts)
{
    struct loom_definitions *all = &trace->definitions;
    for (trace->process = 0; trace->process < all->processes.count; trace->process++)
        if (LOOM_AT(struct loom_otf2_process, all->processes, trace->process)->pid ==
            facts->started.pid)
            return;
    id_of(trace, loom_definitions_add_process(all, facts->header.host, facts->started.pid));
}

static void begin_sampler(struct trace *trace, const struct loom_facts *facts, uint64_t time)
{
    select_target(trace, facts);
    begin_thread(trace, &trace->sampler, 0, time);
    /* The ids of the instances follow those of all classes. */
    trace->first_sampled = trace->definitions.metrics.labels.count;
    for (size_t i = 0; i < facts->run.columns.count; i++)
        if (LOOM_AT(struct loom_column, facts->run.columns, i)->operands.count)
            metric_of(trace, &facts->run, i, true);
}

static void put_count(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count)
{
    struct trace *trace = (struct trace *)exporter;
    if (!trace->sampler.trace)
        begin_sampler(trace, facts, time_ns);
    uint32_t metric = metric_of(trace, &facts->run, column, true);
    put_metric(&trace->sampler, LOOM_AT(struct loom_column, facts->run.columns, column),
               loom_sampled_metric(&trace->definitions, metric, trace->first_sampled), time_ns,
               count);
}

static void finish_trace(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct trace *trace = (struct trace *)exporter;
    end_thread(trace, &trace->sampler);
    /* Readers refuse a trace that has no location. */
    if (!trace->definitions.locations.count) {
        struct thread idle = {0};
        select_target(trace, facts);
        begin_thread(trace, &idle, (uint32_t)facts->started.pid, facts->started.monotonic_ns);
        end_thread(trace, &idle);
    }
    if (!exporter->error.code)
        loom_definitions_write(&trace->definitions, &trace->archive, &facts->header);
    loom_archive_close(&trace->archive);
}

static void close_trace(struct loom_exporter *exporter)
{
    struct trace *trace = (struct trace *)exporter;
    end_process(&exporter->visitor);
    end_thread(trace, &trace->sampler);
    loom_archive_close(&trace->archive);
    loom_definitions_free(&trace->definitions);
    free(trace->spool.folder);
}

__attribute__((visibility("default"))) loom_otf2_opener loom_otf2_open;

struct loom_exporter *loom_otf2_open(const char *folder, struct loom_error *error)
{
    struct trace *trace = malloc(sizeof *trace);
    if (!trace) {
        loom_fail_memory(error);
        return NULL;
    }
    *trace = (struct trace){
        {{begin_process, visit, end_process}, NULL, put_count, finish_trace, close_trace},
        .spool = {strdup(folder)},
    };
    if (loom_exporter_require(&trace->exporter, trace->spool.folder))
        loom_archive_open(&trace->archive, &trace->exporter, folder);
    if (loom_exporter_check(&trace->exporter, error) == 0)
        return &trace->exporter;
    loom_exporter_free(&trace->exporter);
    return NULL;
}
