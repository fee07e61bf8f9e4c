/* Cuts profiles into slices of time, and keeps what the report's hotspots say of each slice. When
 * there are too many sums, all slices double in length. */
#ifndef LOOM_EXPORT_HTML_SLICES_H
#define LOOM_EXPORT_HTML_SLICES_H

#include "workload/export/html/axis.h"
#include "workload/export/html/sums.h"

/* A function of a profile, with its ids looked up. */
struct loom_function_name {
    char *name;
    char *file;
    char *module;
    uint64_t line;
    uint64_t code; /* enum loom_code */
};

struct loom_profile_sums {
    struct loom_sums functions;
    struct loom_sums paths;
    struct loom_list names; /* by the id of the function, once it is pruned */
};

/* Ready for use when zeroed, but for the first three members. */
struct loom_slices {
    struct loom_exporter *exporter;
    struct loom_axis axis;
    uint64_t length_ns; /* of each: at first, one step of the axis */
    struct loom_profile_sums regions;
    struct loom_profile_sums calls;
    struct loom_profile_sums samples;
    struct loom_sums ranks; /* their time in MPI, by their places among those that are present */
};

extern const struct loom_schema loom_slices_schema;

uint64_t loom_slices_count(const struct loom_slices *slices);

/* LOOM_NO_SLICE if it is off the axis. */
uint64_t loom_slice_at(const struct loom_slices *slices, uint64_t time_ns);

/* Adds the samples of `profile` to `sums`, which is a member of `slices`. Without `has_times`, they
 * count only for the whole run. */
void loom_slices_take(struct loom_slices *slices, struct loom_profile_sums *sums,
                      const struct loom_profile *profile, bool has_times, bool with_paths);

/* After its last take: leaves in `sums` what a page has room for, and fills in the names. */
void loom_slices_prune(struct loom_slices *slices, struct loom_profile_sums *sums,
                       const struct loom_profile *profile);

/* After all are pruned. */
void loom_slices_finish(struct loom_slices *slices);

void loom_slices_free(struct loom_slices *slices);

#endif
