/* Reads the record stream of a measurement, and turns its rows into columns of counts. */
#ifndef LOOM_ANALYSIS_TIMELINE_H
#define LOOM_ANALYSIS_TIMELINE_H

#include "workload/analysis/formula.h"

enum loom_stage {
    LOOM_STAGE_EMPTY,
    LOOM_STAGE_DESCRIBED, /* the columns are known */
    LOOM_STAGE_RUNNING,
    LOOM_STAGE_ENDED,
};

enum loom_status {
    LOOM_STATUS_EXACT,
    LOOM_STATUS_ESTIMATED,
    LOOM_STATUS_NOT_COUNTED,
    LOOM_STATUS_UNSUPPORTED,
};

struct loom_total {
    uint64_t status;
    int64_t count;
    int64_t raw;
    uint64_t running_ns;
    uint64_t lost_ns; /* enabled, but not on the PMU */
};

/* Where a measurement stands after the records that were read so far. */
struct loom_progress {
    struct loom_list totals;
    uint64_t time_ns;
    uint64_t missed;
};

extern const struct loom_schema loom_total_schema;
extern const struct loom_schema loom_progress_schema;

/* One column of the rows that wait to be taken. All are empty if the event is unsupported. `raw`
 * and `coverage` start at the first row that is not exact: before it they are the count, and 1. */
struct loom_cells {
    struct loom_bytes counts;   /* int64_t, or LOOM_MISSING */
    struct loom_bytes raw;      /* int64_t */
    struct loom_bytes coverage; /* double: the share of the interval that was counted */
};

struct loom_timeline;

/* With `differences`, a row holds what was counted since the row before. NULL if out of memory. */
struct loom_timeline *loom_timeline_new(bool differences);
void loom_timeline_free(struct loom_timeline *timeline);

/* Takes the next bytes of the stream. A failure record becomes `error`. After a failure, all that
 * came before it is still there. */
int loom_timeline_feed(struct loom_timeline *timeline, const void *data, size_t size,
                       struct loom_error *error);

enum loom_stage loom_timeline_stage(const struct loom_timeline *timeline);

/* Borrowed. Each is zeroed until its record has come. */
const struct loom_header *loom_timeline_header(const struct loom_timeline *timeline);
const struct loom_run *loom_timeline_run(const struct loom_timeline *timeline);
const struct loom_started *loom_timeline_started(const struct loom_timeline *timeline);
const struct loom_end *loom_timeline_end(const struct loom_timeline *timeline);
const struct loom_progress *loom_timeline_progress(struct loom_timeline *timeline);

/* The rows that wait, with their times as seconds in doubles. Take them by setting the sizes to 0.
 */
struct loom_bytes *loom_timeline_times(struct loom_timeline *timeline);
struct loom_cells *loom_timeline_cells(struct loom_timeline *timeline, size_t column);

#endif
