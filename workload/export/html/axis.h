/* What the parts of a digest share: the time axis. */
#ifndef LOOM_EXPORT_HTML_AXIS_H
#define LOOM_EXPORT_HTML_AXIS_H

#include "workload/export/format.h"

#define LOOM_MOST_STEPS 65536

struct loom_axis {
    uint64_t start_ns;
    uint64_t step_ns;
    uint64_t length_ns;
};

/* The nearest point of the axis, from its start. */
static inline uint64_t loom_axis_clamp(const struct loom_axis *axis, uint64_t time_ns)
{
    uint64_t offset = time_ns > axis->start_ns ? time_ns - axis->start_ns : 0;
    return offset < axis->length_ns ? offset : axis->length_ns;
}

static inline bool loom_axis_has(const struct loom_axis *axis, uint64_t time_ns)
{
    return time_ns - axis->start_ns < axis->length_ns;
}

#endif
