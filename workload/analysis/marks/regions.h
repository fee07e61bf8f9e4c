/* What is known about the regions of a measurement. */
#ifndef LOOM_ANALYSIS_MARKS_REGIONS_H
#define LOOM_ANALYSIS_MARKS_REGIONS_H

#include "workload/analysis/rows/facts.h"
#include "workload/record/mpi_records.h"

struct loom_share {
    uint64_t time_ns;
    struct loom_list totals; /* one for each column */
};

/* One name on one thread. Its shares reach up to its latest end, or to where the thread was cut
 * or its process ended. */
struct loom_region {
    char *name;
    char *file; /* of a function */
    uint64_t line;
    uint64_t kind; /* as in a label */
    uint64_t tid;
    uint64_t calls;
    uint64_t unfinished;
    uint64_t until_ns; /* up to when an unfinished entry is counted */
    uint64_t stray_ends;
    uint64_t is_measured;        /* 0 if there was neither an end nor a cut */
    uint64_t is_clipped;         /* a selection's bound lies between two of its readings */
    struct loom_share inclusive; /* while at least one entry of the name was open */
    struct loom_share exclusive; /* while the latest open entry was one of them */
};

struct loom_process_regions {
    struct loom_header header;
    struct loom_run run;
    uint64_t mpi_rank;
    uint64_t mpi_size;        /* 0 unless it started MPI, with the interposer */
    struct loom_list offsets; /* struct loom_clock_offset */
    struct loom_list regions;
    struct loom_list functions; /* the same for calls; with no totals unless those have readings */
    uint64_t stray_ends;        /* that gave no name */
    uint64_t starts_late;       /* the earliest marks were rotated away */
    uint64_t has_ended;         /* its stream has, which it does unless the process is killed */
    uint64_t end_is_known;      /* and what was open counts up to it */
    uint64_t overhead_ns;       /* the tracer's, which the shares are without */
    struct loom_list problems;
};

/* One entry of a region, from its begin to its end. */
struct loom_span {
    char *name;
    uint64_t pid;
    uint64_t tid;
    uint64_t begin_ns;
    uint64_t end_ns;
};

/* What a reader has found since it was last asked. */
struct loom_mark_batch {
    struct loom_list processes;
    struct loom_list spans;
    uint64_t has_more;
};

/* One event over several threads. Those that could not count it get the others' rate. Ready for use
 * when zeroed. */
struct loom_total_sum {
    struct loom_total counted;
    bool is_counted;
    uint64_t missing_ns;
    uint64_t worst_missing; /* a status */
};

/* `time_ns` is what the part covers, counted or not. */
void loom_total_sum_add(struct loom_total_sum *sum, const struct loom_total *part,
                        uint64_t time_ns);
struct loom_total loom_total_sum_result(const struct loom_total_sum *sum);

extern const struct loom_schema loom_process_regions_schema;
extern const struct loom_schema loom_mark_batch_schema;

#endif
