/* An exporter that writes nothing: it grows each thread's call tree, for the profile formats. */
#ifndef LOOM_EXPORT_CALL_TREES_H
#define LOOM_EXPORT_CALL_TREES_H

#include "workload/export/exporter.h"

/* The fields of a node. The time and MPI's bytes are its own, without its children's. */
enum {
    LOOM_PATH_LABEL,
    LOOM_PATH_PARENT,
    LOOM_PATH_VISITS,
    LOOM_PATH_NS,
    LOOM_PATH_SENT,
    LOOM_PATH_RECEIVED,
    LOOM_PATH_FIELDS
};

/* One thread's tree. Node 0 is the root, which is all zeros. A parent comes before its children. */
struct loom_paths {
    uint64_t tid;
    struct loom_bytes nodes;  /* uint64_t */
    struct loom_bytes counts; /* double: each node's own, for each column, in its unit. NaN if the
                               * thread never counted it. Empty if no node has readings. */
};

struct loom_harvest {
    char *host;
    struct loom_list threads;       /* struct loom_paths, of the process that ended last */
    const struct loom_list *labels; /* struct loom_label, of all processes so far */
};

struct loom_exporter *loom_forest_open(struct loom_error *error);

/* Borrowed until the mark reader's next read. NULL if `exporter` is no forest. */
const struct loom_harvest *loom_forest_harvest(struct loom_exporter *exporter);

/* Drops the threads of the harvest. */
void loom_forest_clear(struct loom_exporter *exporter);

#endif
