#include "workload/analysis/stacks/subset.h"

#include <stdlib.h>

#include "workload/base/keyed.h"

/* clang-format off */
LOOM_SCHEMA(loom_amount,
    LOOM_FIELD(1, UNSIGNED, loom_amount, id),
    LOOM_FIELD(2, UNSIGNED, loom_amount, line),
    LOOM_FIELD(3, UNSIGNED, loom_amount, weight),
    LOOM_FIELD(4, UNSIGNED, loom_amount, samples));

LOOM_SCHEMA(loom_extent,
    LOOM_FIELD(1, UNSIGNED, loom_extent, weight),
    LOOM_FIELD(2, UNSIGNED, loom_extent, samples),
    LOOM_FIELD(3, UNSIGNED, loom_extent, first_ns),
    LOOM_FIELD(4, UNSIGNED, loom_extent, last_ns),
    LOOM_ITEMS(5, loom_amount, loom_extent, tasks));

LOOM_SCHEMA(loom_ids,
    LOOM_ITEMS(1, loom_number, loom_ids, items));
/* clang-format on */

typedef const struct loom_hit *hit_pointer;

struct loom_subset {
    const struct loom_stack_table *table;
    struct loom_stack_names legend;
    hit_pointer *hits;
    size_t count;
    struct loom_extent extent;
    struct loom_map tasks; /* from an id to its index in the extent */

    /* Made when first needed: the hits task by task, and where each task's end. */
    hit_pointer *by_task;
    size_t *task_ends;
};

void loom_subset_free(struct loom_subset *subset)
{
    if (!subset)
        return;
    free(subset->hits);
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
    if (!subset || !(subset->hits = calloc(room ? room : 1, sizeof(hit_pointer))))
        return run_out(subset, error);
    subset->table = table;
    subset->legend = table->names;
    subset->legend.places = (struct loom_list){0};
    return subset;
}

static int by_time(const void *a, const void *b)
{
    hit_pointer first = *(const hit_pointer *)a;
    hit_pointer second = *(const hit_pointer *)b;
    if (first->time_ns != second->time_ns)
        return first->time_ns > second->time_ns ? 1 : -1;
    return (first > second) - (first < second);
}

static void put_in_order(struct loom_subset *subset)
{
    hit_pointer *hits = subset->hits;
    size_t kept = 1;
    while (kept < subset->count && by_time(&hits[kept - 1], &hits[kept]) < 0)
        kept++;
    if (kept >= subset->count)
        return;
    qsort(hits, subset->count, sizeof(hit_pointer), by_time);
    kept = 1;
    for (size_t i = 1; i < subset->count; i++)
        if (hits[i] != hits[kept - 1])
            hits[kept++] = hits[i];
    subset->count = kept;
}

static struct loom_subset *finish(struct loom_subset *subset, struct loom_error *error)
{
    struct loom_extent *extent = &subset->extent;
    put_in_order(subset);
    for (size_t i = 0; i < subset->count; i++) {
        hit_pointer hit = subset->hits[i];
        struct loom_amount *task =
            loom_keyed_item(&subset->tasks, hit->task, &extent->tasks, sizeof *task);
        if (!task)
            return run_out(subset, error);
        task->id = hit->task;
        task->weight += hit->weight;
        task->samples++;
        extent->weight += hit->weight;
        extent->first_ns = subset->hits[0]->time_ns;
        extent->last_ns = hit->time_ns;
    }
    extent->samples = subset->count;
    return subset;
}

struct loom_subset *loom_subset_new(const struct loom_profile *profile, struct loom_error *error)
{
    struct loom_list hits = loom_profile_hits(profile);
    struct loom_subset *all = begin(loom_profile_table(profile), hits.count, error);
    if (!all)
        return NULL;
    LOOM_EACH(const struct loom_hit, hit, hits)
        all->hits[all->count++] = hit;
    return finish(all, error);
}

static bool sort_by_task(struct loom_subset *subset)
{
    const struct loom_list *tasks = &subset->extent.tasks;
    hit_pointer *hits = calloc(subset->count + 1, sizeof(hit_pointer));
    size_t *ends = calloc(tasks->count + 1, sizeof *ends);
    if (!hits || !ends) {
        free(hits);
        free(ends);
        return false;
    }
    for (size_t i = 1; i < tasks->count; i++)
        ends[i] = ends[i - 1] + LOOM_AT(struct loom_amount, *tasks, i - 1)->samples;
    for (size_t i = 0; i < subset->count; i++)
        hits[ends[loom_map_get(&subset->tasks, subset->hits[i]->task)]++] = subset->hits[i];
    subset->by_task = hits;
    subset->task_ends = ends;
    return true;
}

/* Returns how many hits a task has, and in `first` where they are. */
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
            part->hits[part->count++] = subset->by_task[at++];
    return finish(part, error);
}

static size_t count_before(const struct loom_subset *subset, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = subset->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (subset->hits[middle]->time_ns < time_ns)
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
        part->hits[part->count++] = subset->hits[first++];
    return finish(part, error);
}

struct loom_subset *loom_subset_among(const struct loom_subset *subset, struct loom_list hits,
                                      struct loom_error *error)
{
    struct loom_subset *part = begin(subset->table, hits.count, error);
    if (!part)
        return NULL;
    LOOM_EACH(hit_pointer, hit, hits)
        if (bsearch(hit, subset->hits, subset->count, sizeof(hit_pointer), by_time))
            part->hits[part->count++] = *hit;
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

struct loom_list loom_subset_hits(const struct loom_subset *subset)
{
    return (struct loom_list){subset->hits, subset->count};
}

const struct loom_stack_names *loom_subset_legend(const struct loom_subset *subset)
{
    return &subset->legend;
}
