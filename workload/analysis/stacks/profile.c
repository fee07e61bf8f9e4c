#include "workload/analysis/stacks/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/analysis/stacks/id_map.h"
#include "workload/record/rows.h"

struct loom_profile {
    struct loom_stack_table table;
    struct loom_bytes samples;
    size_t merged_samples; /* the rest still have their folder's ids */

    /* Of the folder. */
    const struct loom_trace_selection *selection; /* or NULL */
    struct loom_list names;                       /* struct loom_stack_names */
    struct loom_bytes stack_rows;                 /* of LOOM_STACK_WIDTH */
    struct loom_id_map name_ids[LOOM_NAME_KINDS];
    struct loom_id_map stack_ids;
};

struct loom_profile *loom_profile_new(void)
{
    struct loom_profile *profile = calloc(1, sizeof *profile);
    if (profile && loom_stack_table_init(&profile->table))
        return profile;
    loom_profile_free(profile);
    return NULL;
}

static void forget_folder(struct loom_profile *profile)
{
    LOOM_EACH(struct loom_stack_names, names, profile->names)
        loom_schema_clear(&loom_stack_names_schema, names);
    loom_list_free(&profile->names);
    loom_bytes_free(&profile->stack_rows);
    for (unsigned kind = 0; kind < LOOM_NAME_KINDS; kind++)
        loom_id_map_free(&profile->name_ids[kind]);
    loom_id_map_free(&profile->stack_ids);
    profile->selection = NULL;
}

void loom_profile_free(struct loom_profile *profile)
{
    if (!profile)
        return;
    forget_folder(profile);
    loom_stack_table_free(&profile->table);
    loom_bytes_free(&profile->samples);
    free(profile);
}

static uint32_t narrow(uint64_t id)
{
    return id <= UINT32_MAX ? (uint32_t)id : 0;
}

int loom_profile_take(struct loom_profile *profile, const struct loom_frame *frame)
{
    if (frame->kind == LOOM_RECORD_STACK_NAMES) {
        struct loom_error error;
        struct loom_stack_names *names = loom_list_add(&profile->names, sizeof *names);
        return names ? loom_get_record(frame, &loom_stack_names_schema, names, &error) : -ENOMEM;
    }
    size_t width = frame->kind == LOOM_RECORD_STACKS ? LOOM_STACK_WIDTH : LOOM_STACK_SAMPLE_WIDTH;
    struct loom_cursor in = {frame->payload, frame->payload + frame->size, false};
    uint64_t rows[2 * LOOM_STACK_SAMPLE_WIDTH] = {0};
    for (uint64_t *row = rows + width; loom_rows_get(&in, row, 1, width);) {
        if (frame->kind == LOOM_RECORD_STACKS) {
            loom_bytes_append(&profile->stack_rows, row, width * sizeof *row);
        } else {
            struct loom_stack_sample sample = {
                row[LOOM_STACK_SAMPLE_TIME], row[LOOM_STACK_SAMPLE_WEIGHT], 1,
                narrow(row[LOOM_STACK_SAMPLE_TASK]), narrow(row[LOOM_STACK_SAMPLE_STACK])};
            loom_bytes_append(&profile->samples, &sample, sizeof sample);
        }
        memcpy(rows, row, width * sizeof *row);
    }
    return profile->samples.failed || profile->stack_rows.failed ? -ENOMEM
           : in.failed                                           ? -EBADMSG
                                                                 : 0;
}

static uint32_t merged(const struct loom_id_map *ids, uint64_t id)
{
    size_t found = id ? loom_id_map_get(ids, id) : LOOM_ABSENT;
    return found == LOOM_ABSENT ? 0 : (uint32_t)found;
}

static void merge(struct loom_profile *profile, struct loom_id_map *ids, uint64_t id, uint32_t into)
{
    profile->table.is_out_of_memory |= !loom_id_map_set(ids, id, into);
}

static void merge_all_but_places(struct loom_profile *profile, const struct loom_stack_names *names,
                                 uint64_t rank)
{
    struct loom_stack_table *table = &profile->table;
    struct loom_id_map *ids = profile->name_ids;
    LOOM_EACH(struct loom_module, module, names->modules)
        merge(profile, &ids[LOOM_MODULES], module->id, loom_intern_module(table, *module));
    LOOM_EACH(struct loom_source_file, file, names->files)
        merge(profile, &ids[LOOM_FILES], file->id, loom_intern_file(table, file->path));
    LOOM_EACH(struct loom_function, function, names->functions) {
        function->module = merged(&ids[LOOM_MODULES], function->module);
        function->file = merged(&ids[LOOM_FILES], function->file);
        merge(profile, &ids[LOOM_FUNCTIONS], function->id, loom_intern_function(table, *function));
    }
    LOOM_EACH(struct loom_task, task, names->tasks) {
        task->rank = rank;
        merge(profile, &ids[LOOM_TASKS], task->id, loom_intern_task(table, *task));
    }
}

