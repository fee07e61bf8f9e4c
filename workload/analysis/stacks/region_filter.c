#include "workload/analysis/stacks/region_filter.h"

#include <stdlib.h>

#include "workload/base/keyed.h"
#include "workload/base/text.h"

struct key {
    uint64_t owner; /* a thread or a process */
    uint64_t time_ns;
    const struct loom_stack_sample *sample;
};

struct loom_region_filter {
    struct loom_region_finder finder;
    const struct loom_profile *profile;
    struct key *keys[2];      /* sorted by process and by thread, when first needed */
    struct loom_list regions; /* for each, a list of pointers to samples */
    struct loom_map by_name;
    uint64_t rank; /* of the folder that is being read */
};

static uint64_t owner_of(uint64_t rank, uint64_t pid, uint64_t tid)
{
    return loom_blend(loom_blend(loom_blend(0, rank), pid), tid);
}

static int by_owner_and_time(const void *a, const void *b)
{
    const struct key *first = a;
    const struct key *second = b;
    if (first->owner != second->owner)
        return first->owner > second->owner ? 1 : -1;
    return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static struct key *sort_samples(const struct loom_profile *profile, bool by_thread)
{
    struct loom_list samples = loom_profile_samples(profile);
    struct loom_list tasks = loom_profile_table(profile)->names.tasks;
    struct key *keys = calloc(samples.count + 1, sizeof *keys);
    if (!keys)
        return NULL;
    for (size_t i = 0; i < samples.count; i++) {
        const struct loom_stack_sample *sample = LOOM_AT(struct loom_stack_sample, samples, i);
        const struct loom_task *task = LOOM_AT(struct loom_task, tasks, sample->task);
        keys[i] = (struct key){owner_of(task->rank, task->pid, by_thread ? task->tid : 0),
                               sample->time_ns, sample};
    }
    qsort(keys, samples.count, sizeof *keys, by_owner_and_time);
    return keys;
}

static size_t count_before(const struct key *keys, size_t count, struct key key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_owner_and_time(&keys[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_entry(struct loom_region_finder *finder, const char *region, uint64_t pid,
                      uint64_t tid, uint64_t begin_ns, uint64_t end_ns)
{
    struct loom_region_filter *filter = (struct loom_region_filter *)finder;
    struct key **keys = &filter->keys[tid != 0];
    if (!*keys && !(*keys = sort_samples(filter->profile, tid != 0)))
        return false;
    size_t count = loom_profile_samples(filter->profile).count;
    uint64_t owner = owner_of(filter->rank, pid, tid);
    const struct key *key = *keys + count_before(*keys, count, (struct key){owner, begin_ns});
    struct loom_list *samples = NULL;
    for (; key < *keys + count && key->owner == owner && key->time_ns < end_ns; key++) {
        if (!samples)
            samples = loom_keyed_item(&filter->by_name, loom_hash_text(0, region), &filter->regions,
                                      sizeof *samples);
        const struct loom_stack_sample **slot =
            samples ? loom_list_add(samples, sizeof(const struct loom_stack_sample *)) : NULL;
        if (!slot)
            return false;
        *slot = key->sample;
    }
    return true;
}

struct loom_region_filter *loom_region_filter_new(const struct loom_profile *profile,
                                                  struct loom_error *error)
{
    struct loom_region_filter *filter = malloc(sizeof *filter);
    if (filter)
        *filter = (struct loom_region_filter){loom_region_finder_for(add_entry), profile};
    else
        loom_fail_memory(error);
    return filter;
}

struct loom_region_finder *loom_region_filter_finder(struct loom_region_filter *filter,
                                                     uint64_t rank)
{
    filter->rank = rank;
    return &filter->finder;
}

struct loom_subset *loom_region_filter_select(const struct loom_region_filter *filter,
                                              const struct loom_subset *subset, const char *region,
                                              struct loom_error *error)
{
    if (filter->finder.is_out_of_memory) {
        loom_fail_memory(error);
        return NULL;
    }
    size_t index = loom_map_get(&filter->by_name, loom_hash_text(0, region));
    struct loom_list samples = {0};
    if (index != LOOM_ABSENT)
        samples = *LOOM_AT(struct loom_list, filter->regions, index);
    return loom_subset_among(subset, samples, error);
}

void loom_region_filter_free(struct loom_region_filter *filter)
{
    if (!filter)
        return;
    loom_region_finder_free(&filter->finder);
    free(filter->keys[0]);
    free(filter->keys[1]);
    LOOM_EACH(struct loom_list, samples, filter->regions)
        loom_list_free(samples);
    loom_list_free(&filter->regions);
    loom_map_free(&filter->by_name);
    free(filter);
}
