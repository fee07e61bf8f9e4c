/* Finds when a process ended whose probe could not say so, because it was killed or replaced. */
#ifndef LOOM_ANALYSIS_MARKS_ENDS_H
#define LOOM_ANALYSIS_MARKS_ENDS_H

#include "workload/record/records.h"

/* Of one folder. Ready for use when zeroed. */
struct loom_ends {
    bool has_read_samples;
    uint64_t clock; /* as in a header */
    struct loom_started started;
    uint64_t final_ns; /* of the final row, or 0 */
};

/* Of the probe whose stream has `header`. `next` is the name of the next probe's first file among
 * the sorted `names` of the open `folder`, or "". `seen_ns` is what its stream says, or 0. Returns
 * a time on the probe's clock, or 0 if the recording does not tell. */
uint64_t loom_ends_find(struct loom_ends *ends, int folder, const struct loom_list *names,
                        const struct loom_header *header, const char *next, uint64_t seen_ns);

#endif
