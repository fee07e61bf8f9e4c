#include "workload/interposer/volumes.h"

#include <stdlib.h>

#define NO_BLOCK (-1)

static MPI_Count count_of(const struct loom_mpi_blocks *blocks, int index)
{
    return blocks->counts         ? blocks->counts[index]
           : blocks->large_counts ? blocks->large_counts[index]
                                  : blocks->count;
}

/* Of a buffer whose blocks are all alike. */
static inline uint64_t single(const struct loom_mpi_blocks *blocks)
{
    return loom_mpi_bytes(blocks->count, blocks->type);
}

static uint64_t block(const struct loom_mpi_blocks *blocks, int index)
{
    return loom_mpi_bytes(count_of(blocks, index),
                          blocks->types ? blocks->types[index] : blocks->type);
}

static uint64_t total(const struct loom_mpi_blocks *blocks, int count, int skipped)
{
    if (!blocks->counts && !blocks->large_counts)
        return loom_mpi_bytes(blocks->count * (count - (skipped != NO_BLOCK)), blocks->type);
    uint64_t bytes = 0;
    MPI_Count elements = 0;
    for (int i = 0; i < count; i++) {
        if (i != skipped && blocks->types)
            bytes += block(blocks, i);
        else if (i != skipped)
            elements += count_of(blocks, i);
    }
    return bytes + loom_mpi_bytes(elements, blocks->type);
}

/* MPI_PROC_NULL has a block, which is left alone. */
static void add_source(const struct loom_mpi_collective *given, int index, int source,
                       struct loom_message *message)
{
    if (source != MPI_PROC_NULL)
        message->received += block(given->in, index);
}

static void add_target(const struct loom_mpi_collective *given, int index, int target,
                       struct loom_message *message)
{
    if (target != MPI_PROC_NULL && !(given->has_one_block_out && message->bytes))
        message->bytes += block(given->out, index);
}

static void measure_grid(const struct loom_mpi_collective *given, struct loom_message *message)
{
    int dimensions = 0;
    PMPI_Cartdim_get(given->comm, &dimensions);
    for (int i = 0; i < dimensions; i++) {
        int neighbours[2];
        PMPI_Cart_shift(given->comm, i, 1, &neighbours[0], &neighbours[1]);
        for (int side = 0; side < 2; side++) {
            add_source(given, 2 * i + side, neighbours[side], message);
            add_target(given, 2 * i + side, neighbours[side], message);
        }
    }
}

static void measure_graph(const struct loom_mpi_collective *given, bool is_distributed, int rank,
                          struct loom_message *message)
{
    int in = 0;
    int out = 0;
    int is_weighted;
    if (is_distributed)
        PMPI_Dist_graph_neighbors_count(given->comm, &in, &out, &is_weighted);
    else
        PMPI_Graph_neighbors_count(given->comm, rank, &in);
    /* The second half is for the weights. */
    int *sources = in || out ? calloc((size_t)in + (size_t)out, 2 * sizeof *sources) : NULL;
    if (!sources)
        return;
    int *targets = is_distributed ? sources + in : sources;
    if (is_distributed)
        PMPI_Dist_graph_neighbors(given->comm, in, sources, targets + out, out, targets,
                                  targets + out + in);
    else
        PMPI_Graph_neighbors(given->comm, rank, in, sources);
    for (int i = 0; i < in; i++)
        add_source(given, i, sources[i], message);
    for (int i = 0; i < (is_distributed ? out : in); i++)
        add_target(given, i, targets[i], message);
    free(sources);
}

static void measure_neighbours(const struct loom_mpi_collective *given, int rank,
                               struct loom_message *message)
{
    int topology = MPI_UNDEFINED;
    PMPI_Topo_test(given->comm, &topology);
    if (topology == MPI_CART)
        measure_grid(given, message);
    else if (topology == MPI_GRAPH || topology == MPI_DIST_GRAPH)
        measure_graph(given, topology == MPI_DIST_GRAPH, rank, message);
}

