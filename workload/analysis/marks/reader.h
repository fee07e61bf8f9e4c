/* Reads what the probes wrote into a recording, a piece at a time. */
#ifndef LOOM_ANALYSIS_MARKS_READER_H
#define LOOM_ANALYSIS_MARKS_READER_H

#include "workload/analysis/marks/alignment.h"
#include "workload/analysis/marks/regions.h"
#include "workload/analysis/marks/selection.h"

struct loom_mark_reader;
struct loom_visitor;

struct loom_mark_reader *loom_mark_reader_open(const char *path, bool with_spans,
                                               struct loom_error *error);

/* Before the first read: shows all marks to `visitor`, which it borrows. */
void loom_mark_reader_visit(struct loom_mark_reader *reader, struct loom_visitor *visitor);

/* Before the first read: moves all times by these, which it takes over and zeroes. */
void loom_mark_reader_align(struct loom_mark_reader *reader, struct loom_alignments *alignments);

/* Before the first read: from then on, its sums and its visitor have only what is selected. A call
 * or a region that reaches beyond that is clipped, and is counted where it begins. It borrows
 * `selection`. */
void loom_mark_reader_select(struct loom_mark_reader *reader,
                             const struct loom_trace_selection *selection);

/* What it does to the times of a clock. */
struct loom_alignment loom_mark_reader_alignment(const struct loom_mark_reader *reader,
                                                 uint64_t clock);

/* Fills the zeroed `batch`, which the caller clears. Damage is no failure: it goes into the
 * process's problems. */
int loom_mark_reader_read(struct loom_mark_reader *reader, struct loom_mark_batch *batch,
                          struct loom_error *error);

/* Accepts NULL. */
void loom_mark_reader_free(struct loom_mark_reader *reader);

#endif
