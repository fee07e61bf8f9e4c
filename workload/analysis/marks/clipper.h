/* Follows one thread from mark to mark, with a clock and counters that run only in its selected
 * intervals. */
#ifndef LOOM_ANALYSIS_MARKS_CLIPPER_H
#define LOOM_ANALYSIS_MARKS_CLIPPER_H

#include "workload/analysis/marks/selection.h"

/* Ready for loom_clipper_begin() when zeroed, but for `intervals`. */
struct loom_clipper {
    const struct loom_list *intervals;
    size_t next; /* the first that has not ended */
    bool is_inside;
    bool has_time;
    uint64_t time_ns;     /* where it stands */
    uint64_t overhead_ns; /* the tracer's share of all time up to there */

    uint64_t selected_ns; /* so far, without the tracer's share */
    uint64_t selected_overhead_ns;
    uint64_t *selected; /* the time of the last mark, and the counts that were selected so far */

    uint64_t *reading;   /* the last one, after its time */
    uint64_t read_at_ns; /* `selected_ns` by then */
    bool was_inside;     /* for some of the time since */
    bool was_outside;
};

/* `width` is that of a mark. False if out of memory. */
bool loom_clipper_begin(struct loom_clipper *clipper, size_t width);

/* Moves towards a mark. Returns true if it stopped at a bound on the way, and is to be called
 * again. Between two marks, the tracer's share is spread evenly. */
bool loom_clipper_advance(struct loom_clipper *clipper, uint64_t time_ns, uint64_t overhead_ns);

/* Takes the reading of the mark that it has reached. If a bound lies between this and the last one,
 * nothing tells on which side the events fell: it drops them, and returns the selected time for
 * which there are no counts. Otherwise it returns 0. */
uint64_t loom_clipper_take_reading(struct loom_clipper *clipper, const uint64_t *now, size_t width);

/* It can begin again afterwards. */
void loom_clipper_rest(struct loom_clipper *clipper);

#endif
