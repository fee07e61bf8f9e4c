/* Reads the record stream of a measurement into its facts and its table of rows. */
#ifndef LOOM_ANALYSIS_STREAM_TIMELINE_H
#define LOOM_ANALYSIS_STREAM_TIMELINE_H

#include "workload/analysis/rows/table.h"
#include "workload/record/recording.h"

struct loom_profile;
struct loom_timeline;

/* With `differences`, a row holds what was counted since the row before. NULL if out of memory. */
struct loom_timeline *loom_timeline_new(bool differences);
void loom_timeline_free(struct loom_timeline *timeline);

/* From now on `observer` sees each record, just before the timeline does. */
void loom_timeline_observe(struct loom_timeline *timeline,
                           void (*observer)(void *context, const struct loom_frame *frame),
                           void *context);

/* Makes `recording` the observer. It is borrowed. */
void loom_timeline_record(struct loom_timeline *timeline, struct loom_recording *recording);

/* From now on `profile`, which is borrowed, gets the sampled stacks. Without one, only their tally
 * is kept. */
void loom_timeline_keep_stacks(struct loom_timeline *timeline, struct loom_profile *profile);

/* Before the first feed: only the rows in this span count. See struct loom_row_span. */
void loom_timeline_select(struct loom_timeline *timeline, uint64_t begin_ns, uint64_t end_ns);

/* Takes the next bytes of the stream. A failure record becomes `error`. After a failure, all that
 * came before it is still there. */
int loom_timeline_feed(struct loom_timeline *timeline, const void *data, size_t size,
                       struct loom_error *error);

/* What is fed next is the start of a stored file, the first or a further part. In such a file,
 * damage and failure records are no errors: they go into the facts, and reading resumes at the next
 * record. */
void loom_timeline_begin_file(struct loom_timeline *timeline, const char *name);

/* The next part was rotated away while the earlier ones were read. */
void loom_timeline_skip_part(struct loom_timeline *timeline);

/* The file has no more bytes. This may still find records, behind damage. */
int loom_timeline_end_file(struct loom_timeline *timeline, struct loom_error *error);

/* There is no further file in the open `folder`. */
void loom_timeline_end_folder(struct loom_timeline *timeline, int folder);

enum loom_stage loom_timeline_stage(const struct loom_timeline *timeline);

/* Borrowed, and up to date until the next feed. */
const struct loom_facts *loom_timeline_facts(struct loom_timeline *timeline);

struct loom_table *loom_timeline_table(struct loom_timeline *timeline);

#endif
