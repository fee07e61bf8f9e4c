#include "workload/analysis/marks/selection.h"

#include <stdlib.h>
#include <string.h>

#include "workload/analysis/marks/region_finder.h"
#include "workload/base/multimap.h"
#include "workload/base/text.h"

struct loom_trace_selection {
    struct loom_region_finder finder;
    struct loom_interval span;
    struct loom_list only_span;
    bool has_all_threads;
    struct loom_map threads; /* each is in it with its names, and without */

    char *region;                   /* or NULL */
    struct loom_multimap intervals; /* by each thread or process that entered it */
};

static uint64_t named_key(uint64_t pid, uint64_t tid, const char *name, const char *process_name)
{
    uint64_t key = loom_hash_text(loom_blend(pid, tid), name ? name : "");
    return loom_hash_text(loom_blend(key, 0), process_name ? process_name : "");
}

static bool add_entry(struct loom_region_finder *finder, const char *region, uint64_t pid,
                      uint64_t tid, uint64_t begin_ns, uint64_t end_ns)
{
    (void)region;
    struct loom_trace_selection *selection = (struct loom_trace_selection *)finder;
    struct loom_interval entry = loom_interval_within(selection->span, begin_ns, end_ns);
    if (entry.begin_ns >= entry.end_ns)
        return true;
    struct loom_interval *place =
        loom_multimap_add(&selection->intervals, loom_blend(pid, tid), sizeof entry);
    if (place)
        *place = entry;
    return place;
}

struct loom_trace_selection *loom_trace_selection_new(uint64_t begin_ns, uint64_t end_ns,
                                                      struct loom_error *error)
{
    struct loom_trace_selection *selection = malloc(sizeof *selection);
    if (selection)
        *selection = (struct loom_trace_selection){loom_region_finder_for(add_entry),
                                                   {begin_ns, end_ns},
                                                   {&selection->span, begin_ns < end_ns ? 1 : 0},
                                                   true};
    else
        loom_fail_memory(error);
    return selection;
}

void loom_trace_selection_drop_threads(struct loom_trace_selection *selection)
{
    selection->has_all_threads = false;
}

int loom_trace_selection_add_thread(struct loom_trace_selection *selection, uint64_t pid,
                                    uint64_t tid, const char *name, const char *process_name,
                                    struct loom_error *error)
{
    bool has_memory = loom_map_set(&selection->threads, loom_blend(pid, tid), 0) &&
                      loom_map_set(&selection->threads, named_key(pid, tid, name, process_name), 0);
    return has_memory ? 0 : loom_fail_memory(error);
}

struct loom_region_finder *loom_trace_selection_find_region(struct loom_trace_selection *selection,
                                                            const char *region,
                                                            struct loom_error *error)
{
    free(selection->region);
    selection->finder.only = selection->region = strdup(region);
    if (selection->region)
        return &selection->finder;
    loom_fail_memory(error);
    return NULL;
}

static int by_begin(const void *a, const void *b)
{
    uint64_t first = ((const struct loom_interval *)a)->begin_ns;
    uint64_t second = ((const struct loom_interval *)b)->begin_ns;
    return (first > second) - (first < second);
}

/* The entries of several threads overlap, and one that was resumed follows itself at once. */
static void merge(struct loom_list *intervals)
{
    struct loom_interval *last = intervals->items;
    qsort(last, intervals->count, sizeof *last, by_begin);
    LOOM_EACH(struct loom_interval, next, *intervals)
        if (next->begin_ns > last->end_ns)
            *++last = *next;
        else if (next->end_ns > last->end_ns)
            last->end_ns = next->end_ns;
    intervals->count = (size_t)(last - (struct loom_interval *)intervals->items) + 1;
}

int loom_trace_selection_end_region(struct loom_trace_selection *selection,
                                    struct loom_error *error)
{
    if (selection->finder.is_out_of_memory)
        return loom_fail_memory(error);
    LOOM_EACH(struct loom_list, intervals, selection->intervals.lists)
        merge(intervals);
    return 0;
}

const struct loom_list *loom_trace_selection_intervals(const struct loom_trace_selection *selection,
                                                       uint64_t pid, uint64_t tid)
{
    static const struct loom_list none;
    uint64_t thread = loom_blend(pid, tid);
    if (!selection->has_all_threads && loom_map_get(&selection->threads, thread) == LOOM_ABSENT)
        return &none;
    if (!selection->region)
        return &selection->only_span;
    const struct loom_list *own = loom_multimap_get(&selection->intervals, thread);
    return own->count ? own : loom_multimap_get(&selection->intervals, loom_blend(pid, 0));
}

bool loom_trace_selection_has_sample(const struct loom_trace_selection *selection, uint64_t pid,
                                     uint64_t tid, const char *name, const char *process_name,
                                     uint64_t time_ns)
{
    if (!selection->has_all_threads &&
        loom_map_get(&selection->threads, named_key(pid, tid, name, process_name)) == LOOM_ABSENT)
        return false;
    return loom_intervals_overlap(loom_trace_selection_intervals(selection, pid, tid), time_ns,
                                  time_ns + 1) > 0;
}

void loom_trace_selection_free(struct loom_trace_selection *selection)
{
    if (!selection)
        return;
    loom_region_finder_free(&selection->finder);
    loom_multimap_free(&selection->intervals);
    loom_map_free(&selection->threads);
    free(selection->region);
    free(selection);
}

size_t loom_intervals_find(const struct loom_list *intervals, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = intervals->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (LOOM_AT(struct loom_interval, *intervals, middle)->end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t loom_intervals_overlap(const struct loom_list *intervals, uint64_t begin_ns,
                                uint64_t end_ns)
{
    if (!intervals)
        return end_ns > begin_ns ? end_ns - begin_ns : 0;
    uint64_t sum = 0;
    for (size_t i = loom_intervals_find(intervals, begin_ns); i < intervals->count; i++) {
        struct loom_interval part =
            loom_interval_within(*LOOM_AT(struct loom_interval, *intervals, i), begin_ns, end_ns);
        if (part.begin_ns >= part.end_ns)
            break;
        sum += part.end_ns - part.begin_ns;
    }
    return sum;
}
