/* Sees every call and region of a recording, well nested, one process after the other. */
#ifndef LOOM_ANALYSIS_MARKS_VISITOR_H
#define LOOM_ANALYSIS_MARKS_VISITOR_H

#include "workload/analysis/marks/communicators.h"
#include "workload/analysis/rows/table.h"
#include "workload/record/marks.h"

/* Borrowed for one call of the visitor. */
struct loom_moment {
    const struct loom_step *step; /* as a nester gives it: see workload/calls/nester.h */
    const struct loom_label *label;
    size_t label_index;  /* the process's labels are numbered from 0, though not in order of use */
    size_t thread_index; /* and so are its threads, in order of their first moments, or with gaps */
    uint32_t tid;
    const uint64_t *now;  /* the time, which never goes back in a thread, and the latest reading */
    bool has_reading;     /* that reading was taken now */
    uint64_t overhead_ns; /* the tracer's share of the thread's time so far, which sums leave out */
    const struct loom_communicators *communicators; /* that the process has defined so far */

    /* With a selection, what is open is left where a selected interval ends, and resumed where one
     * begins. Such a moment `is_bound`. Unless it has a reading, the counts of what it leaves or
     * resumes are unknown. */
    bool is_bound;
    bool is_unselected;                /* only a visitor that `wants_unselected` sees these */
    const struct loom_list *intervals; /* the thread's, borrowed from the selection; or NULL */
};

/* The threads of a process take turns, a record at a time. By its end, each has left all that it
 * entered. The facts and the table, which has the formulas of the run's columns, last until then.
 */
struct loom_visitor {
    void (*begin_process)(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table); /* or NULL */
    void (*visit)(struct loom_visitor *visitor, const struct loom_moment *moment);
    void (*end_process)(struct loom_visitor *visitor);
    bool wants_sums; /* the marks are added up as well, so that both are of one reading */
    bool has_ended;  /* is set for end_process: the stream has its End, so it was not killed */
    bool wants_unselected; /* it is well nested without these moments, and without the bounds */
};

#endif
