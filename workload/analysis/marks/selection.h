/* What a user has selected of one folder: for each thread, the intervals of time that count. Python
 * has resolved names and ranks to ids. Readers borrow it. */
#ifndef LOOM_ANALYSIS_MARKS_SELECTION_H
#define LOOM_ANALYSIS_MARKS_SELECTION_H

#include "workload/base/containers.h"
#include "workload/base/error.h"

struct loom_trace_selection;
struct loom_region_finder;

/* On the common clock, and without its end. */
struct loom_interval {
    uint64_t begin_ns;
    uint64_t end_ns;
};

/* A span of time, on all threads. */
struct loom_trace_selection *loom_trace_selection_new(uint64_t begin_ns, uint64_t end_ns,
                                                      struct loom_error *error);

/* From now on it has only the threads that are added. */
void loom_trace_selection_drop_threads(struct loom_trace_selection *selection);

/* Its marks are selected, and those of its samples that have these two names. */
int loom_trace_selection_add_thread(struct loom_trace_selection *selection, uint64_t pid,
                                    uint64_t tid, const char *name, const char *process_name,
                                    struct loom_error *error);

/* Narrows the time to that in which `region` was open, as the finder goes on to find it. That is a
 * part of the selection. loom_trace_selection_end_region() follows its last entry. */
struct loom_region_finder *loom_trace_selection_find_region(struct loom_trace_selection *selection,
                                                            const char *region,
                                                            struct loom_error *error);

int loom_trace_selection_end_region(struct loom_trace_selection *selection,
                                    struct loom_error *error);

/* Of struct loom_interval, in order and apart. Empty if the thread is not selected. */
const struct loom_list *loom_trace_selection_intervals(const struct loom_trace_selection *selection,
                                                       uint64_t pid, uint64_t tid);

bool loom_trace_selection_has_sample(const struct loom_trace_selection *selection, uint64_t pid,
                                     uint64_t tid, const char *name, const char *process_name,
                                     uint64_t time_ns);

/* Accepts NULL. */
void loom_trace_selection_free(struct loom_trace_selection *selection);

/* The index of the first interval that ends after `time_ns`, or their count. */
size_t loom_intervals_find(const struct loom_list *intervals, uint64_t time_ns);

/* How much of that time is in them. NULL stands for all time. */
uint64_t loom_intervals_overlap(const struct loom_list *intervals, uint64_t begin_ns,
                                uint64_t end_ns);

static inline struct loom_interval loom_interval_within(struct loom_interval interval,
                                                        uint64_t begin_ns, uint64_t end_ns)
{
    return (struct loom_interval){interval.begin_ns > begin_ns ? interval.begin_ns : begin_ns,
                                  interval.end_ns < end_ns ? interval.end_ns : end_ns};
}

#endif
