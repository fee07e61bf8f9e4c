/* Writes a result that is held in memory as a recording. Its raw readings are gone by then, so the
 * stream holds the counts that were derived from them. */
#ifndef LOOM_ANALYSIS_STREAM_SAVING_H
#define LOOM_ANALYSIS_STREAM_SAVING_H

#include "workload/analysis/rows/table.h"
#include "workload/analysis/stacks/profile.h"
#include "workload/record/recording.h"

/* `times` and `cells`, of which there is one for each column, are laid out as in a table. */
int loom_save(const struct loom_destination *destination, const struct loom_facts *facts,
              const struct loom_bytes *times, const struct loom_cells *cells, bool differences,
              const struct loom_profile *profile, struct loom_error *error);

/* Appends the records of its names, its stacks and its samples. Returns how many are definitions.
 */
uint64_t loom_put_profile(struct loom_bytes *out, const struct loom_profile *profile);

#endif
