/* The sampled stacks of one folder or of several, in memory, with equal things merged. */
#ifndef LOOM_ANALYSIS_STACKS_PROFILE_H
#define LOOM_ANALYSIS_STACKS_PROFILE_H

#include "workload/analysis/marks/alignment.h"
#include "workload/record/stack_table.h"

/* One sample. Here and in the table, an id of 0 also stands for what damage has lost. */
struct loom_hit {
    uint64_t time_ns; /* on the common clock */
    uint64_t weight;
    uint32_t task;
    uint32_t stack;
};

struct loom_profile;

/* NULL if out of memory. */
struct loom_profile *loom_profile_new(void);
void loom_profile_free(struct loom_profile *profile);

/* Takes a record of names, stacks or samples. Samples may come before the stacks that they refer
 * to. Returns 0, -ENOMEM or -EBADMSG. */
int loom_profile_take(struct loom_profile *profile, const struct loom_frame *frame);

/* What it has taken since the last such call was one folder's, and only now shows below. */
int loom_profile_end_folder(struct loom_profile *profile, uint64_t rank,
                            struct loom_alignment *alignment, struct loom_error *error);

const struct loom_stack_table *loom_profile_table(const struct loom_profile *profile);

/* Of struct loom_hit: folder by folder, and in each by time. Borrowed until the next take. */
struct loom_list loom_profile_hits(const struct loom_profile *profile);

/* Between two folders: forgets the hits, and keeps the table. */
void loom_profile_drop_hits(struct loom_profile *profile);

#endif
