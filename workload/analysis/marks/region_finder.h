/* Finds the times in which regions were open: for their thread, or for their whole process, as
 * their scope says. Marks and samples are both selected by these. */
#ifndef LOOM_ANALYSIS_MARKS_REGION_FINDER_H
#define LOOM_ANALYSIS_MARKS_REGION_FINDER_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/marks/visitor.h"
#include "workload/base/map.h"

struct loom_region_finder;

/* Takes an outermost entry. A `tid` of 0 is all threads. False if out of memory. */
typedef bool loom_entry_handler(struct loom_region_finder *finder, const char *region, uint64_t pid,
                                uint64_t tid, uint64_t begin_ns, uint64_t end_ns);

/* It is the first member of its owner, and holds memory only while a process is being read. */
struct loom_region_finder {
    struct loom_visitor visitor;
    loom_entry_handler *take;
    const char *only; /* borrowed; NULL for all regions */
    bool is_out_of_memory;

    uint64_t pid;
    bool is_per_thread;
    struct loom_list open;
    struct loom_map by_thread_and_label;
};

struct loom_region_finder loom_region_finder_for(loom_entry_handler *take);

/* Adds an entry that never ended, which no reader finds. */
void loom_region_finder_add_endless(struct loom_region_finder *finder, const char *region,
                                    uint64_t pid, uint64_t tid, uint64_t begin_ns);

/* Before the first read of `reader`, which borrows `finder`. */
void loom_region_finder_watch(struct loom_region_finder *finder, struct loom_mark_reader *reader);

void loom_region_finder_free(struct loom_region_finder *finder);

#endif
