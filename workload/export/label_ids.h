/* Numbers labels across processes: those with the same text, file, line and kind are one. */
#ifndef LOOM_EXPORT_LABEL_IDS_H
#define LOOM_EXPORT_LABEL_IDS_H

#include "workload/analysis/marks/visitor.h"
#include "workload/base/map.h"

/* Ready for use when zeroed, and zeroed again when freed. */
struct loom_label_ids {
    struct loom_list labels; /* in order of first use. Each id is 0, and free for the owner's use */
    struct loom_map by_hash;
    struct loom_map by_text;     /* the first label of a moment that had each */
    struct loom_list of_process; /* size_t: for each label's index, its place plus one */
};

/* The place of `label`, which is copied if it is new. LOOM_ABSENT if out of memory. */
size_t loom_label_ids_add(struct loom_label_ids *label_ids, const struct loom_label *label);

/* The same for the label of a moment, and it remembers the answer. A region that has the name of a
 * function is that function. */
size_t loom_label_ids_learn(struct loom_label_ids *label_ids, const struct loom_moment *moment);

/* What it has remembered, or LOOM_ABSENT. */
static inline size_t loom_label_ids_known(const struct loom_label_ids *label_ids,
                                          const struct loom_moment *moment)
{
    return moment->label_index < label_ids->of_process.count
               ? *LOOM_AT(size_t, label_ids->of_process, moment->label_index) - 1
               : LOOM_ABSENT;
}

static inline size_t loom_label_ids_find(struct loom_label_ids *label_ids,
                                         const struct loom_moment *moment)
{
    size_t place = loom_label_ids_known(label_ids, moment);
    return place != LOOM_ABSENT ? place : loom_label_ids_learn(label_ids, moment);
}

/* The moments that follow are another process's. */
void loom_label_ids_end_process(struct loom_label_ids *label_ids);

void loom_label_ids_free(struct loom_label_ids *label_ids);

#endif
