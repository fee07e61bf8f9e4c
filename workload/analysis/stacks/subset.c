#include "workload/analysis/stacks/subset.h"

#include <stdlib.h>

#include "workload/base/keyed.h"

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
    struct loom_map tasks; /* from an id to its index in the extent */

    /* Made when first needed: the samples task by task, and where each task's end. */
    sample_pointer *by_task;
    size_t *task_ends;
};

void loom_subset_free(struct loom_subset *subset)
{
    if (!subset)
        return;
    free(subset->samples);
    loom_list_free(&subset->extent.tasks);
    loom_map_free(&subset->tasks);
    free(subset->by_task);
    free(subset->task_ends);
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

static bool sort_by_task(struct loom_subset *subset)
{
    const struct loom_list *tasks = &subset->extent.tasks;
    sample_pointer *samples = calloc(subset->count + 1, sizeof(sample_pointer));
    size_t *ends = calloc(tasks->count + 1, sizeof *ends);
    if (!samples || !ends) {
        free(samples);
        free(ends);
        return false;
    }
    for (size_t i = 0; i < subset->count; i++)
        ends[loom_map_get(&subset->tasks, subset->samples[i]->task) + 1]++;
    for (size_t i = 1; i < tasks->count; i++)
        ends[i] += ends[i - 1];
    for (size_t i = 0; i < subset->count; i++)
        samples[ends[loom_map_get(&subset->tasks, subset->samples[i]->task)]++] =
            subset->samples[i];
    subset->by_task = samples;
    subset->task_ends = ends;
    return true;
}

/* Returns how many samples a task has, and in `first` where they are. */
static size_t find_task(const struct loom_subset *subset, uint64_t id, size_t *first)
{
    size_t index = loom_map_get(&subset->tasks, id);
    if (index == LOOM_ABSENT)
        return 0;
    *first = index ? subset->task_ends[index - 1] : 0;
    return subset->task_ends[index] - *first;
}

struct loom_subset *loom_subset_of_tasks(struct loom_subset *subset, struct loom_ids *tasks,
                                         struct loom_error *error)
{
    if (!subset->by_task && !sort_by_task(subset))
        return run_out(NULL, error);
    size_t room = 0;
    size_t at = 0;
    LOOM_EACH(struct loom_number, id, tasks->items)
        room += find_task(subset, id->value, &at);
    struct loom_subset *part = begin(subset->table, room, error);
    if (!part)
        return NULL;
    LOOM_EACH(struct loom_number, id, tasks->items)
        for (size_t left = find_task(subset, id->value, &at); left; left--)
            part->samples[part->count++] = subset->by_task[at++];
    return finish(part, error);
}

static size_t count_before(const struct loom_subset *subset, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = subset->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (subset->samples[middle]->time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct loom_subset *loom_subset_between(const struct loom_subset *subset, uint64_t start_ns,
                                        uint64_t end_ns, struct loom_error *error)
{
    size_t first = count_before(subset, start_ns);
    size_t end = end_ns > start_ns ? count_before(subset, end_ns) : first;
    struct loom_subset *part = begin(subset->table, end - first, error);
    if (!part)
        return NULL;
    while (first < end)
        part->samples[part->count++] = subset->samples[first++];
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
