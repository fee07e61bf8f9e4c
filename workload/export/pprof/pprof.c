/* The pprof exporter: one gzipped Profile message. Its fields may come in any order, so the samples
 * are written folder by folder, and what they refer to at the end. */
#include <stdlib.h>
#include <string.h>

#include "workload/export/pprof/pprof_file.h"
#include "workload/export/trie.h"

/* The fields of the messages in profile.proto. */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION };
enum { TIME = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum { ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID, HAS_FUNCTIONS, HAS_INLINED_FRAMES = 10 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_LINE };

/* All samples of one task with one stack. */
struct sum {
    uint32_t task;
    uint32_t stack;
    uint64_t count;
    uint64_t weight;
};

/* A stack's innermost real frame, together with the functions that are inlined into it. */
struct frame {
    uint32_t location; /* 0 until it is known */
    uint32_t module;
    uint32_t callers;
};

struct pprof {
    struct loom_exporter exporter;
    struct loom_pprof_file file;
    struct loom_list frames;    /* for each stack */
    struct loom_trie locations; /* paths of places, from the innermost */
    struct loom_map written;    /* those of them that are whole, and so were written */
    struct loom_map functions;  /* by function and file */
    struct loom_list uses;      /* uint64_t for each module: the frames of samples in it */
    uint64_t first_ns;
    uint64_t last_ns;
    bool lacks_period;
};

static void put_type(struct pprof *pprof, unsigned tag, const char *name, const char *unit)
{
    size_t start = loom_proto_begin(&pprof->file.out, tag);
    loom_pprof_text(&pprof->file, TYPE_NAME, name);
    loom_pprof_text(&pprof->file, TYPE_UNIT, unit);
    loom_pprof_end(&pprof->file, start);
}

static void put_period(struct pprof *pprof, const struct loom_stack_settings *settings)
{
    loom_proto_number(&pprof->file.out, PERIOD,
                      loom_sample_index_period(&pprof->exporter.stacks, settings));
    pprof->lacks_period = false;
}

/* pprof takes a line's file from its function, so a function is one for each file with lines of it.
 * Without a system name, pprof leaves the name as it is. */
static uint64_t function_at(struct pprof *pprof, const struct loom_place *place)
{
    const struct loom_stack_table *table = pprof->exporter.stacks.table;
    const struct loom_function *function =
        LOOM_NAMED(loom_function, table, functions, place->function);
    uint64_t file = place->file ? place->file : function->file;
    uint64_t key = place->function << 32 | file;
    size_t id = loom_map_get(&pprof->functions, key);
    if (id != LOOM_ABSENT)
        return id;
    id = pprof->functions.count + 1;
    loom_exporter_require(&pprof->exporter, loom_map_set(&pprof->functions, key, id));
    size_t start = loom_proto_begin(&pprof->file.out, FUNCTION);
    loom_proto_number(&pprof->file.out, ID, id);
    loom_pprof_text(&pprof->file, FUNCTION_NAME, loom_name_or_lost(function));
    loom_pprof_text(&pprof->file, FUNCTION_FILE,
                    LOOM_NAMED(loom_source_file, table, files, file)->path);
    loom_proto_number(&pprof->file.out, FUNCTION_LINE, file == function->file ? function->line : 0);
    loom_pprof_end(&pprof->file, start);
    return id;
}

static void put_location(struct pprof *pprof, const struct frame *frame, uint32_t stack)
{
    const struct loom_stack_table *table = pprof->exporter.stacks.table;
    const struct loom_stack *stacks = table->stacks.items;
    struct loom_bytes *out = &pprof->file.out;
    size_t start = loom_proto_begin(out, LOCATION);
    loom_proto_number(out, ID, frame->location);
    loom_proto_number(out, LOCATION_MAPPING, (uint64_t)frame->module + 1);
    do {
        const struct loom_place *place = LOOM_NAMED(loom_place, table, places, stacks[stack].place);
        size_t line = loom_proto_begin(out, LOCATION_LINE);
        loom_proto_number(out, LINE_FUNCTION, function_at(pprof, place));
        loom_proto_number(out, LINE_NUMBER, place->line);
        loom_proto_end(out, line);
        stack = stacks[stack].callers;
    } while (stack != frame->callers);
    loom_pprof_end(&pprof->file, start);
}

/* Writes the location and its functions if they are new. */
static struct frame frame_of(struct pprof *pprof, uint32_t stack)
{
    struct loom_exporter *exporter = &pprof->exporter;
    struct frame *frame = loom_exporter_slot(exporter, &pprof->frames, stack, sizeof *frame);
    if (!frame || frame->location)
        return frame ? *frame : (struct frame){0};
    const struct loom_stack_table *table = exporter->stacks.table;
    const struct loom_place *place;
    frame->callers = stack;
    do {
        struct loom_stack at = *LOOM_AT(struct loom_stack, table->stacks, frame->callers);
        place = LOOM_NAMED(loom_place, table, places, at.place);
        function_at(pprof, place);
        frame->location = loom_trie_child(&pprof->locations, frame->location, at.place);
        frame->callers = at.callers;
    } while (place->is_inlined && frame->callers);
    frame->module = (uint32_t)LOOM_NAMED(loom_function, table, functions, place->function)->module;
    if (loom_map_get(&pprof->written, frame->location) == LOOM_ABSENT &&
        loom_exporter_require(exporter, loom_map_set(&pprof->written, frame->location, 0)) &&
        !exporter->error.code)
        put_location(pprof, frame, stack);
    return *frame;
}

static void put_name(struct pprof *pprof, const char *key, const char *name)
{
    size_t start = loom_proto_begin(&pprof->file.out, SAMPLE_LABEL);
    loom_pprof_text(&pprof->file, LABEL_KEY, key);
    loom_pprof_text(&pprof->file, LABEL_TEXT, loom_name_or_unknown(name));
    loom_proto_end(&pprof->file.out, start);
}

/* pprof drops a 0 that has no unit. The key is the unit that it assumes for other numbers. */
static void put_number(struct pprof *pprof, const char *key, uint64_t number)
{
    size_t start = loom_proto_begin(&pprof->file.out, SAMPLE_LABEL);
    loom_pprof_text(&pprof->file, LABEL_KEY, key);
    loom_proto_number(&pprof->file.out, LABEL_NUMBER, number);
    loom_pprof_text(&pprof->file, LABEL_UNIT, key);
    loom_proto_end(&pprof->file.out, start);
}

static void put_sample(struct pprof *pprof, const struct sum *sum)
{
    struct loom_exporter *exporter = &pprof->exporter;
    struct loom_bytes *out = &pprof->file.out;
    /* Locations can't be written from inside the sample, so the new ones come first. */
    uint32_t stack = sum->stack;
    do {
        struct frame frame = frame_of(pprof, stack);
        uint64_t *uses = loom_exporter_slot(exporter, &pprof->uses, frame.module, sizeof *uses);
        if (!uses)
            return;
        *uses += sum->count ? sum->count : 1; /* A call may have begun before the selection. */
        stack = frame.callers;
    } while (stack);

    size_t start = loom_proto_begin(out, SAMPLE);
    size_t locations = loom_proto_begin(out, SAMPLE_LOCATIONS);
    stack = sum->stack;
    do {
        const struct frame *frame = LOOM_AT(struct frame, pprof->frames, stack);
        loom_proto_packed(out, frame->location);
        stack = frame->callers;
    } while (stack);
    loom_proto_end(out, locations);
    loom_proto_number(out, SAMPLE_VALUE, sum->count);
    loom_proto_number(out, SAMPLE_VALUE, sum->weight);

    const struct loom_task *task = LOOM_NAMED(loom_task, exporter->stacks.table, tasks, sum->task);
    put_name(pprof, "process", task->process_name);
    put_name(pprof, "thread", task->name);
    if (sum->task) {
        put_number(pprof, "pid", task->pid);
        put_number(pprof, "tid", task->tid);
    }
    int32_t rank = loom_exporter_rank_around(exporter, task->pid);
    if (rank >= 0)
        put_number(pprof, "rank", (uint64_t)rank);
    loom_pprof_end(&pprof->file, start);
}

static void note_time(struct pprof *pprof, uint64_t time_ns)
{
    if (time_ns < pprof->first_ns || !pprof->last_ns)
        pprof->first_ns = time_ns;
    if (time_ns > pprof->last_ns)
        pprof->last_ns = time_ns;
}

static void take_stacks(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    struct pprof *pprof = (struct pprof *)exporter;
    if (facts->run.stacks.unwinding && pprof->lacks_period)
        put_period(pprof, &facts->run.stacks);
    uint64_t start_ns = facts->started.monotonic_ns;
    if (start_ns) {
        note_time(pprof, loom_align(&exporter->alignment, start_ns));
        note_time(pprof, loom_align(&exporter->alignment, start_ns + facts->progress.time_ns));
    }

    struct loom_list sums = {0};
    struct loom_map places = {0};
    LOOM_EACH(struct loom_stack_sample, sample, exporter->stacks.samples) {
        uint64_t key = (uint64_t)sample->task << 32 | sample->stack;
        size_t place = loom_map_get(&places, key);
        if (place == LOOM_ABSENT) {
            place = sums.count;
            loom_exporter_require(exporter, loom_map_set(&places, key, place));
        }
        struct sum *sum = loom_exporter_slot(exporter, &sums, place, sizeof *sum);
        if (!sum)
            break;
        *sum = (struct sum){sample->task, sample->stack, sum->count + sample->count,
                            sum->weight + sample->weight};
        note_time(pprof, sample->time_ns);
    }
    LOOM_EACH(struct sum, sum, sums)
        put_sample(pprof, sum);
    loom_list_free(&sums);
    loom_map_free(&places);
}

/* It claims to have all four kinds of symbols, so that pprof does not look for the file. */
static void put_mapping(struct pprof *pprof, size_t id)
{
    const struct loom_module *module =
        LOOM_NAMED(loom_module, pprof->exporter.stacks.table, modules, id);
    size_t start = loom_proto_begin(&pprof->file.out, MAPPING);
    loom_proto_number(&pprof->file.out, ID, id + 1);
    loom_pprof_text(&pprof->file, MAPPING_FILE, loom_name_or_unknown(module->path));
    loom_pprof_text(&pprof->file, MAPPING_BUILD_ID, module->build_id);
    for (unsigned tag = HAS_FUNCTIONS; tag <= HAS_INLINED_FRAMES; tag++)
        loom_proto_number(&pprof->file.out, tag, true);
    loom_pprof_end(&pprof->file, start);
}

/* pprof names a profile after its first mapping, so that is the busiest program. */
static void put_mappings(struct pprof *pprof)
{
    const uint64_t *uses = pprof->uses.items;
    size_t first = LOOM_ABSENT;
    for (size_t id = 0; id < pprof->uses.count; id++) {
        const char *path = LOOM_NAMED(loom_module, pprof->exporter.stacks.table, modules, id)->path;
        bool is_program = path && *path != '[' && !strstr(basename(path), ".so");
        if (is_program && uses[id] > (first == LOOM_ABSENT ? 0 : uses[first]))
            first = id;
    }
    if (first != LOOM_ABSENT)
        put_mapping(pprof, first);
    for (size_t id = 0; id < pprof->uses.count; id++)
        if (uses[id] && id != first)
            put_mapping(pprof, id);
}

static void finish_profile(struct loom_exporter *exporter)
{
    struct pprof *pprof = (struct pprof *)exporter;
    struct loom_bytes *out = &pprof->file.out;
    put_mappings(pprof);
    if (exporter->realtime_ns && pprof->last_ns)
        loom_proto_number(out, TIME,
                          exporter->realtime_ns + pprof->first_ns - exporter->monotonic_ns);
    loom_proto_number(out, DURATION, pprof->last_ns - pprof->first_ns);
    LOOM_EACH(char *, remark, exporter->remarks)
        loom_pprof_text(&pprof->file, COMMENT, *remark);
    loom_pprof_finish(&pprof->file);
}

static void close_profile(struct loom_exporter *exporter)
{
    struct pprof *pprof = (struct pprof *)exporter;
    loom_pprof_close(&pprof->file);
    loom_list_free(&pprof->frames);
    loom_trie_free(&pprof->locations);
    loom_map_free(&pprof->written);
    loom_map_free(&pprof->functions);
    loom_list_free(&pprof->uses);
}

struct loom_exporter *loom_exporter_open_pprof(int fd, const char *counted, const char *weight,
                                               const char *unit, bool is_sampled,
                                               struct loom_error *error)
{
    struct pprof *pprof = malloc(sizeof *pprof);
    if (!pprof) {
        loom_fail_memory(error);
        return NULL;
    }
    *pprof = (struct pprof){
        {.take_stacks = take_stacks, .finish = finish_profile, .close = close_profile},
        .locations = {&pprof->exporter},
        .lacks_period = is_sampled,
    };
    loom_pprof_open(&pprof->file, &pprof->exporter, fd);
    put_type(pprof, SAMPLE_TYPE, counted, "count");
    put_type(pprof, SAMPLE_TYPE, loom_name_or_unknown(weight), unit);
    if (is_sampled)
        put_type(pprof, PERIOD_TYPE, loom_name_or_unknown(weight), unit);
    return &pprof->exporter;
}
