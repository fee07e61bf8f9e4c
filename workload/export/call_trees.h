/* An exporter that writes nothing: it grows each thread's call tree for Cube. Unlike weighted
 * paths, those have readings of counters and MPI's bytes. */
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
struct loom_thread_tree {
    uint64_t tid;
    struct loom_bytes nodes;  /* uint64_t */
    struct loom_bytes counts; /* double: each node's own, for each column, in its unit. NaN if the
                               * thread never counted it. Empty if no node has readings. */
};

struct loom_process_trees {
    char *host;
    struct loom_list threads;       /* struct loom_thread_tree, of the process that ended last */
    const struct loom_list *labels; /* struct loom_label, of all processes so far */
};

struct loom_exporter *loom_exporter_open_call_trees(struct loom_error *error);

/* Borrowed until the mark reader's next read. NULL if `exporter` is of another kind. */
const struct loom_process_trees *loom_call_trees_of(struct loom_exporter *exporter);

/* Drops the threads of the process that ended last. */
void loom_call_trees_clear(struct loom_exporter *exporter);

#endif
