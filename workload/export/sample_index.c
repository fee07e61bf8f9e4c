#include "workload/export/sample_index.h"

#include <stdlib.h>
#include <string.h>

/* Samples come from the last to the first, so the first names that it sees are the last. */
static size_t add_task(struct loom_sample_index *index, struct loom_map *by_pid, uint32_t id)
{
    const struct loom_task *task = LOOM_NAMED(loom_task, index->table, tasks, id);
    uint32_t pid = id ? (uint32_t)task->pid : LOOM_UNKNOWN_ID;
    uint32_t tid = id ? (uint32_t)task->tid : LOOM_UNKNOWN_ID;
    uint64_t key = (uint64_t)pid << 32 | tid;
    size_t place = loom_map_get(&index->by_ids, key);
    if (place == LOOM_ABSENT) {
        place = index->threads.count;
        size_t sibling = loom_map_get(by_pid, pid);
        struct loom_sampled_thread *thread = loom_list_add(&index->threads, sizeof *thread);
        if (!thread || !loom_map_set(&index->by_ids, key, place) ||
            !loom_map_set(by_pid, pid, place))
            return LOOM_ABSENT;
        *thread =
            (struct loom_sampled_thread){pid, tid, loom_name_or_unknown(task->name),
                                         loom_name_or_unknown(task->process_name), LOOM_ABSENT};
        if (sibling != LOOM_ABSENT)
            thread->process_name =
                LOOM_AT(struct loom_sampled_thread, index->threads, sibling)->process_name;
    }
    return loom_map_set(&index->by_task, id, place) ? place : LOOM_ABSENT;
}

bool loom_sample_index_build(struct loom_sample_index *index, const struct loom_profile *profile)
{
    struct loom_list samples = loom_profile_samples(profile);
    *index = (struct loom_sample_index){loom_profile_table(profile),
                                        .next = calloc(samples.count + 1, sizeof *index->next)};
    struct loom_map by_pid = {0};
    bool has_room = index->next;
    for (size_t i = samples.count; has_room && i--;) {
        uint32_t task = LOOM_AT(struct loom_stack_sample, samples, i)->task;
        size_t place = loom_map_get(&index->by_task, task);
        if (place == LOOM_ABSENT)
            place = add_task(index, &by_pid, task);
        has_room = place != LOOM_ABSENT;
        if (has_room) {
            struct loom_sampled_thread *thread =
                LOOM_AT(struct loom_sampled_thread, index->threads, place);
            index->next[i] = thread->next;
            thread->next = i;
        }
    }
    loom_map_free(&by_pid);
    if (has_room)
        index->samples = samples;
    return has_room;
}

void loom_sample_index_free(struct loom_sample_index *index)
{
    loom_list_free(&index->threads);
    loom_map_free(&index->by_task);
    loom_map_free(&index->by_ids);
    free(index->next);
    *index = (struct loom_sample_index){0};
}

struct loom_sampled_thread *loom_sample_index_thread_of(const struct loom_sample_index *index,
                                                        const struct loom_stack_sample *sample)
{
    return LOOM_AT(struct loom_sampled_thread, index->threads,
                   loom_map_get(&index->by_task, sample->task));
}

struct loom_sampled_thread *loom_sample_index_find(const struct loom_sample_index *index,
                                                   uint64_t pid, uint32_t tid)
{
    size_t place = loom_map_get(&index->by_ids, pid << 32 | tid);
    return place == LOOM_ABSENT ? NULL : LOOM_AT(struct loom_sampled_thread, index->threads, place);
}

const struct loom_stack_sample *loom_sample_index_take(const struct loom_sample_index *index,
                                                       struct loom_sampled_thread *thread,
                                                       uint64_t time_ns)
{
    if (thread->next >= index->samples.count)
        return NULL;
    const struct loom_stack_sample *sample =
        LOOM_AT(struct loom_stack_sample, index->samples, thread->next);
    if (sample->time_ns >= time_ns)
        return NULL;
    thread->next = index->next[thread->next];
    return sample;
}

bool loom_weighs_time(const struct loom_stack_settings *settings)
{
    return settings->unit && strcmp(settings->unit, "ns") == 0;
}

uint64_t loom_sample_index_period(const struct loom_sample_index *index,
                                  const struct loom_stack_settings *settings)
{
    if (settings->period)
        return settings->period;
    if (settings->frequency && loom_weighs_time(settings))
        return 1000000000 / settings->frequency;
    uint64_t weight = 0;
    LOOM_EACH(struct loom_stack_sample, sample, index->samples)
        weight += sample->weight;
    return index->samples.count ? (weight + index->samples.count / 2) / index->samples.count : 0;
}
