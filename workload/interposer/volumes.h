/* How many bytes a collective takes from this rank's buffers, and puts into them. Arguments that
 * MPI ignores on this rank may be anything, and are not looked at. */
#ifndef LOOM_INTERPOSER_VOLUMES_H
#define LOOM_INTERPOSER_VOLUMES_H

#include "workload/interposer/communicators.h"

/* A buffer, as blocks for ranks. Of the three counts and of the two types, one each is given. */
struct loom_mpi_blocks {
    MPI_Count count;
    const int *counts;
    const MPI_Count *large_counts;
    MPI_Datatype type;
    const MPI_Datatype *types;
};

struct loom_mpi_collective {
    enum loom_collective operation;
    int root;
    MPI_Comm comm;
    const struct loom_mpi_blocks *out;
    const struct loom_mpi_blocks *in; /* a reduction and a broadcast have only `out` */
    bool is_in_place;
    bool has_one_block_out; /* the same for all neighbours */
};

/* False if the communicator is not known. */
bool loom_mpi_measure(const struct loom_mpi_collective *given, struct loom_message *message);

#endif
