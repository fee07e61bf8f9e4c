/* The communicators that one process's stream has defined. Ready for use when zeroed. */
#ifndef LOOM_ANALYSIS_MARKS_COMMUNICATORS_H
#define LOOM_ANALYSIS_MARKS_COMMUNICATORS_H

#include "workload/base/map.h"
#include "workload/record/mpi_records.h"

/* Of a communicator. Only damage gives more. */
#define LOOM_MAX_RANKS (1 << 24)

struct loom_known_communicator {
    struct loom_communicator record;
    uint32_t size;
    uint32_t remote_size;
    uint32_t *starts; /* the first peer of each range that peers are in */
};

struct loom_communicators {
    struct loom_list list; /* struct loom_known_communicator, each after its parent */
    struct loom_map by_index;
};

/* Returns 0, -ENOMEM or -EBADMSG. */
int loom_communicators_take(struct loom_communicators *all, const struct loom_frame *frame);

/* NULL if its record is lost. Borrowed until the next take. */
const struct loom_known_communicator *loom_communicators_find(const struct loom_communicators *all,
                                                              uint64_t index);

/* The rank in MPI_COMM_WORLD of a message's peer, or LOOM_MPI_NOBODY. */
int32_t loom_communicator_peer(const struct loom_known_communicator *communicator, int32_t peer);

/* The process's own, or LOOM_MPI_NOBODY if it has not started MPI. */
int32_t loom_communicators_rank(const struct loom_communicators *all);

void loom_communicators_free(struct loom_communicators *all);

#endif
