#include "workload/analysis/stacks/subset.h"

#include <stdlib.h>

/* clang-format off */
LOOM_SCHEMA(loom_amount,
    LOOM_FIELD(1, UNSIGNED, loom_amount, id),
    LOOM_FIELD(2, UNSIGNED, loom_amount, line),
    LOOM_FIELD(3, UNSIGNED, loom_amount, weight),
    LOOM_FIELD(4, UNSIGNED, loom_amount, count));

LOOM_SCHEMA(loom_extent,
    LOOM_FIELD(1, UNSIGNED, loom_extent, weight),
    LOOM_FIELD(2, UNSIGNED, loom_extent, count),
    LOOM_FIELD(3, UNSIGNED, loom_extent, first_ns),
    LOOM_FIELD(4, UNSIGNED, loom_extent, last_ns),
    LOOM_ITEMS(5, loom_amount, loom_extent, tasks));

LOOM_SCHEMA(loom_legend,
    LOOM_TABLE(1, loom_module, loom_legend, modules),
    LOOM_TABLE(2, loom_source_file, loom_legend, files),
    LOOM_TABLE(3, loom_function, loom_legend, functions),
    LOOM_ITEMS(4, loom_task, loom_legend, tasks));

LOOM_SCHEMA(loom_ids,
    LOOM_ITEMS(1, loom_number, loom_ids, items));
/* clang-format on */

typedef const struct loom_stack_sample *sample_pointer;

struct loom_subset {
    const struct loom_stack_table *table;
    struct loom_legend legend;
    sample_pointer *samples;
    size_t count;
    struct loom_extent extent;
    struct loom_map tasks;        /* from an id to its index in the extent */
    struct loom_multimap by_task; /* made when first needed */
};

void loom_subset_free(struct loom_subset *subset)
{
    if (!subset)
        return;
    free(subset->samples);
    loom_list_free(&subset->extent.tasks);
    loom_map_free(&subset->tasks);
    loom_multimap_free(&subset->by_task);
    free(subset);
}

static struct loom_subset *run_out(struct loom_subset *subset, struct loom_error *error)
{
    loom_subset_free(subset);
    loom_fail_memory(error);
    return NULL;
}

static struct loom_subset *begin(const struct loom_stack_table *table, size_t room,
                                 struct loom_error *error)
{
    struct loom_subset *subset = calloc(1, sizeof *subset);
    if (!subset || !(subset->samples = calloc(room ? room : 1, sizeof(sample_pointer))))
        return run_out(subset, error);
    subset->table = table;
    const struct loom_stack_names *names = &table->names;
    subset->legend =
        (struct loom_legend){names->modules, names->files, names->functions, names->tasks};
    return subset;
}

static int by_time(const void *a, const void *b)
{
    sample_pointer first = *(const sample_pointer *)a;
    sample_pointer second = *(const sample_pointer *)b;
    if (first->time_ns != second->time_ns)
        return first->time_ns > second->time_ns ? 1 : -1;
    return (first > second) - (first < second);
}

static void put_in_order(struct loom_subset *subset)
{
    sample_pointer *samples = subset->samples;
    size_t kept = 1;
    while (kept < subset->count && by_time(&samples[kept - 1], &samples[kept]) < 0)
        kept++;
    if (kept >= subset->count)
        return;
    qsort(samples, subset->count, sizeof(sample_pointer), by_time);
    kept = 1;
    for (size_t i = 1; i < subset->count; i++)
        if (samples[i] != samples[kept - 1])
            samples[kept++] = samples[i];
    subset->count = kept;
}

static struct loom_subset *finish(struct loom_subset *subset, struct loom_error *error)
{
    struct loom_extent *extent = &subset->extent;
    put_in_order(subset);
    for (size_t i = 0; i < subset->count; i++) {
        sample_pointer sample = subset->samples[i];
        struct loom_amount *task =
            loom_keyed_item(&subset->tasks, sample->task, &extent->tasks, sizeof *task);
        if (!task)
            return run_out(subset, error);
        task->id = sample->task;
        task->weight += sample->weight;
        task->count += sample->count;
        extent->count += sample->count;
        extent->weight += sample->weight;
        extent->first_ns = subset->samples[0]->time_ns;
        extent->last_ns = sample->time_ns;
    }
    return subset;
}

