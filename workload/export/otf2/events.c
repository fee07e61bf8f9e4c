/* The OTF2 exporter: moments and rows become the events of locations. */
#include <stdlib.h>
#include <string.h>

#include "workload/export/otf2/location.h"
#include "workload/export/otf2/messages.h"
#include "workload/export/otf2/samples.h"

struct trace {
    struct loom_exporter exporter;
    struct loom_otf2_output output;

    const struct loom_header *header;
    const struct loom_run *run;
    struct loom_table *table;
    int32_t rank;
    size_t process; /* LOOM_ABSENT until its first moment, as readers refuse an empty group */
    struct loom_list threads;
    struct loom_list metrics; /* size_t: for each column, its metric's id plus one */

    struct loom_otf2_thread sampler;
};

/* Takes what a function that adds a definition returned. */
static inline uint32_t id_of(struct trace *trace, size_t place)
{
    if (place == LOOM_ABSENT)
        loom_exporter_require(&trace->exporter, false);
    return (uint32_t)place;
}

static void begin_thread(struct trace *trace, struct loom_otf2_thread *thread, uint32_t tid,
                         uint64_t time)
{
    struct loom_definitions *all = &trace->output.definitions;
    uint64_t pid = trace->run->pid;
    if (trace->process == LOOM_ABSENT)
        trace->process = loom_definitions_add_process(all, trace->header->host, pid, trace->rank,
                                                      trace->exporter.folder_rank);
    loom_location_begin(&trace->output, thread,
                        loom_definitions_add_location(all, trace->process, pid, tid), time);
    thread->sampled = loom_exporter_sampled(&trace->exporter, pid, trace->rank, tid);
}

static void put_metric(struct loom_otf2_thread *thread, const struct loom_column *column,
                       uint32_t metric, uint64_t time, int64_t count)
{
    OTF2_MetricValue value = {.signed_int = count};
    if (column->scale != 0)
        value.floating_point = (double)count * column->scale;
    loom_location_put(thread, &(struct loom_otf2_event){column->scale != 0 ? REAL : COUNT, metric,
                                                        time, value.unsigned_int});
}

/* Only what has a value is defined. */
static uint32_t metric_of(struct trace *trace, const struct loom_run *run, size_t column,
                          size_t sampler)
{
    size_t *known = loom_exporter_slot(&trace->exporter, &trace->metrics, column, sizeof *known);
    if (known && !*known)
        *known = 1 + loom_definitions_add_metric(&trace->output.definitions, run, column, sampler);
    return known ? id_of(trace, *known - 1) : 0;
}

static void put_reading(struct trace *trace, struct loom_otf2_thread *thread, const uint64_t *now)
{
    const struct loom_run *run = trace->run;
    if (!loom_exporter_require(&trace->exporter,
                               loom_thread_counts_take(&thread->totals, run, trace->table, now)))
        return;
    for (size_t i = 0; i < run->columns.count; i++) {
        int64_t count = loom_thread_counts_count(&thread->totals, i);
        if (count != LOOM_MISSING)
            put_metric(thread, LOOM_AT(struct loom_column, run->columns, i),
                       metric_of(trace, run, i, LOOM_ABSENT), now[0], count);
    }
}

static void put_note(struct trace *trace, struct loom_otf2_thread *thread,
                     const struct loom_moment *moment)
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
        event.value = loom_archive_bytes(&trace->output.archive, step->text, step->value);
        parameter.kind = OTF2_PARAMETER_TYPE_STRING;
    } else if (step->kind != LOOM_MARK_RECORDING) {
        return;
    }
    if (event.type != SWITCH)
        event.subject =
            id_of(trace, loom_label_ids_add(&trace->output.definitions.parameters, &parameter));
    loom_location_put(thread, &event);
}

static void put_message(struct trace *trace, struct loom_otf2_thread *thread,
                        const struct loom_moment *moment)
{
    struct loom_message message;
    const struct loom_cut_operations *cut = trace->exporter.cut_operations;
    if (trace->rank >= 0 && !(cut && loom_cut_operations_have(cut, moment)) &&
        loom_otf2_translate(&trace->output.definitions.communicators, moment, &message))
        loom_location_put_message(thread, moment->now[0], &message);
}

