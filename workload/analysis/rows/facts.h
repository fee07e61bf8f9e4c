/* All that is known about a measurement, apart from its rows. */
#ifndef LOOM_ANALYSIS_ROWS_FACTS_H
#define LOOM_ANALYSIS_ROWS_FACTS_H

#include "workload/record/family_records.h"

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

struct loom_thread_totals {
    uint64_t tid;
    char *name;
    struct loom_list totals;
};

/* Where a measurement stands after the records that were read so far. */
struct loom_progress {
    struct loom_list totals;
    uint64_t time_ns;
    uint64_t missed;
    struct loom_list threads;
    uint64_t starts_late; /* the first rows are not there: rotated away, or before a client came */
    uint64_t missed_starts_late; /* nor is their number, in a recording of the first release */
};

/* If only the rows in a span of time were read, the progress is theirs. The end's figures are not.
 */
struct loom_selected_rows {
    uint64_t is_set;
    uint64_t rows;
    uint64_t begin_ns; /* of the time that they cover, which is that of the row before them */
};

/* Each part is zeroed until its record has come. */
struct loom_facts {
    uint64_t stage;
    struct loom_header header;
    struct loom_run run;
    struct loom_started started;
    struct loom_progress progress;
    struct loom_end end;
    struct loom_list problems; /* sentences about what was damaged or failed */
    struct loom_stack_tally stacks;
    struct loom_list losses; /* struct loom_loss: what the recorder knew to be missing */
    struct loom_selected_rows span;
};

extern const struct loom_schema loom_total_schema;
extern const struct loom_schema loom_thread_totals_schema;
extern const struct loom_schema loom_progress_schema;
extern const struct loom_schema loom_facts_schema;

#endif
