/* Some of a profile's samples, in order of time. Narrowing one takes time for the samples that
 * stay, so splitting it into many parts costs no more than into a few. */
#ifndef LOOM_ANALYSIS_STACKS_SUBSET_H
#define LOOM_ANALYSIS_STACKS_SUBSET_H

#include "workload/analysis/stacks/profile.h"
#include "workload/base/multimap.h"

struct loom_amount {
    uint64_t id; /* of the task, function or file that it is of */
    uint64_t line;
    uint64_t weight;
    uint64_t count;
};

struct loom_extent {
    uint64_t weight;
    uint64_t count;
    uint64_t first_ns;
    uint64_t last_ns;
    struct loom_list tasks; /* struct loom_amount, of those that have samples */
};

/* The names of a table without the places, which are many, and to which no result refers. */
struct loom_legend {
    struct loom_list modules;
    struct loom_list files;
    struct loom_list functions;
    struct loom_list tasks;
};

struct loom_ids {
    struct loom_list items; /* struct loom_number */
};

extern const struct loom_schema loom_amount_schema;
extern const struct loom_schema loom_extent_schema;
extern const struct loom_schema loom_legend_schema;
extern const struct loom_schema loom_ids_schema;

struct loom_subset;

/* All samples. It and all that is made of it borrow `profile`, which must take nothing more. */
struct loom_subset *loom_subset_new(const struct loom_profile *profile, struct loom_error *error);

/* Each of these three makes a subset that does not depend on the first. */
struct loom_subset *loom_subset_of_tasks(struct loom_subset *subset, struct loom_ids *tasks,
                                         struct loom_error *error);

/* From `start_ns` up to, but without, `end_ns`. */
struct loom_subset *loom_subset_between(const struct loom_subset *subset, uint64_t start_ns,
                                        uint64_t end_ns, struct loom_error *error);

/* `samples` holds pointers to the profile's, in any order and any number of times. */
struct loom_subset *loom_subset_among(const struct loom_subset *subset, struct loom_list samples,
                                      struct loom_error *error);

/* Accepts NULL. */
void loom_subset_free(struct loom_subset *subset);

const struct loom_extent *loom_subset_extent(const struct loom_subset *subset);
const struct loom_stack_table *loom_subset_table(const struct loom_subset *subset);

/* Of `const struct loom_stack_sample *`. */
struct loom_list loom_subset_samples(const struct loom_subset *subset);

const struct loom_legend *loom_subset_legend(const struct loom_subset *subset);

/* Appends a pointer to the sample. False if out of memory. */
bool loom_samples_add(struct loom_multimap *lists, uint64_t key,
                      const struct loom_stack_sample *sample);

/* A part of `samples`, which are in order of time: from `start_ns` up to, but without, `end_ns`. */
struct loom_list loom_samples_between(struct loom_list samples, uint64_t start_ns, uint64_t end_ns);

#endif
