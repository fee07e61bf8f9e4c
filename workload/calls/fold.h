/* Folds any number of marks into a few that give the same call tree: each path is entered once,
 * with a note of how often it really was. So a profile needs no format of its own, and further
 * marks can follow the folded ones. The folded times are without the tracer's overhead. */
#ifndef LOOM_CALLS_FOLD_H
#define LOOM_CALLS_FOLD_H

#include "workload/base/map.h"
#include "workload/record/marks.h"

/* Ready for use when zeroed, but for the first members, of which two are as in a decoder. */
struct loom_fold {
    size_t width;
    bool calls_have_readings;
    const uint8_t *call_types; /* for each id that the marks have, or NULL */
    struct loom_list lanes;
    struct loom_map lanes_by_id;
    bool has_failed;
};

/* Takes a record of marks. */
void loom_fold_take(struct loom_fold *fold, const struct loom_frame *marks);

/* Appends one record for each lane, which stands for all that it has had. False if there is no
 * memory for that, or a tree is too large for a record. */
bool loom_fold_write(struct loom_fold *fold, struct loom_bytes *out);

void loom_fold_free(struct loom_fold *fold);

#endif
