#include "workload/export/otf2/location.h"

#include <string.h>

#include "workload/export/otf2/messages.h"

/* A location can't be closed and opened again, and an open one is costly. So the threads of a
 * process beyond this many go through the spool. */
#define MOST_OPEN_LOCATIONS 4

/* In the spool, a message is this many events, each with a piece of it as the value. */
#define PIECES (sizeof(struct loom_message) / sizeof(uint64_t))

static OTF2_ErrorCode write_sample(const struct loom_otf2_thread *thread,
                                   const struct loom_otf2_event *event)
{
    /* Writing the event empties the list. */
    OTF2_AttributeList *attributes = thread->output->attributes;
    OTF2_ErrorCode code =
        OTF2_AttributeList_AddUint64(attributes, LOOM_WEIGHT_ATTRIBUTE, event->value);
    if (code != OTF2_SUCCESS)
        return code;
    return OTF2_EvtWriter_CallingContextSample(thread->writer, attributes, event->time_ns,
                                               event->subject, event->type - SAMPLE,
                                               thread->output->definitions.contexts.generator);
}

static inline OTF2_ErrorCode write_event(OTF2_EvtWriter *writer,
                                         const struct loom_otf2_event *event)
{
    uint64_t time = event->time_ns;
    switch (event->type) {
    case ENTER:
        return OTF2_EvtWriter_Enter(writer, NULL, time, event->subject);
    case LEAVE:
        return OTF2_EvtWriter_Leave(writer, NULL, time, event->subject);
    case ENTER_CONTEXT:
        return OTF2_EvtWriter_CallingContextEnter(writer, NULL, time, event->subject,
                                                  (uint32_t)event->value);
    case LEAVE_CONTEXT:
        return OTF2_EvtWriter_CallingContextLeave(writer, NULL, time, event->subject);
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

void loom_location_put(struct loom_otf2_thread *thread, const struct loom_otf2_event *event)
{
    struct loom_archive *archive = &thread->output->archive;
    if (archive->exporter->error.code)
        return;
    thread->last_ns = event->time_ns;
    if (thread->writer) {
        OTF2_ErrorCode code = event->type >= SAMPLE ? write_sample(thread, event)
                                                    : write_event(thread->writer, event);
        if (code != OTF2_SUCCESS)
            loom_archive_check(archive, code);
        return;
    }
    int status = loom_spool_add(&thread->output->spool, &thread->runs, event);
    if (status < 0)
        loom_exporter_fail(archive->exporter, -status, NULL);
}

static void put_message(struct loom_otf2_thread *thread, uint64_t time,
                        const struct loom_message *message)
{
    struct loom_archive *archive = &thread->output->archive;
    thread->last_ns = time;
    if (thread->writer && !archive->exporter->error.code) {
        loom_archive_check(archive, loom_otf2_write_message(thread->writer, time, message));
        return;
    }
    uint64_t pieces[PIECES];
    memcpy(pieces, message, sizeof pieces);
    for (uint32_t i = 0; i < PIECES; i++)
        loom_location_put(thread, &(struct loom_otf2_event){PIECE_OF_MESSAGE, i, time, pieces[i]});
}

void loom_location_put_message(struct loom_otf2_thread *thread, uint64_t time,
                               const struct loom_message *message)
{
    loom_location_end_collective(thread, time);
    put_message(thread, time, message);
    thread->is_in_collective = message->kind == LOOM_MPI_COLLECTIVE && !message->request;
    thread->message = *message;
}

void loom_location_end_collective(struct loom_otf2_thread *thread, uint64_t time)
{
    if (!thread->is_in_collective)
        return;
    thread->is_in_collective = false;
    thread->message.kind = LOOM_MPI_COLLECTIVE_DONE;
    put_message(thread, time, &thread->message);
}

static void put_spooled(void *context, const struct loom_otf2_event *event)
{
    struct loom_otf2_thread *thread = context;
    if (event->type != PIECE_OF_MESSAGE) {
        loom_location_put(thread, event);
        return;
    }
    memcpy((char *)&thread->message + event->subject * sizeof event->value, &event->value,
           sizeof event->value);
    if (event->subject == PIECES - 1)
        put_message(thread, event->time_ns, &thread->message);
}

void loom_location_begin(struct loom_otf2_output *output, struct loom_otf2_thread *thread,
                         size_t location, uint64_t time)
{
    thread->output = output;
    thread->last_ns = time;
    thread->location = location;
    loom_exporter_require(output->archive.exporter, location != LOOM_ABSENT);
    loom_definitions_note_time(&output->definitions, time);
    if (output->open_locations++ < MOST_OPEN_LOCATIONS)
        thread->writer = loom_archive_begin_location(&output->archive, location);
}

void loom_location_end(struct loom_otf2_thread *thread)
{
    struct loom_otf2_output *output = thread->output;
    if (!output)
        return;
    struct loom_exporter *exporter = output->archive.exporter;
    loom_location_end_collective(thread, thread->last_ns);
    if (!thread->writer) {
        thread->writer = loom_archive_begin_location(&output->archive, thread->location);
        int status = thread->writer
                         ? loom_spool_replay(&output->spool, &thread->runs, put_spooled, thread)
                         : 0;
        if (status < 0)
            loom_exporter_fail(exporter, -status, NULL);
    }
    if (thread->writer && !exporter->error.code) {
        LOOM_AT(struct loom_otf2_location, output->definitions.locations, thread->location)
            ->events = loom_archive_end_location(&output->archive, thread->writer);
        loom_definitions_note_time(&output->definitions, thread->last_ns);
    }
    output->open_locations--;
    loom_list_free(&thread->runs);
    loom_thread_counts_free(&thread->totals);
    *thread = (struct loom_otf2_thread){0};
}
