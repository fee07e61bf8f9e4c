/* The names that one process's stream has defined. Ready for use when zeroed. */
#ifndef LOOM_ANALYSIS_MARKS_LABELS_H
#define LOOM_ANALYSIS_MARKS_LABELS_H

#include "workload/base/map.h"
#include "workload/record/records.h"

struct loom_labels {
    struct loom_list list; /* struct loom_label */
    struct loom_map by_id;
    struct loom_bytes call_types; /* by id */
};

static inline unsigned loom_labels_call_type(const struct loom_labels *labels, uint32_t id)
{
    return id < labels->call_types.size ? labels->call_types.data[id] : LOOM_CALL_NO_TYPE;
}

/* Returns 0, -ENOMEM or -EBADMSG. */
int loom_labels_take(struct loom_labels *labels, const struct loom_frame *frame);

/* Its place in the list, where one that is unknown is added as "(lost)". LOOM_ABSENT if out of
 * memory. */
size_t loom_labels_find(struct loom_labels *labels, uint32_t id);

void loom_labels_free(struct loom_labels *labels);

#endif
