/* One lane of a process's stream. Its marks are either added up or shown to a visitor. */
#ifndef LOOM_ANALYSIS_MARKS_TRACK_H
#define LOOM_ANALYSIS_MARKS_TRACK_H

#include "workload/analysis/marks/accumulator.h"
#include "workload/analysis/marks/alignment.h"
#include "workload/analysis/marks/clipper.h"
#include "workload/analysis/marks/labels.h"
#include "workload/analysis/marks/regions.h"
#include "workload/analysis/marks/visitor.h"
#include "workload/calls/nester.h"
#include "workload/calls/overhead.h"

/* What the tracks of one process share. */
struct loom_process {
    struct loom_header header;
    struct loom_run run;
    struct loom_table table; /* for its formulas */
    struct loom_labels labels;
    struct loom_communicators communicators;
    struct loom_alignment alignment;
    const struct loom_trace_selection *selection; /* or NULL */
    struct loom_list *spans;                      /* or NULL */
    struct loom_visitor *visitor;                 /* or NULL */
    bool is_off; /* the program has switched recording off, for all threads */
    uint64_t switched_ns;
    bool is_out_of_memory;
};

struct loom_track {
    struct loom_process *process;
    size_t index;
    uint32_t tid;
    uint32_t next_sequence;
    struct loom_decoder decoder;
    struct loom_overhead overhead;
    struct loom_accumulator regions;
    struct loom_accumulator functions;
    struct loom_nester nester;
    struct loom_clipper clipper; /* it has no intervals unless there is a selection */
    uint64_t time;               /* the latest that the visitor has seen */
    bool has_reading;
};

void loom_track_init(struct loom_track *track, struct loom_process *process, size_t index,
                     const struct loom_chunk *first);

/* Takes the marks of one record. Returns 0, -ENOMEM, or -EBADMSG. */
int loom_track_read(struct loom_track *track, const uint8_t *marks, size_t size);

/* The thread made no further mark until its process ended, and what is open counts up to then. */
void loom_track_run_on(struct loom_track *track, uint64_t end_ns);

/* No further marks follow from those so far. Open calls count up to the last mark. */
void loom_track_break(struct loom_track *track);

/* Appends its regions and its functions. */
int loom_track_report(struct loom_track *track, struct loom_process_regions *report);

void loom_track_free(struct loom_track *track);

#endif
