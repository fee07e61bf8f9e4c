/* The samples of one folder, thread by thread, and the names in their stacks. */
#ifndef LOOM_EXPORT_SAMPLE_INDEX_H
#define LOOM_EXPORT_SAMPLE_INDEX_H

#include "workload/analysis/stacks/profile.h"

/* The pid and the tid of a task that damage has lost. */
#define LOOM_UNKNOWN_ID UINT32_MAX

/* Its names are the last that it and its process had. */
struct loom_sampled_thread {
    uint32_t pid;
    uint32_t tid;
    const char *name;
    const char *process_name;
    size_t next; /* the first of its samples that has not been taken, or LOOM_ABSENT */
};

/* It borrows the profile. Zeroed again when freed. */
struct loom_sample_index {
    const struct loom_stack_table *table; /* of all folders so far; NULL if none has stacks */
    struct loom_list samples;             /* by time */
    struct loom_list threads;
    struct loom_map by_task;
    struct loom_map by_ids;
    size_t *next; /* for each sample, its thread's next one */
};

/* False if out of memory. Free the index whatever the result. */
bool loom_sample_index_build(struct loom_sample_index *index, const struct loom_profile *profile);
void loom_sample_index_free(struct loom_sample_index *index);

struct loom_sampled_thread *loom_sample_index_thread_of(const struct loom_sample_index *index,
                                                        const struct loom_stack_sample *sample);

/* NULL if it has no samples. */
struct loom_sampled_thread *loom_sample_index_find(const struct loom_sample_index *index,
                                                   uint64_t pid, uint32_t tid);

/* Takes the thread's next sample, if that is before `time_ns`. Otherwise returns NULL. */
const struct loom_stack_sample *loom_sample_index_take(const struct loom_sample_index *index,
                                                       struct loom_sampled_thread *thread,
                                                       uint64_t time_ns);

/* What a sample stands for: the period that was set, or else the mean weight. */
uint64_t loom_sample_index_period(const struct loom_sample_index *index,
                                  const struct loom_stack_settings *settings);

/* Whether the weights are nanoseconds. */
bool loom_weighs_time(const struct loom_stack_settings *settings);

static inline const char *loom_name_or_unknown(const char *name)
{
    return name && *name ? name : "[unknown]";
}

static inline const char *loom_name_or_lost(const struct loom_function *function)
{
    return function->name && *function->name ? function->name : "[lost]";
}

/* The item `id` of the table's list of names. */
#define LOOM_NAMED(type, table, list, id) LOOM_AT(const struct type, (table)->names.list, id)

#endif