/* Not inlined, so that visit() has few registers to save. */
__attribute__((noinline)) static void put_moment(struct trace *trace,
                                                 const struct loom_moment *moment)
{
    struct loom_otf2_thread *thread =
        loom_exporter_slot(&trace->exporter, &trace->threads, moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    if (!thread->output)
        begin_thread(trace, thread, moment->tid, moment->now[0]);
    loom_otf2_put_samples(thread, moment->now[0]);
    enum loom_mark kind = moment->step->kind;
    if (moment->communicators->list.count)
        loom_otf2_communicators_learn(&trace->output.definitions.communicators, &trace->exporter,
                                      moment->communicators);
    if (kind == LOOM_MARK_MESSAGE) {
        put_message(trace, thread, moment);
        return;
    }
    loom_location_end_collective(thread, moment->now[0]);
    if (kind > LOOM_MARK_RESUMED_CALL) {
        put_note(trace, thread, moment);
        return;
    }
    /* OTF2 ties a metric to the enter or leave that follows it at the same time. */
    if (moment->has_reading)
        put_reading(trace, thread, moment->now);
    uint32_t region = id_of(trace, loom_label_ids_find(&trace->output.definitions.regions, moment));
    bool leaves = kind == LOOM_MARK_END || kind == LOOM_MARK_RETURN;
    if (!trace->exporter.profile)
        loom_location_put(
            thread, &(struct loom_otf2_event){leaves ? LEAVE : ENTER, region, moment->now[0]});
    else if (leaves)
        loom_otf2_leave_context(thread, moment->now[0]);
    else
        loom_otf2_enter_context(thread, region, moment->now[0]);
}

/* Nearly every moment is a known function's call or return, with no reading, on an open location.
 */
static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct trace *trace = (struct trace *)visitor;
    enum loom_mark kind = moment->step->kind;
    size_t region = loom_label_ids_known(&trace->output.definitions.regions, moment);
    struct loom_otf2_thread *thread =
        moment->thread_index < trace->threads.count
            ? LOOM_AT(struct loom_otf2_thread, trace->threads, moment->thread_index)
            : NULL;
    if (!thread || !thread->writer || region == LOOM_ABSENT || !loom_is_of_call(kind) ||
        moment->has_reading || thread->is_in_collective || trace->exporter.profile ||
        trace->exporter.error.code) {
        put_moment(trace, moment);
        return;
    }
    uint64_t time = thread->last_ns = moment->now[0];
    OTF2_ErrorCode code = kind == LOOM_MARK_RETURN
                              ? OTF2_EvtWriter_Leave(thread->writer, NULL, time, (uint32_t)region)
                              : OTF2_EvtWriter_Enter(thread->writer, NULL, time, (uint32_t)region);
    if (code != OTF2_SUCCESS)
        loom_archive_check(&trace->output.archive, code);
}

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    struct trace *trace = (struct trace *)visitor;
    trace->header = header;
    trace->run = run;
    trace->table = table;
    trace->rank = loom_exporter_rank_of(&trace->exporter, header);
    trace->process = LOOM_ABSENT;
}

static void end_process(struct loom_visitor *visitor)
{
    struct trace *trace = (struct trace *)visitor;
    LOOM_EACH(struct loom_otf2_thread, thread, trace->threads) {
        loom_otf2_put_samples(thread, UINT64_MAX);
        loom_location_end(thread);
    }
    loom_list_free(&trace->threads);
    loom_list_free(&trace->metrics);
    loom_spool_clear(&trace->output.spool);
    loom_label_ids_end_process(&trace->output.definitions.regions);
    loom_list_free(&trace->output.definitions.communicators.of_process);
}

static void begin_folder(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct trace *trace = (struct trace *)exporter;
    struct loom_definitions *all = &trace->output.definitions;
    if (exporter->folders == 1) {
        loom_archive_open(&trace->output.archive, exporter, trace->output.spool.folder);
        loom_exporter_require(exporter, loom_definitions_add_ranks(all, exporter->rank_count));
    }
    if (exporter->folder_rank >= 0 && !exporter->error.code)
        id_of(trace, loom_definitions_add_process(all, facts->header.host, 0, exporter->folder_rank,
                                                  exporter->folder_rank));
}

