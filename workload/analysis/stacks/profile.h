/* The weighted paths of one folder or of several, in memory, with equal things merged. All that has
 * a stack is kept so, be it sampled or traced. What the weights are is for the owner to know. */
#ifndef LOOM_ANALYSIS_STACKS_PROFILE_H
#define LOOM_ANALYSIS_STACKS_PROFILE_H

#include "workload/analysis/marks/alignment.h"
#include "workload/analysis/marks/selection.h"
#include "workload/record/stack_table.h"

/* A stack with its weight. As in pprof, it is a sample also where nothing was sampled. Here and in
 * the table, an id of 0 also stands for what damage has lost. */
struct loom_stack_sample {
    uint64_t time_ns; /* on the common clock */
    uint64_t weight;
    uint64_t count; /* of what it stands for: 1 for a real sample, or so many calls */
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

/* Of the folder that ends next, it keeps only these samples. It borrows `selection` until then. */
void loom_profile_select(struct loom_profile *profile,
                         const struct loom_trace_selection *selection);

/* What it has taken since the last such call was one folder's, and only now shows below. */
int loom_profile_end_folder(struct loom_profile *profile, uint64_t rank,
                            struct loom_alignment *alignment, struct loom_error *error);

const struct loom_stack_table *loom_profile_table(const struct loom_profile *profile);

/* Instead of taking records: adds a sample whose ids are from this table. False if memory has run
 * out, also for the table. */
struct loom_stack_table *loom_profile_edit_table(struct loom_profile *profile);
bool loom_profile_add(struct loom_profile *profile, struct loom_stack_sample sample);

/* Of struct loom_stack_sample: folder by folder, and those of records by time. Borrowed until the
 * next take. */
struct loom_list loom_profile_samples(const struct loom_profile *profile);

/* Between two folders: forgets the samples, and keeps the table. */
void loom_profile_drop_samples(struct loom_profile *profile);

#endif