/* Only after all functions, since a later one may replace an earlier one. */
static void merge_places(struct loom_profile *profile, const struct loom_stack_names *names)
{
    struct loom_id_map *ids = profile->name_ids;
    LOOM_EACH(struct loom_place, place, names->places) {
        place->function = merged(&ids[LOOM_FUNCTIONS], place->function);
        place->file = merged(&ids[LOOM_FILES], place->file);
        merge(profile, &ids[LOOM_PLACES], place->id, loom_intern_place(&profile->table, *place));
    }
}

static void merge_stacks(struct loom_profile *profile)
{
    struct loom_stack_table *table = &profile->table;
    const uint64_t *row = (const void *)profile->stack_rows.data;
    size_t count = profile->stack_rows.size / (LOOM_STACK_WIDTH * sizeof *row);
    for (; count; count--, row += LOOM_STACK_WIDTH) {
        uint32_t callers = merged(&profile->stack_ids, row[LOOM_STACK_CALLERS]);
        if (!callers && row[LOOM_STACK_CALLERS])
            callers = loom_intern_cut(table);
        uint32_t place = merged(&profile->name_ids[LOOM_PLACES], row[LOOM_STACK_PLACE]);
        merge(profile, &profile->stack_ids, row[LOOM_STACK_ID],
              loom_intern_stack(table, callers, place));
    }
}

static int by_time(const void *a, const void *b)
{
    uint64_t first = ((const struct loom_stack_sample *)a)->time_ns;
    uint64_t second = ((const struct loom_stack_sample *)b)->time_ns;
    return (first > second) - (first < second);
}

void loom_profile_select(struct loom_profile *profile, const struct loom_trace_selection *selection)
{
    profile->selection = selection;
}

static bool is_selected(const struct loom_profile *profile, const struct loom_stack_sample *sample)
{
    if (!profile->selection)
        return true;
    const struct loom_task *task =
        LOOM_AT(struct loom_task, profile->table.names.tasks, sample->task);
    return loom_trace_selection_has_sample(profile->selection, task->pid, task->tid, task->name,
                                           task->process_name, sample->time_ns);
}

static void merge_samples(struct loom_profile *profile, const struct loom_alignment *alignment)
{
    struct loom_stack_sample *samples = (void *)profile->samples.data;
    size_t first = profile->merged_samples;
    size_t count = first;
    bool is_in_order = true;
    for (size_t i = first; i < profile->samples.size / sizeof *samples; i++) {
        struct loom_stack_sample sample = samples[i];
        sample.time_ns = loom_align(alignment, sample.time_ns);
        sample.task = merged(&profile->name_ids[LOOM_TASKS], sample.task);
        sample.stack = merged(&profile->stack_ids, sample.stack);
        if (!is_selected(profile, &sample))
            continue;
        is_in_order &= count == first || samples[count - 1].time_ns <= sample.time_ns;
        samples[count++] = sample;
    }
    profile->samples.size = count * sizeof *samples;
    if (!is_in_order)
        qsort(samples + first, count - first, sizeof *samples, by_time);
    profile->merged_samples = count;
}

/* Only for the first folder: the others mostly have the same names and stacks. */
static void reserve_table(struct loom_profile *profile)
{
    struct loom_stack_table *table = &profile->table;
    if (table->by_content.count)
        return;
    size_t count = 0;
    LOOM_EACH(struct loom_stack_names, names, profile->names)
        count += names->functions.count + names->places.count;
    size_t stacks = profile->stack_rows.size / (LOOM_STACK_WIDTH * sizeof(uint64_t));
    table->is_out_of_memory |= !loom_map_reserve(&table->by_content, count) ||
                               !loom_map_reserve(&table->stack_ids, stacks);
}

int loom_profile_end_folder(struct loom_profile *profile, uint64_t rank,
                            struct loom_alignment *alignment, struct loom_error *error)
{
    reserve_table(profile);
    LOOM_EACH(struct loom_stack_names, names, profile->names)
        merge_all_but_places(profile, names, rank);
    LOOM_EACH(struct loom_stack_names, names, profile->names)
        merge_places(profile, names);
    merge_stacks(profile);
    merge_samples(profile, alignment);
    forget_folder(profile);
    return profile->table.is_out_of_memory ? loom_fail_memory(error) : 0;
}

struct loom_stack_table *loom_profile_edit_table(struct loom_profile *profile)
{
    return &profile->table;
}

bool loom_profile_add(struct loom_profile *profile, struct loom_stack_sample sample)
{
    loom_bytes_append(&profile->samples, &sample, sizeof sample);
    profile->merged_samples = profile->samples.size / sizeof sample;
    return !profile->samples.failed && !profile->table.is_out_of_memory;
}

void loom_profile_drop_samples(struct loom_profile *profile)
{
    loom_bytes_free(&profile->samples);
    profile->merged_samples = 0;
}

const struct loom_stack_table *loom_profile_table(const struct loom_profile *profile)
{
    return &profile->table;
}

struct loom_list loom_profile_samples(const struct loom_profile *profile)
{
    return (struct loom_list){profile->samples.data, profile->merged_samples};
}
