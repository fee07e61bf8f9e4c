#include "workload/export/perfetto/samples.h"

/* More fields of perfetto_trace.proto, and values of its enums. */
enum { PACKET_SAMPLE = 66, DEFAULTS_SAMPLE = 12, SAMPLE_TIMEBASE = 1 };
enum { TIMEBASE_PERIOD = 1, TIMEBASE_FREQUENCY = 2, TIMEBASE_NAME = 10 };
enum { SAMPLE_PID = 2, SAMPLE_TID, SAMPLE_CALLSTACK, SAMPLE_MODE, SAMPLE_COUNT, SAMPLE_LOST = 17 };
enum { INTERNED_FUNCTION = 5, INTERNED_FRAME, INTERNED_CALLSTACK };
enum { INTERNED_MODULE_PATH = 17, INTERNED_SOURCE_PATH, INTERNED_MAPPING };
enum { FRAME_FUNCTION = 2, FRAME_MAPPING, FRAME_SOURCE = 5, FRAME_LINE };
enum { MAPPING_PATH = 7, CALLSTACK_FRAME = 2, MODE_KERNEL = 1, MODE_USER = 2 };

/* Perfetto takes a sequence for one session of sampling, with one event and one count of it. So
 * each folder is one. An interned id is that in the table plus one. */
struct sequence {
    struct loom_sink *sink;
    const struct loom_stack_table *table;
    uint64_t id;
    struct loom_map interned; /* by field and id */
    struct loom_bytes frames; /* uint64_t */
};

static bool is_new(struct sequence *sequence, unsigned field, uint64_t id)
{
    uint64_t key = id << 8 | field;
    return loom_map_get(&sequence->interned, key) == LOOM_ABSENT &&
           loom_exporter_require(sequence->sink->exporter,
                                 loom_map_set(&sequence->interned, key, 0));
}

static size_t begin_entry(struct loom_bytes *out, unsigned field, uint64_t id)
{
    size_t start = loom_proto_begin(out, field);
    loom_proto_number(out, ENTRY_ID, id + 1);
    return start;
}

static void put_string(struct loom_bytes *out, unsigned field, uint64_t id, const char *text)
{
    size_t start = begin_entry(out, field, id);
    loom_proto_text(out, ENTRY_TEXT, loom_name_or_unknown(text));
    loom_proto_end(out, start);
}

/* It has no build id. With one, Perfetto's symbolizer would name all its frames after address 0. */
static void put_mapping(struct sequence *sequence, uint64_t id)
{
    struct loom_bytes *out = &sequence->sink->out;
    const char *path = LOOM_NAMED(loom_module, sequence->table, modules, id)->path;
    /* Perfetto puts a slash before each piece of a path. */
    if (path)
        put_string(out, INTERNED_MODULE_PATH, id, path + (*path == '/'));
    size_t start = begin_entry(out, INTERNED_MAPPING, id);
    if (path)
        loom_proto_number(out, MAPPING_PATH, id + 1);
    loom_proto_end(out, start);
}

/* Perfetto tells frames apart by mapping, address and name. With no addresses, each is a function.
 */
static void put_frame(struct sequence *sequence, uint64_t id)
{
    struct loom_bytes *out = &sequence->sink->out;
    const struct loom_stack_table *table = sequence->table;
    const struct loom_function *function = LOOM_NAMED(loom_function, table, functions, id);
    if (is_new(sequence, INTERNED_MAPPING, function->module))
        put_mapping(sequence, function->module);
    if (function->file && is_new(sequence, INTERNED_SOURCE_PATH, function->file))
        put_string(out, INTERNED_SOURCE_PATH, function->file,
                   LOOM_NAMED(loom_source_file, table, files, function->file)->path);
    put_string(out, INTERNED_FUNCTION, id, loom_name_or_lost(function));
    size_t start = begin_entry(out, INTERNED_FRAME, id);
    loom_proto_number(out, FRAME_FUNCTION, id + 1);
    loom_proto_number(out, FRAME_MAPPING, function->module + 1);
    if (function->file) {
        loom_proto_number(out, FRAME_SOURCE, function->file + 1);
        loom_proto_number(out, FRAME_LINE, function->line);
    }
    loom_proto_end(out, start);
}

static uint64_t innermost_function(const struct loom_stack_table *table, uint32_t stack)
{
    uint32_t place = LOOM_AT(struct loom_stack, table->stacks, stack)->place;
    return LOOM_NAMED(loom_place, table, places, place)->function;
}

