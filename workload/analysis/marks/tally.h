/* Adds up the marks in the stream of one process's probe, for each thread and name. */
#ifndef LOOM_ANALYSIS_MARKS_TALLY_H
#define LOOM_ANALYSIS_MARKS_TALLY_H

#include "workload/analysis/marks/alignment.h"
#include "workload/analysis/marks/regions.h"
#include "workload/analysis/marks/selection.h"
#include "workload/analysis/marks/visitor.h"

struct loom_tally;

/* Each region that ends is appended to `spans`, a list of struct loom_span, unless that is NULL.
 * With a visitor, nothing is added up unless it asks. Returns NULL if out of memory. */
struct loom_tally *loom_tally_new(struct loom_list *spans, struct loom_visitor *visitor);
void loom_tally_free(struct loom_tally *tally);

/* Before the first record. It borrows `alignments`. */
void loom_tally_align(struct loom_tally *tally, const struct loom_alignments *alignments);

/* Likewise. It borrows `selection`, which may be NULL. */
void loom_tally_select(struct loom_tally *tally, const struct loom_trace_selection *selection);

/* Takes the next record. What is wrong with it goes into the report. A header from another process,
 * as a fork writes one, starts everything afresh. */
void loom_tally_take(struct loom_tally *tally, const struct loom_frame *frame);

/* Takes a slot of the tail, after the whole stream. It may be empty, or in the stream already. */
void loom_tally_take_slot(struct loom_tally *tally, const struct loom_slot *slot);

/* The stream's header, if the stream has no End and nothing is missing from it up to the process's
 * end. Otherwise NULL, and that end says nothing about what is open. */
const struct loom_header *loom_tally_awaits_end(const struct loom_tally *tally);

/* Nothing more will come. Unless `end_ns` is 0, the process ended then, on the clock of its marks,
 * and what is open counts up to there if the tally awaits that. */
void loom_tally_finish(struct loom_tally *tally, uint64_t end_ns);

/* Whether the process or its recorder has closed the stream, so that it needs no tail. */
bool loom_tally_is_whole(const struct loom_tally *tally);

/* When the recorder saw the process end, on the clock of its marks, or 0. */
uint64_t loom_tally_gone_at(const struct loom_tally *tally);

/* For a problem by which marks are missing, or may be. */
void loom_tally_note(struct loom_tally *tally, const char *problem);

/* Fills the zeroed `report`, which the caller clears. Returns 0 or -ENOMEM. */
int loom_tally_report(struct loom_tally *tally, struct loom_process_regions *report);

/* Forgets what has been added up so far. Open regions stay open. */
void loom_tally_reset(struct loom_tally *tally);

#endif