struct loom_subset *loom_subset_new(const struct loom_profile *profile, struct loom_error *error)
{
    struct loom_list samples = loom_profile_samples(profile);
    struct loom_subset *all = begin(loom_profile_table(profile), samples.count, error);
    if (!all)
        return NULL;
    LOOM_EACH(const struct loom_stack_sample, sample, samples)
        all->samples[all->count++] = sample;
    return finish(all, error);
}

bool loom_samples_add(struct loom_multimap *lists, uint64_t key,
                      const struct loom_stack_sample *sample)
{
    sample_pointer *slot = loom_multimap_add(lists, key, sizeof(sample_pointer));
    if (slot)
        *slot = sample;
    return slot;
}

static bool group_by_task(struct loom_subset *subset)
{
    for (size_t i = 0; i < subset->count; i++)
        if (!loom_samples_add(&subset->by_task, subset->samples[i]->task, subset->samples[i])) {
            loom_multimap_free(&subset->by_task);
            return false;
        }
    return true;
}

static void append(struct loom_subset *subset, struct loom_list samples)
{
    LOOM_EACH(sample_pointer, sample, samples)
        subset->samples[subset->count++] = *sample;
}

struct loom_subset *loom_subset_of_tasks(struct loom_subset *subset, struct loom_ids *tasks,
                                         struct loom_error *error)
{
    if (!subset->by_task.lists.count && !group_by_task(subset))
        return run_out(NULL, error);
    size_t room = 0;
    LOOM_EACH(struct loom_number, id, tasks->items)
        room += loom_multimap_get(&subset->by_task, id->value)->count;
    struct loom_subset *part = begin(subset->table, room, error);
    if (!part)
        return NULL;
    LOOM_EACH(struct loom_number, id, tasks->items)
        append(part, *loom_multimap_get(&subset->by_task, id->value));
    return finish(part, error);
}

static size_t count_before(struct loom_list samples, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = samples.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((*LOOM_AT(sample_pointer, samples, middle))->time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct loom_list loom_samples_between(struct loom_list samples, uint64_t start_ns, uint64_t end_ns)
{
    size_t first = count_before(samples, start_ns);
    if (first == samples.count || (*LOOM_AT(sample_pointer, samples, first))->time_ns >= end_ns)
        return (struct loom_list){0};
    return (struct loom_list){LOOM_AT(sample_pointer, samples, first),
                              count_before(samples, end_ns) - first};
}

struct loom_subset *loom_subset_between(const struct loom_subset *subset, uint64_t start_ns,
                                        uint64_t end_ns, struct loom_error *error)
{
    struct loom_list samples = loom_samples_between(loom_subset_samples(subset), start_ns, end_ns);
    struct loom_subset *part = begin(subset->table, samples.count, error);
    if (!part)
        return NULL;
    append(part, samples);
    return finish(part, error);
}

struct loom_subset *loom_subset_among(const struct loom_subset *subset, struct loom_list samples,
                                      struct loom_error *error)
{
    struct loom_subset *part = begin(subset->table, samples.count, error);
    if (!part)
        return NULL;
    LOOM_EACH(sample_pointer, sample, samples)
        if (bsearch(sample, subset->samples, subset->count, sizeof(sample_pointer), by_time))
            part->samples[part->count++] = *sample;
    return finish(part, error);
}

const struct loom_extent *loom_subset_extent(const struct loom_subset *subset)
{
    return &subset->extent;
}

const struct loom_stack_table *loom_subset_table(const struct loom_subset *subset)
{
    return subset->table;
}

struct loom_list loom_subset_samples(const struct loom_subset *subset)
{
    return (struct loom_list){subset->samples, subset->count};
}

const struct loom_legend *loom_subset_legend(const struct loom_subset *subset)
{
    return &subset->legend;
}
