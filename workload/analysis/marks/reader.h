/* Reads what the probes wrote into a recording, a piece at a time. */
#ifndef LOOM_ANALYSIS_MARKS_READER_H
#define LOOM_ANALYSIS_MARKS_READER_H

#include "workload/analysis/marks/alignment.h"
#include "workload/analysis/marks/regions.h"

struct loom_survey;
struct loom_visitor;

struct loom_survey *loom_survey_open(const char *path, bool with_spans, struct loom_error *error);

/* Before the first read: shows all marks to `visitor`, which it borrows. */
void loom_survey_visit(struct loom_survey *survey, struct loom_visitor *visitor);

/* Before the first read: moves all times by these, which it takes over and zeroes. */
void loom_survey_align(struct loom_survey *survey, struct loom_alignments *alignments);

/* What it does to the times of a clock. */
struct loom_alignment loom_survey_alignment(const struct loom_survey *survey, uint64_t clock);

/* Fills the zeroed `findings`, which the caller clears. Damage is no failure: it goes into the
 * process's problems. */
int loom_survey_read(struct loom_survey *survey, struct loom_findings *findings,
                     struct loom_error *error);

/* Accepts NULL. */
void loom_survey_free(struct loom_survey *survey);

#endif
