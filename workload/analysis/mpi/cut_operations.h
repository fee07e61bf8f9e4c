/* Finds the MPI operations of which a selection leaves only a part: one end of a message, a request
 * without its completion, or a collective on only some of its ranks. Readers of a trace pair those
 * parts by their order, so a trace must have all of an operation or nothing. */
#ifndef LOOM_ANALYSIS_MPI_CUT_OPERATIONS_H
#define LOOM_ANALYSIS_MPI_CUT_OPERATIONS_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/marks/visitor.h"

struct loom_cut_operations;

struct loom_cut_operations *loom_cut_operations_new(struct loom_error *error);

/* For each folder, before its reader's first read. The reader borrows `cut`. */
void loom_cut_operations_watch(struct loom_cut_operations *cut, struct loom_mark_reader *reader);

/* After the last read of the last folder. */
int loom_cut_operations_finish(struct loom_cut_operations *cut, struct loom_error *error);

/* Whether a message in a second reading is of such an operation. */
bool loom_cut_operations_have(const struct loom_cut_operations *cut,
                              const struct loom_moment *moment);

/* Accepts NULL. */
void loom_cut_operations_free(struct loom_cut_operations *cut);

#endif
