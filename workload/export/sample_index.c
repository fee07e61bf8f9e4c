#include "workload/export/sample_index.h"

#include <stdlib.h>
#include <string.h>

/* Hits come from the last to the first, so the first names that it sees are the last. */
static size_t add_task(struct loom_hit_index *index, struct loom_map *by_pid, uint32_t id)
{
    const struct loom_task *task = LOOM_NAMED(loom_task, index->table, tasks, id);
    uint32_t pid = id ? (uint32_t)task->pid : LOOM_UNKNOWN_ID;
    uint32_t tid = id ? (uint32_t)task->tid : LOOM_UNKNOWN_ID;
    uint64_t key = (uint64_t)pid << 32 | tid;
    size_t place = loom_map_get(&index->by_ids, key);
    if (place == LOOM_ABSENT) {
        place = index->threads.count;
        size_t sibling = loom_map_get(by_pid, pid);
        struct loom_hit_thread *thread = loom_list_add(&index->threads, sizeof *thread);
        if (!thread || !loom_map_set(&index->by_ids, key, place) ||
            !loom_map_set(by_pid, pid, place))
            return LOOM_ABSENT;
        *thread = (struct loom_hit_thread){pid, tid, loom_name_or_unknown(task->name),
                                           loom_name_or_unknown(task->process_name), LOOM_ABSENT};
        if (sibling != LOOM_ABSENT)
            thread->process_name =
                LOOM_AT(struct loom_hit_thread, index->threads, sibling)->process_name;
    }
    return loom_map_set(&index->by_task, id, place) ? place : LOOM_ABSENT;
}

bool loom_hit_index_build(struct loom_hit_index *index, const struct loom_profile *profile)
{
    struct loom_list hits = loom_profile_hits(profile);
    *index = (struct loom_hit_index){loom_profile_table(profile),
                                     .next = calloc(hits.count + 1, sizeof *index->next)};
    struct loom_map by_pid = {0};
    bool has_room = index->next;
    for (size_t i = hits.count; has_room && i--;) {
        uint32_t task = LOOM_AT(struct loom_hit, hits, i)->task;
        size_t place = loom_map_get(&index->by_task, task);
        if (place == LOOM_ABSENT)
            place = add_task(index, &by_pid, task);
        has_room = place != LOOM_ABSENT;
        if (has_room) {
            struct loom_hit_thread *thread = LOOM_AT(struct loom_hit_thread, index->threads, place);
            index->next[i] = thread->next;
            thread->next = i;
        }
    }
    loom_map_free(&by_pid);
    if (has_room)
        index->hits = hits;
    return has_room;
}

void loom_hit_index_free(struct loom_hit_index *index)
{
    loom_list_free(&index->threads);
    loom_map_free(&index->by_task);
    loom_map_free(&index->by_ids);
    free(index->next);
    *index = (struct loom_hit_index){0};
}

struct loom_hit_thread *loom_hit_index_thread_of(const struct loom_hit_index *index,
                                                 const struct loom_hit *hit)
{
    return LOOM_AT(struct loom_hit_thread, index->threads,
                   loom_map_get(&index->by_task, hit->task));
}

struct loom_hit_thread *loom_hit_index_find(const struct loom_hit_index *index, uint64_t pid,
                                            uint32_t tid)
{
    size_t place = loom_map_get(&index->by_ids, pid << 32 | tid);
    return place == LOOM_ABSENT ? NULL : LOOM_AT(struct loom_hit_thread, index->threads, place);
}

const struct loom_hit *loom_hit_index_take(const struct loom_hit_index *index,
                                           struct loom_hit_thread *thread, uint64_t time_ns)
{
    if (thread->next >= index->hits.count)
        return NULL;
    const struct loom_hit *hit = LOOM_AT(struct loom_hit, index->hits, thread->next);
    if (hit->time_ns >= time_ns)
        return NULL;
    thread->next = index->next[thread->next];
    return hit;
}

bool loom_weighs_time(const struct loom_stack_settings *settings)
{
    return settings->unit && strcmp(settings->unit, "ns") == 0;
}

uint64_t loom_hit_index_period(const struct loom_hit_index *index,
                               const struct loom_stack_settings *settings)
{
    if (settings->period)
        return settings->period;
    if (settings->frequency && loom_weighs_time(settings))
        return 1000000000 / settings->frequency;
    uint64_t weight = 0;
    LOOM_EACH(struct loom_hit, hit, index->hits)
        weight += hit->weight;
    return index->hits.count ? (weight + index->hits.count / 2) / index->hits.count : 0;
}
