#include "workload/analysis/stacks/region_filter.h"

#include <stdlib.h>

#include "workload/analysis/marks/visitor.h"
#include "workload/base/keyed.h"
#include "workload/base/text.h"

struct key {
    uint64_t owner; /* a thread or a process */
    uint64_t time_ns;
    const struct loom_hit *hit;
};

/* Of one region on one thread. */
struct presence {
    uint64_t depth;
    uint64_t since_ns;
};

struct loom_stays {
    struct loom_visitor visitor;
    const struct loom_profile *profile;
    struct key *keys[2];      /* sorted by process and by thread, when first needed */
    struct loom_list regions; /* for each, a list of pointers to hits */
    struct loom_map by_name;
    bool is_out_of_memory;

    /* Of the process that is being read. */
    uint64_t rank;
    uint64_t pid;
    bool is_per_thread;
    struct loom_list presences;
    struct loom_map by_thread_and_label;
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

static struct key *sort_hits(const struct loom_profile *profile, bool by_thread)
{
    struct loom_list hits = loom_profile_hits(profile);
    struct loom_list tasks = loom_profile_table(profile)->names.tasks;
    struct key *keys = calloc(hits.count + 1, sizeof *keys);
    if (!keys)
        return NULL;
    for (size_t i = 0; i < hits.count; i++) {
        const struct loom_hit *hit = LOOM_AT(struct loom_hit, hits, i);
        const struct loom_task *task = LOOM_AT(struct loom_task, tasks, hit->task);
        keys[i] = (struct key){owner_of(task->rank, task->pid, by_thread ? task->tid : 0),
                               hit->time_ns, hit};
    }
    qsort(keys, hits.count, sizeof *keys, by_owner_and_time);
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

static bool add_stay(struct loom_stays *stays, const char *region, uint64_t pid, uint64_t tid,
                     uint64_t begin_ns, uint64_t end_ns)
{
    struct key **keys = &stays->keys[tid != 0];
    if (!*keys && !(*keys = sort_hits(stays->profile, tid != 0)))
        return false;
    size_t count = loom_profile_hits(stays->profile).count;
    uint64_t owner = owner_of(stays->rank, pid, tid);
    const struct key *key = *keys + count_before(*keys, count, (struct key){owner, begin_ns});
    struct loom_list *hits = NULL;
    for (; key < *keys + count && key->owner == owner && key->time_ns < end_ns; key++) {
        if (!hits)
            hits = loom_keyed_item(&stays->by_name, loom_hash_text(0, region), &stays->regions,
                                   sizeof *hits);
        const struct loom_hit **slot =
            hits ? loom_list_add(hits, sizeof(const struct loom_hit *)) : NULL;
        if (!slot)
            return false;
        *slot = key->hit;
    }
    return true;
}

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    (void)table;
    struct loom_stays *stays = (struct loom_stays *)visitor;
    stays->pid = header->pid;
    stays->is_per_thread = run->probe.per_thread;
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct loom_stays *stays = (struct loom_stays *)visitor;
    if (moment->step->kind > LOOM_MARK_END)
        return;
    struct presence *presence = loom_keyed_item(
        &stays->by_thread_and_label, (uint64_t)moment->thread_index << 32 | moment->label_index,
        &stays->presences, sizeof *presence);
    if (!presence) {
        stays->is_out_of_memory = true;
    } else if (moment->step->kind != LOOM_MARK_END) {
        if (presence->depth++ == 0)
            presence->since_ns = *moment->now;
    } else if (presence->depth && --presence->depth == 0) {
        stays->is_out_of_memory |=
            !add_stay(stays, moment->label->text, stays->pid,
                      stays->is_per_thread ? moment->tid : 0, presence->since_ns, *moment->now);
    }
}

static void end_process(struct loom_visitor *visitor)
{
    struct loom_stays *stays = (struct loom_stays *)visitor;
    loom_list_free(&stays->presences);
    loom_map_free(&stays->by_thread_and_label);
}

struct loom_stays *loom_stays_new(const struct loom_profile *profile, struct loom_error *error)
{
    struct loom_stays *stays = malloc(sizeof *stays);
    if (stays)
        *stays = (struct loom_stays){{begin_process, visit, end_process}, profile};
    else
        loom_fail_memory(error);
    return stays;
}

void loom_stays_watch(struct loom_stays *stays, struct loom_mark_reader *reader, uint64_t rank)
{
    stays->rank = rank;
    loom_mark_reader_visit(reader, &stays->visitor);
}

void loom_stays_add_endless(struct loom_stays *stays, const char *region, uint64_t pid,
                            uint64_t tid, uint64_t begin_ns)
{
    stays->is_out_of_memory |= !add_stay(stays, region, pid, tid, begin_ns, UINT64_MAX);
}

struct loom_subset *loom_stays_select(const struct loom_stays *stays,
                                      const struct loom_subset *subset, const char *region,
                                      struct loom_error *error)
{
    if (stays->is_out_of_memory) {
        loom_fail_memory(error);
        return NULL;
    }
    size_t index = loom_map_get(&stays->by_name, loom_hash_text(0, region));
    struct loom_list hits = {0};
    if (index != LOOM_ABSENT)
        hits = *LOOM_AT(struct loom_list, stays->regions, index);
    return loom_subset_among(subset, hits, error);
}

void loom_stays_free(struct loom_stays *stays)
{
    if (!stays)
        return;
    end_process(&stays->visitor);
    free(stays->keys[0]);
    free(stays->keys[1]);
    LOOM_EACH(struct loom_list, hits, stays->regions)
        loom_list_free(hits);
    loom_list_free(&stays->regions);
    loom_map_free(&stays->by_name);
    free(stays);
}