static void measure_rooted(const struct loom_mpi_collective *given,
                           const struct loom_mpi_communicator *among, struct loom_message *message)
{
    bool is_inter = among->remote_size != 0;
    if (is_inter && given->root == MPI_PROC_NULL)
        return;
    bool is_root = given->root == (is_inter ? MPI_ROOT : among->rank);
    /* It has a block of its own to give or get. */
    bool is_leaf = !is_root || (!is_inter && !given->is_in_place);
    int blocks = is_inter ? among->remote_size : among->size;
    int kept = is_inter || is_leaf ? NO_BLOCK : among->rank;
    message->peer = is_inter && is_root ? LOOM_MPI_SELF_AS_ROOT : given->root;

    switch (given->operation) {
    case LOOM_MPI_BCAST:
        *(is_root ? &message->bytes : &message->received) = single(given->out);
        break;
    case LOOM_MPI_REDUCE:
        message->bytes = is_inter && is_root ? 0 : single(given->out);
        message->received = is_root ? single(given->out) : 0;
        break;
    case LOOM_MPI_GATHER:
    case LOOM_MPI_GATHERV:
        message->bytes = is_leaf ? single(given->out) : 0;
        message->received = is_root ? total(given->in, blocks, kept) : 0;
        break;
    default:
        message->bytes = is_root ? total(given->out, blocks, kept) : 0;
        message->received = is_leaf ? single(given->in) : 0;
    }
}

__attribute__((noinline)) static void measure_any(const struct loom_mpi_collective *given,
                                                  const struct loom_mpi_communicator *among,
                                                  struct loom_message *message)
{
    int blocks = among->remote_size ? among->remote_size : among->size;
    int kept = given->is_in_place ? among->rank : NO_BLOCK;

    switch (given->operation) {
    case LOOM_MPI_BCAST:
    case LOOM_MPI_REDUCE:
    case LOOM_MPI_GATHER:
    case LOOM_MPI_GATHERV:
    case LOOM_MPI_SCATTER:
    case LOOM_MPI_SCATTERV:
        measure_rooted(given, among, message);
        break;
    case LOOM_MPI_ALLGATHER:
    case LOOM_MPI_ALLGATHERV:
        message->bytes = given->is_in_place ? block(given->in, kept) : single(given->out);
        message->received = total(given->in, blocks, kept);
        break;
    case LOOM_MPI_ALLTOALL:
    case LOOM_MPI_ALLTOALLV:
    case LOOM_MPI_ALLTOALLW:
        message->received = total(given->in, blocks, kept);
        message->bytes =
            given->is_in_place ? message->received : total(given->out, blocks, NO_BLOCK);
        break;
    case LOOM_MPI_SCAN:
        message->bytes = message->received = single(given->out);
        break;
    case LOOM_MPI_EXSCAN:
        message->bytes = single(given->out);
        message->received = among->rank ? message->bytes : 0;
        break;
    case LOOM_MPI_REDUCE_SCATTER:
    case LOOM_MPI_REDUCE_SCATTER_BLOCK:
        /* Even in an intercommunicator, the counts are those of the rank's own group. */
        message->bytes = total(given->out, among->size, NO_BLOCK);
        message->received = block(given->out, among->rank);
        break;
    case LOOM_MPI_NEIGHBOR:
        measure_neighbours(given, among->rank, message);
        break;
    default:
        break;
    }
}

bool loom_mpi_measure(const struct loom_mpi_collective *given, struct loom_message *message)
{
    const struct loom_mpi_communicator *among = loom_mpi_communicator(given->comm);
    if (!among)
        return false;
    *message = (struct loom_message){.kind = LOOM_MPI_COLLECTIVE,
                                     .communicator = among->index,
                                     .peer = LOOM_MPI_NOBODY,
                                     .tag = given->operation};
    /* These two are the usual ones in a tight loop, and spare themselves the general way. */
    if (given->operation == LOOM_MPI_ALLREDUCE) {
        message->bytes = message->received = single(given->out);
    } else if (given->operation == LOOM_MPI_BCAST && !among->remote_size) {
        message->peer = given->root;
        *(given->root == among->rank ? &message->bytes : &message->received) = single(given->out);
    } else {
        measure_any(given, among, message);
    }
    return true;
}
