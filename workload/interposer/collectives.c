/* Each collective in its blocking, nonblocking and persistent form. */
#include "workload/interposer/requests.h"
#include "workload/interposer/volumes.h"

static void performed(struct loom_mpi_call *call, const struct loom_mpi_collective *given)
{
    call->has_message = loom_mpi_measure(given, &call->message);
}

static void issued(struct loom_mpi_call *call, MPI_Request request,
                   const struct loom_mpi_collective *given)
{
    struct loom_message part;
    loom_mpi_issue(call, request, &part, loom_mpi_measure(given, &part));
}

LOOM_OPTIONAL void prepared(MPI_Request request, const struct loom_mpi_collective *given)
{
    struct loom_message part;
    loom_mpi_prepare(request, given->comm, &part, loom_mpi_measure(given, &part));
}

/* clang-format off */
#define PERSISTENT(name, suffix, parameters, arguments, given)                                     \
    LOOM_WRAP(name, suffix, (LOOM_SPREAD parameters, MPI_Info info, MPI_Request *request),         \
              (LOOM_SPREAD arguments, info, request), prepared(*request, given))

/* The rest are members of a struct loom_mpi_collective. */
#define FORMS(suffix, blocking, immediate, kind, parameters, arguments, ...)                       \
    FORMS_OF(suffix, blocking, immediate, parameters, arguments,                                   \
             (&(struct loom_mpi_collective){.operation = kind, .comm = comm, __VA_ARGS__}))
#define FORMS_OF(suffix, blocking, immediate, parameters, arguments, given)                        \
    LOOM_WRAP(blocking, suffix, parameters, arguments, performed(&call, given))                    \
    LOOM_WRAP(immediate, suffix, (LOOM_SPREAD parameters, MPI_Request *request),                   \
              (LOOM_SPREAD arguments, request), issued(&call, *request, given))                    \
    PERSISTENT(blocking##_init, suffix, parameters, arguments, given)

#define BLOCKS(...) (&(struct loom_mpi_blocks){__VA_ARGS__})
#define EQUAL(number, datatype) BLOCKS(.count = number, .type = datatype)
#define VARYING(suffix, numbers, datatype) BLOCKS(COUNTS##suffix = numbers, .type = datatype)
#define MIXED(suffix, numbers, datatypes) BLOCKS(COUNTS##suffix = numbers, .types = datatypes)
#define COUNTS .counts
#define COUNTS_c .large_counts
#define IN_PLACE(buffer) .is_in_place = (buffer) == MPI_IN_PLACE

FORMS(, Barrier, Ibarrier, LOOM_MPI_BARRIER, (MPI_Comm comm), (comm), )

#define BCAST(suffix, Count, Offset, ...)                                                          \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (void *buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm),                 \
          (buffer, count, type, root, comm), .root = root, .out = EQUAL(count, type))
LOOM_EACH_WIDTH(BCAST, Bcast, Ibcast, LOOM_MPI_BCAST)

#define ROOTED(suffix, Count, Offset, own, ...)                                                    \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, Count out_count, MPI_Datatype out_type, void *in, Count in_count,      \
           MPI_Datatype in_type, int root, MPI_Comm comm),                                         \
          (out, out_count, out_type, in, in_count, in_type, root, comm), .root = root,             \
          IN_PLACE(own), .out = EQUAL(out_count, out_type), .in = EQUAL(in_count, in_type))
LOOM_EACH_WIDTH(ROOTED, out, Gather, Igather, LOOM_MPI_GATHER)
LOOM_EACH_WIDTH(ROOTED, in, Scatter, Iscatter, LOOM_MPI_SCATTER)

#define GATHERV(suffix, Count, Offset, ...)                                                        \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, Count out_count, MPI_Datatype out_type, void *in,                      \
           const Count counts[], const Offset offsets[], MPI_Datatype in_type, int root,           \
           MPI_Comm comm),                                                                         \
          (out, out_count, out_type, in, counts, offsets, in_type, root, comm), .root = root,      \
          IN_PLACE(out), .out = EQUAL(out_count, out_type),                                        \
          .in = VARYING(suffix, counts, in_type))
LOOM_EACH_WIDTH(GATHERV, Gatherv, Igatherv, LOOM_MPI_GATHERV)

#define SCATTERV(suffix, Count, Offset, ...)                                                       \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, const Count counts[], const Offset offsets[], MPI_Datatype out_type,   \
           void *in, Count in_count, MPI_Datatype in_type, int root, MPI_Comm comm),               \
          (out, counts, offsets, out_type, in, in_count, in_type, root, comm), .root = root,       \
          IN_PLACE(in), .out = VARYING(suffix, counts, out_type), .in = EQUAL(in_count, in_type))
LOOM_EACH_WIDTH(SCATTERV, Scatterv, Iscatterv, LOOM_MPI_SCATTERV)

#define ALL(suffix, Count, Offset, gathers, ...)                                                   \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, Count out_count, MPI_Datatype out_type, void *in, Count in_count,      \
           MPI_Datatype in_type, MPI_Comm comm),                                                   \
          (out, out_count, out_type, in, in_count, in_type, comm), .has_one_block_out = gathers,   \
          IN_PLACE(out), .out = EQUAL(out_count, out_type), .in = EQUAL(in_count, in_type))
