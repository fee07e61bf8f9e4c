#include "workload/analysis/stacks/region_filter.h"

#include <stdlib.h>

#include "workload/base/text.h"

struct loom_region_filter {
    struct loom_region_finder finder;
    const struct loom_profile *profile;
    /* Both have pointers to samples. The first is by process and by thread, each when needed. */
    struct loom_multimap by_owner[2];
    struct loom_multimap by_region;
    uint64_t rank; /* of the folder that is being read */
};

static uint64_t owner_of(uint64_t rank, uint64_t pid, uint64_t tid)
{
    return loom_blend(loom_blend(loom_blend(0, rank), pid), tid);
}

/* A rank's samples are in order of time, and so are those of each owner. */
static bool group_samples(const struct loom_profile *profile, bool by_thread,
                          struct loom_multimap *by_owner)
{
    struct loom_list samples = loom_profile_samples(profile);
    struct loom_list tasks = loom_profile_table(profile)->names.tasks;
    LOOM_EACH(const struct loom_stack_sample, sample, samples) {
        const struct loom_task *task = LOOM_AT(struct loom_task, tasks, sample->task);
        uint64_t owner = owner_of(task->rank, task->pid, by_thread ? task->tid : 0);
        if (!loom_samples_add(by_owner, owner, sample))
            return false;
    }
    return true;
}

static bool add_entry(struct loom_region_finder *finder, const char *region, uint64_t pid,
                      uint64_t tid, uint64_t begin_ns, uint64_t end_ns)
{
    struct loom_region_filter *filter = (struct loom_region_filter *)finder;
    struct loom_multimap *by_owner = &filter->by_owner[tid != 0];
    if (!by_owner->lists.count && !group_samples(filter->profile, tid != 0, by_owner))
        return false;
    const struct loom_list *own = loom_multimap_get(by_owner, owner_of(filter->rank, pid, tid));
    struct loom_list inside = loom_samples_between(*own, begin_ns, end_ns);
    uint64_t key = inside.count ? loom_hash_text(0, region) : 0;
    LOOM_EACH(const struct loom_stack_sample *, sample, inside)
        if (!loom_samples_add(&filter->by_region, key, *sample))
            return false;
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
    uint64_t key = loom_hash_text(0, region);
    return loom_subset_among(subset, *loom_multimap_get(&filter->by_region, key), error);
}

void loom_region_filter_free(struct loom_region_filter *filter)
{
    if (!filter)
        return;
    loom_region_finder_free(&filter->finder);
    loom_multimap_free(&filter->by_owner[0]);
    loom_multimap_free(&filter->by_owner[1]);
    loom_multimap_free(&filter->by_region);
    free(filter);
}
