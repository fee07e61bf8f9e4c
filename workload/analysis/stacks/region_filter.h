/* Finds the samples that fell into each region: those of its thread, or of its whole process, as
 * its scope says. Its memory grows with those samples, and not with the regions' entries. */
#ifndef LOOM_ANALYSIS_STACKS_REGION_FILTER_H
#define LOOM_ANALYSIS_STACKS_REGION_FILTER_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/stacks/subset.h"

struct loom_region_filter;

/* It borrows `profile`, as a subset does. */
struct loom_region_filter *loom_region_filter_new(const struct loom_profile *profile,
                                                  struct loom_error *error);

/* Before the first read of `reader`, which is of the folder of `rank`, and borrows `filter`. */
void loom_region_filter_watch(struct loom_region_filter *filter, struct loom_mark_reader *reader,
                              uint64_t rank);

/* Adds an entry that never ended, to the folder that was watched last. A `tid` of 0 is all threads.
 */
void loom_region_filter_add_endless(struct loom_region_filter *filter, const char *region,
                                    uint64_t pid, uint64_t tid, uint64_t begin_ns);

struct loom_subset *loom_region_filter_select(const struct loom_region_filter *filter,
                                              const struct loom_subset *subset, const char *region,
                                              struct loom_error *error);

/* Accepts NULL. */
void loom_region_filter_free(struct loom_region_filter *filter);

#endif
