/* The samples that fell into each region. Unlike a selection, it has all regions after one reading,
 * and its memory grows with the samples, and not with the regions' entries. */
#ifndef LOOM_ANALYSIS_STACKS_REGION_FILTER_H
#define LOOM_ANALYSIS_STACKS_REGION_FILTER_H

#include "workload/analysis/marks/region_finder.h"
#include "workload/analysis/stacks/subset.h"

struct loom_region_filter;

/* It borrows `profile`, as a subset does. */
struct loom_region_filter *loom_region_filter_new(const struct loom_profile *profile,
                                                  struct loom_error *error);

/* The part of `filter` that takes the entries in the folder of `rank`, until the next such call. */
struct loom_region_finder *loom_region_filter_finder(struct loom_region_filter *filter,
                                                     uint64_t rank);

struct loom_subset *loom_region_filter_select(const struct loom_region_filter *filter,
                                              const struct loom_subset *subset, const char *region,
                                              struct loom_error *error);

/* Accepts NULL. */
void loom_region_filter_free(struct loom_region_filter *filter);

#endif
