/* The sums of things of one sort, such as functions or ranks: over the whole run, and for each
 * slice of time in which they have any. Their ids are small numbers. */
#ifndef LOOM_EXPORT_HTML_SUMS_H
#define LOOM_EXPORT_HTML_SUMS_H

#include "workload/base/containers.h"
#include "workload/base/map.h"
#include "workload/base/schema.h"

#define LOOM_NO_SLICE UINT64_MAX
#define LOOM_DROPPED UINT64_MAX

/* The function of a path that stands for several of its parent's children, with all below them. */
#define LOOM_OTHERS (-1)

struct loom_figures {
    uint64_t own; /* time or weight, without and with what is inside */
    uint64_t total;
    uint64_t count; /* of calls or samples */
};

struct loom_sum {
    uint64_t id;
    struct loom_figures figures;
    uint64_t parent; /* these two are of a path. Path 0 is the root, and a parent has a lower id. */
    int64_t function;
    uint64_t heir; /* the id that gets its figures: its own, another or LOOM_DROPPED */
};

struct loom_cell {
    uint64_t id;
    uint64_t slice;
    struct loom_figures figures;
};

/* Ready for use when zeroed. */
struct loom_sums {
    struct loom_list entries; /* by id, until they are settled */
    struct loom_list cells;
    struct loom_map cells_by_key;
    struct loom_map paths_by_key;
    bool is_out_of_memory; /* it sticks */
};

extern const struct loom_schema loom_sums_schema;

/* NULL if out of memory. Valid until there is a higher id. */
struct loom_sum *loom_sums_entry(struct loom_sums *sums, uint64_t id);

/* The id of a path, which it adds if need be. 0 if out of memory. */
uint64_t loom_sums_path(struct loom_sums *sums, uint64_t parent, int64_t function);

/* The same, but a tree that is too large grows only by paths of LOOM_OTHERS. */
uint64_t loom_sums_bounded_path(struct loom_sums *sums, uint64_t parent, int64_t function);

/* With LOOM_NO_SLICE, the figures count only for the whole run. */
void loom_sums_add(struct loom_sums *sums, struct loom_cell more);

/* Joins every two slices into one. */
void loom_sums_coarsen(struct loom_sums *sums);

/* Gives all figures to the heirs, each of which must be its own, and leaves only those. Nothing can
 * be added afterwards. */
void loom_sums_settle(struct loom_sums *sums);

/* Puts the cells in order of id and time. */
void loom_sums_sort(struct loom_sums *sums);

void loom_sums_free(struct loom_sums *sums);

#endif
