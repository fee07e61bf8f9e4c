/* The bars of a timeline: a lane for each thread, with a row for each depth. When there are too
 * many, neighbours that fit into one grain of time become one bar, and the grain doubles as often
 * as it must. A visit that is longer than the grain always keeps a bar of its own. */
#ifndef LOOM_EXPORT_HTML_LANES_H
#define LOOM_EXPORT_HTML_LANES_H

#include "workload/export/html/axis.h"

struct loom_lane_owner {
    int64_t rank;
    uint64_t pid;
    uint64_t tid;
};

/* One call, or one entry of a region. */
struct loom_visit {
    uint64_t begin_ns;
    uint64_t function;
    bool is_resumed; /* it is the rest of one that had to be left for a moment */
};

/* Ready for use when zeroed, but for the first five members. `most_bars` must be well above the
 * number of rows that the two limits before it allow. */
struct loom_lanes {
    struct loom_exporter *exporter;
    struct loom_axis axis;
    size_t most_lanes;
    uint64_t most_depth;
    size_t most_bars;
    struct loom_list lanes;
    size_t bars;
    uint64_t grain_ns;
    uint64_t left_out; /* lanes */
    uint64_t is_too_deep;
};

extern const struct loom_schema loom_lanes_schema;

/* LOOM_ABSENT if there is no room for another. */
size_t loom_lanes_add(struct loom_lanes *lanes, struct loom_lane_owner owner);

/* A row's visits come in order of time. `lane` may be LOOM_ABSENT. */
void loom_lanes_enter(struct loom_lanes *lanes, size_t lane, size_t depth, struct loom_visit visit);
void loom_lanes_leave(struct loom_lanes *lanes, size_t lane, size_t depth, uint64_t end_ns);

#endif
