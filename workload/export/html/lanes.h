/* The bars of a timeline: a lane for each thread, with a row for each depth. When there are too
 * many, neighbours that fit into one grain of time become one bar, and the grain doubles as often
 * as it must. A stay that is longer than the grain always keeps a bar of its own. */
#ifndef LOOM_EXPORT_HTML_LANES_H
#define LOOM_EXPORT_HTML_LANES_H

#include "workload/export/html/axis.h"

#define LOOM_MOST_DEPTH 24

struct loom_lane_owner {
    int32_t rank;
    uint64_t pid;
    uint32_t tid;
};

/* One call, or one entry of a region. */
struct loom_visit {
    uint64_t begin_ns;
    uint32_t label;
    bool is_resumed; /* it is the rest of one that had to be left for a moment */
};

/* Ready for use when zeroed, but for the first five members. `most_bars` must be well above the
 * number of rows that the two limits before it allow. */
struct loom_lanes {
    struct loom_exporter *exporter;
    struct loom_axis axis;
    size_t most_lanes;
    size_t most_depth;
    size_t most_bars;
    struct loom_list lanes;
    size_t bars;
    uint64_t grain_ns;
    size_t left_out; /* lanes */
    bool is_too_deep;
};

/* LOOM_ABSENT if there is no room for another. */
size_t loom_lanes_add(struct loom_lanes *lanes, struct loom_lane_owner owner);

/* A row's visits come in order of time. `lane` may be LOOM_ABSENT. */
void loom_lanes_take(struct loom_lanes *lanes, size_t lane, size_t depth,
                     const struct loom_visit *visit, uint64_t end_ns);

/* Three tables: what was reduced, the rows, and the bars of one after the other. */
void loom_lanes_write(const struct loom_lanes *lanes, struct loom_sink *sink);

void loom_lanes_free(struct loom_lanes *lanes);

#endif