static void put_callstack(struct sequence *sequence, uint32_t id)
{
    struct loom_bytes *out = &sequence->sink->out;
    struct loom_packet packet =
        loom_packet_begin_in(out, sequence->id, PACKET_INTERNED, STATE_IS_NEEDED);
    sequence->frames.size = 0;
    uint32_t stack = id;
    do {
        uint64_t function = innermost_function(sequence->table, stack);
        if (is_new(sequence, INTERNED_FRAME, function))
            put_frame(sequence, function);
        loom_bytes_append(&sequence->frames, &function, sizeof function);
        stack = LOOM_AT(struct loom_stack, sequence->table->stacks, stack)->callers;
    } while (stack);
    loom_exporter_require(sequence->sink->exporter, !sequence->frames.failed);

    size_t start = begin_entry(out, INTERNED_CALLSTACK, id);
    const uint64_t *frames = (const void *)sequence->frames.data;
    for (size_t i = sequence->frames.size / sizeof *frames; i--;)
        loom_proto_number(out, CALLSTACK_FRAME, frames[i] + 1);
    loom_proto_end(out, start);
    loom_packet_end(out, packet);
}

static void put_defaults(struct sequence *sequence, const struct loom_stack_settings *settings)
{
    struct loom_bytes *out = &sequence->sink->out;
    struct loom_packet packet =
        loom_packet_begin_in(out, sequence->id, PACKET_DEFAULTS, STATE_IS_CLEARED);
    loom_proto_number(out, DEFAULTS_CLOCK, MONOTONIC);
    size_t defaults = loom_proto_begin(out, DEFAULTS_SAMPLE);
    size_t timebase = loom_proto_begin(out, SAMPLE_TIMEBASE);
    if (settings->period)
        loom_proto_number(out, TIMEBASE_PERIOD, settings->period);
    else
        loom_proto_number(out, TIMEBASE_FREQUENCY, settings->frequency);
    loom_proto_text(out, TIMEBASE_NAME, loom_name_or_unknown(settings->event));
    loom_proto_end(out, timebase);
    loom_proto_end(out, defaults);
    loom_packet_end(out, packet);
}

/* `count` is of the event, up to and with this sample. */
static void put_sample(struct sequence *sequence, struct loom_tracks *tracks,
                       const struct loom_stack_sample *sample, uint64_t count)
{
    struct loom_exporter *exporter = sequence->sink->exporter;
    struct loom_bytes *out = &sequence->sink->out;
    if (is_new(sequence, INTERNED_CALLSTACK, sample->stack))
        put_callstack(sequence, sample->stack);
    const struct loom_sampled_thread *thread =
        loom_sample_index_thread_of(&exporter->stacks, sample);
    int32_t rank = loom_exporter_rank_with(exporter, thread->pid);
    uint64_t function = innermost_function(sequence->table, sample->stack);
    uint64_t code = LOOM_NAMED(loom_function, sequence->table, functions, function)->code;

    struct loom_packet packet =
        loom_packet_begin_in(out, sequence->id, PACKET_SAMPLE, STATE_IS_NEEDED);
    loom_proto_number(out, SAMPLE_PID, loom_tracks_shown_id(tracks, thread->pid, rank));
    loom_proto_number(out, SAMPLE_TID, loom_tracks_shown_id(tracks, thread->tid, rank));
    loom_proto_number(out, SAMPLE_CALLSTACK, (uint64_t)sample->stack + 1);
    if (function)
        loom_proto_number(out, SAMPLE_MODE, code == LOOM_CODE_KERNEL ? MODE_KERNEL : MODE_USER);
    loom_proto_number(out, SAMPLE_COUNT, count);
    loom_event_end(sequence->sink, packet, sample->time_ns);
}

void loom_perfetto_put_samples(struct loom_tracks *tracks, const struct loom_facts *facts)
{
    struct loom_sink *sink = tracks->sink;
    struct loom_exporter *exporter = sink->exporter;
    if (!exporter->stacks.samples.count && !facts->stacks.lost)
        return;
    loom_tracks_add_sampled(tracks);
    struct sequence sequence = {sink, exporter->stacks.table, EVENT_SEQUENCE + exporter->folders};
    put_defaults(&sequence, &facts->run.stacks);
    uint64_t count = 0;
    uint64_t time_ns = loom_align(&exporter->alignment, facts->started.monotonic_ns);
    LOOM_EACH(struct loom_stack_sample, sample, exporter->stacks.samples) {
        if (exporter->error.code)
            break;
        count += sample->weight;
        time_ns = sample->time_ns;
        put_sample(&sequence, tracks, sample, count);
    }
    if (facts->stacks.lost) {
        struct loom_packet packet =
            loom_packet_begin_in(&sink->out, sequence.id, PACKET_SAMPLE, STATE_IS_NEEDED);
        loom_proto_number(&sink->out, SAMPLE_LOST, facts->stacks.lost);
        loom_event_end(sink, packet, time_ns);
    }
    loom_map_free(&sequence.interned);
    loom_bytes_free(&sequence.frames);
}