LOOM_EACH_WIDTH(ALL, true, Allgather, Iallgather, LOOM_MPI_ALLGATHER)
LOOM_EACH_WIDTH(ALL, false, Alltoall, Ialltoall, LOOM_MPI_ALLTOALL)
LOOM_EACH_WIDTH(ALL, true, Neighbor_allgather, Ineighbor_allgather, LOOM_MPI_NEIGHBOR)
LOOM_EACH_WIDTH(ALL, false, Neighbor_alltoall, Ineighbor_alltoall, LOOM_MPI_NEIGHBOR)

#define ALLGATHERV(suffix, Count, Offset, ...)                                                     \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, Count out_count, MPI_Datatype out_type, void *in,                      \
           const Count counts[], const Offset offsets[], MPI_Datatype in_type, MPI_Comm comm),     \
          (out, out_count, out_type, in, counts, offsets, in_type, comm),                          \
          .has_one_block_out = true, IN_PLACE(out), .out = EQUAL(out_count, out_type),             \
          .in = VARYING(suffix, counts, in_type))
LOOM_EACH_WIDTH(ALLGATHERV, Allgatherv, Iallgatherv, LOOM_MPI_ALLGATHERV)
LOOM_EACH_WIDTH(ALLGATHERV, Neighbor_allgatherv, Ineighbor_allgatherv, LOOM_MPI_NEIGHBOR)

#define ALLTOALLV(suffix, Count, Offset, ...)                                                      \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, const Count out_counts[], const Offset out_offsets[],                  \
           MPI_Datatype out_type, void *in, const Count in_counts[], const Offset in_offsets[],    \
           MPI_Datatype in_type, MPI_Comm comm),                                                   \
          (out, out_counts, out_offsets, out_type, in, in_counts, in_offsets, in_type, comm),      \
          IN_PLACE(out), .out = VARYING(suffix, out_counts, out_type),                             \
          .in = VARYING(suffix, in_counts, in_type))
LOOM_EACH_WIDTH(ALLTOALLV, Alltoallv, Ialltoallv, LOOM_MPI_ALLTOALLV)
LOOM_EACH_WIDTH(ALLTOALLV, Neighbor_alltoallv, Ineighbor_alltoallv, LOOM_MPI_NEIGHBOR)

#define ALLTOALLW(suffix, Count, Offset, ...)                                                      \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, const Count out_counts[], const Offset out_offsets[],                  \
           const MPI_Datatype out_types[], void *in, const Count in_counts[],                      \
           const Offset in_offsets[], const MPI_Datatype in_types[], MPI_Comm comm),               \
          (out, out_counts, out_offsets, out_types, in, in_counts, in_offsets, in_types, comm),    \
          IN_PLACE(out), .out = MIXED(suffix, out_counts, out_types),                              \
          .in = MIXED(suffix, in_counts, in_types))
#define NEIGHBOR_ALLTOALLW(suffix, Count, Offset, ...)                                             \
    ALLTOALLW(suffix, Count, MPI_Aint, __VA_ARGS__)
LOOM_EACH_WIDTH(ALLTOALLW, Alltoallw, Ialltoallw, LOOM_MPI_ALLTOALLW)
LOOM_EACH_WIDTH(NEIGHBOR_ALLTOALLW, Neighbor_alltoallw, Ineighbor_alltoallw, LOOM_MPI_NEIGHBOR)

#define REDUCE(suffix, Count, Offset, ...)                                                         \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, void *in, Count count, MPI_Datatype type, MPI_Op op, int root,         \
           MPI_Comm comm),                                                                         \
          (out, in, count, type, op, root, comm), .root = root, .out = EQUAL(count, type))
LOOM_EACH_WIDTH(REDUCE, Reduce, Ireduce, LOOM_MPI_REDUCE)

#define REDUCTION(suffix, Count, Offset, ...)                                                      \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, void *in, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),   \
          (out, in, count, type, op, comm), .out = EQUAL(count, type))
LOOM_EACH_WIDTH(REDUCTION, Allreduce, Iallreduce, LOOM_MPI_ALLREDUCE)
LOOM_EACH_WIDTH(REDUCTION, Scan, Iscan, LOOM_MPI_SCAN)
LOOM_EACH_WIDTH(REDUCTION, Exscan, Iexscan, LOOM_MPI_EXSCAN)
LOOM_EACH_WIDTH(REDUCTION, Reduce_scatter_block, Ireduce_scatter_block,
                LOOM_MPI_REDUCE_SCATTER_BLOCK)

#define REDUCE_SCATTER(suffix, Count, Offset, ...)                                                 \
    FORMS(suffix, __VA_ARGS__,                                                                     \
          (const void *out, void *in, const Count counts[], MPI_Datatype type, MPI_Op op,          \
           MPI_Comm comm),                                                                         \
          (out, in, counts, type, op, comm), .out = VARYING(suffix, counts, type))
LOOM_EACH_WIDTH(REDUCE_SCATTER, Reduce_scatter, Ireduce_scatter, LOOM_MPI_REDUCE_SCATTER)
/* clang-format on */
