/* What the final counts of a program lack. */
#ifndef LOOM_SAMPLER_SHORTFALL_H
#define LOOM_SAMPLER_SHORTFALL_H

#include "workload/counters/counters.h"
#include "workload/launch/launch.h"

/* After the last reading: appends a record for each loss that the keeper or the CPU time shows. It
 * may wait a moment for what the program has left running. Returns 1 if that has ended, and its
 * little work belongs in the counts, which have been fetched again; otherwise 0 or -errno. Without
 * a program it does nothing. A program of which less than a quarter was counted becomes hidden. */
int loom_put_shortfalls(struct loom_bytes *out, struct loom_launch *launch,
                        struct loom_counters *counters, struct loom_error *error);

#endif