static void take_stacks(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct loom_otf2_output *output = &((struct trace *)exporter)->output;
    if (!output->attributes)
        output->attributes = OTF2_AttributeList_New();
    loom_exporter_require(exporter, output->attributes);
    loom_contexts_take_stacks(&output->definitions.contexts, &output->definitions.regions,
                              &facts->run.stacks);
}

/* The process of the measurement's target, or LOOM_ABSENT. */
static size_t find_target(struct trace *trace, const struct loom_facts *facts)
{
    struct loom_definitions *all = &trace->output.definitions;
    if (trace->exporter.folder_rank >= 0)
        return (size_t)trace->exporter.folder_rank;
    for (size_t i = 0; i < all->processes.count; i++) {
        const struct loom_otf2_process *process =
            LOOM_AT(struct loom_otf2_process, all->processes, i);
        if (process->pid == facts->started.pid && process->host != LOOM_ABSENT)
            return i;
    }
    return loom_definitions_add_process(all, facts->header.host, facts->started.pid, LOOM_NO_RANK,
                                        LOOM_NO_RANK);
}

static void put_count(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count)
{
    struct trace *trace = (struct trace *)exporter;
    struct loom_otf2_thread *sampler = &trace->sampler;
    if (!sampler->output)
        loom_location_begin(&trace->output, sampler,
                            loom_definitions_add_location(&trace->output.definitions,
                                                          find_target(trace, facts), 0, 0),
                            time_ns);
    put_metric(sampler, LOOM_AT(struct loom_column, facts->run.columns, column),
               metric_of(trace, &facts->run, column, sampler->location), time_ns, count);
}

static void end_folder(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct trace *trace = (struct trace *)exporter;
    loom_location_end(&trace->sampler);
    loom_list_free(&trace->metrics);
    loom_otf2_put_other_threads(&trace->output, facts->header.host);
    loom_map_free(&trace->output.definitions.by_pid);
    /* Readers refuse a trace that has no location. */
    if (!trace->output.definitions.locations.count) {
        struct loom_otf2_thread idle = {0};
        uint64_t pid = facts->started.pid;
        size_t location = loom_definitions_add_location(
            &trace->output.definitions, find_target(trace, facts), pid, (uint32_t)pid);
        loom_location_begin(&trace->output, &idle, location, facts->started.monotonic_ns);
        loom_location_end(&idle);
    }
}

static void finish_trace(struct loom_exporter *exporter)
{
    struct trace *trace = (struct trace *)exporter;
    struct loom_archive *archive = &trace->output.archive;
    /* Messages name a rank by its location, so one that is absent or idle needs its files too. */
    for (uint32_t rank = 0; rank < exporter->rank_count; rank++) {
        bool is_written =
            LOOM_AT(struct loom_otf2_location, trace->output.definitions.locations, rank)->tid;
        OTF2_EvtWriter *writer = is_written ? NULL : loom_archive_begin_location(archive, rank);
        if (writer)
            loom_archive_end_location(archive, writer);
    }
    if (!exporter->error.code)
        loom_definitions_write(&trace->output.definitions, archive);
    loom_archive_close(archive);
}

static void close_trace(struct loom_exporter *exporter)
{
    struct trace *trace = (struct trace *)exporter;
    end_process(&exporter->visitor);
    loom_location_end(&trace->sampler);
    loom_archive_close(&trace->output.archive);
    loom_definitions_free(&trace->output.definitions);
    if (trace->output.attributes)
        OTF2_AttributeList_Delete(trace->output.attributes);
    free(trace->output.spool.folder);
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
        {{begin_process, visit, end_process},
         begin_folder,
         put_count,
         end_folder,
         finish_trace,
         close_trace,
         take_stacks},
        .output.definitions.contexts.tree = {&trace->exporter},
        .output.spool = {strdup(folder)},
    };
    loom_exporter_require(&trace->exporter, trace->output.spool.folder);
    if (loom_exporter_check(&trace->exporter, error) == 0)
        return &trace->exporter;
    loom_exporter_free(&trace->exporter);
    return NULL;
}
